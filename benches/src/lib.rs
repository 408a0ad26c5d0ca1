//! Connector's benchmarks. All of them stay on loopback and stop by themselves.

pub mod fetch;
pub mod inserts;
pub mod load;
pub mod pages;
pub mod server;
pub mod workload;

/// A benchmark that fails only has to say why.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
