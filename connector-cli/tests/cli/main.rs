//! The `connector` binary, run as its users run it.

mod admin;
#[cfg(target_os = "linux")]
mod backup;
mod commands;
mod crash;
mod fetch;
mod governed;
mod keys;
mod manifests;
mod promised_names;
mod support;
