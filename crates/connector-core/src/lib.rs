//! Takes records from webhooks, APIs and code, and delivers them with every one accounted for.

pub mod authenticator;
mod clock;
pub mod deliverer;
pub mod engine;
mod error;
mod json;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod mapper;
pub mod model;
#[cfg(feature = "http")]
mod net;
pub mod pipeline;
pub mod plugin;
mod reader;
pub mod rules;
pub mod secret;
pub mod signer;
pub mod splitter;
pub mod store;
#[cfg(feature = "testing")]
pub mod testing;
pub mod transport;
pub mod validator;
pub mod verifier;

pub use async_trait::async_trait;
pub use bytes::Bytes;
pub use {http, schemars};

pub use authenticator::Authenticator;
pub use clock::Clock;
pub use deliverer::{Deliverer, Delivery};
pub use engine::{Builder, Connector};
pub use error::{Error, ErrorKind, Problem, Result};
pub use mapper::Mapper;
pub use model::{Failure, Json, PipelineSpec, Receipt, State};
pub use pipeline::Pipeline;
pub use store::Store;
pub use transport::Transport;
