//! The `connector` binary, run as its users run it.

mod backup;
mod commands;
#[cfg(target_os = "linux")]
mod crash;
mod governed;
mod manifests;
mod support;
