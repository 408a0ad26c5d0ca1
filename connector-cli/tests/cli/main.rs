//! The `connector` binary, run as its users run it.

mod admin;
#[cfg(target_os = "linux")]
mod alerts;
mod backup;
mod commands;
mod crash;
mod fetch;
mod governed;
mod keys;
mod lookups;
mod manifests;
mod moving;
mod promised_names;
#[path = "../../../connector-postgres/tests/postgres/schema.rs"]
mod schema;
mod support;
mod withdrawals;
