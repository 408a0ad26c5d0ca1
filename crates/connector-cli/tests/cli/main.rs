//! The `connector` binary, run as its users run it.

#[cfg(target_os = "linux")]
mod backup;
mod admin;
mod commands;
mod crash;
mod fetch;
mod governed;
mod keys;
mod manifests;
mod support;
