//! Takes records from webhooks, APIs and code, and delivers them with every one accounted for.
//!
//! A pipeline stores each payload as it came, splits it into records, maps and validates them, and delivers them in
//! batches, with retries, a dead letter queue and replay. [`Connector`] is the handle to all of it. The store comes from
//! `connector-sqlite` or `connector-postgres`, and HTTP routes from `connector-axum`.
//!
//! # Push and deliver
//!
//! ```
//! use connector_core::{Connector, Delivery, Json, PipelineSpec};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> connector_core::Result<()> {
//! let connector = Connector::builder(connector_sqlite::open_in_memory().await?)
//!     .deliver_fn("print", async |record: Delivery<Json>| {
//!         println!("{}", record.value().as_str());
//!         Ok(())
//!     })
//!     .build()
//!     .await?;
//! connector.apply(PipelineSpec::push("households").id_path("$.id").deliver_with("print")).await?;
//!
//! connector.push("households", &serde_json::json!([{ "id": "H-1", "size": 4 }])).await?;
//! assert!(connector.drain().await?.is_empty());
//! # Ok(()) }
//! ```
//!
//! A record is on disk when [`push`](Connector::push) returns. In a service,
//! [`spawn_workers`](Connector::spawn_workers) does the fetching and delivering. Delivery is at least once, and the
//! kind of [`Failure`] that a deliverer returns decides what happens next.
//!
//! # Other tasks
//!
//! | To | Use |
//! |---|---|
//! | Set up pipelines | [`PipelineSpec`] or `manifest::Manifest`, then [`Connector::apply_all`] |
//! | Give a template the tables that it names | [`lookup::read_files`], [`lookup::read_uploads`] |
//! | Try settings on a sample | [`Connector::preview`] |
//! | Hand over a file or a stream, or feed several pipelines | [`Connector::push_bytes`], [`Connector::push_stream`], [`Connector::push_all`] |
//! | Await what became of a push, or follow all that happens | [`Connector::outcomes`], [`Connector::events`] |
//! | Push inside your own transaction | [`Connector::stage`] |
//! | See where records stand | [`Connector::status`], [`Connector::records`], [`Connector::trace`] |
//! | Deal with dead letters | [`Connector::replay`], [`Connector::discard`] |
//! | Govern what leaves and what is kept | [`Connector::release`], [`Connector::erase`] |
//! | Serve several tenants | [`Connector::for_tenant`] |
//! | Test your program | [`Connector::drain`], and the `testing` module |
//!
//! # Extend
//!
//! Implement [`Transport`] for a source, [`Authenticator`] for a login, [`Mapper`] for a reshaping or [`Deliverer`] for
//! a receiver, and register it with the [`Builder`] as [`plugin`] describes. A [`Pipeline`] brings its own parts, and
//! `net::HttpClient` makes a plugin's calls. Each trait states its contract, and exported suites check those of
//! [`Transport`], [`Deliverer`] and [`Store`].
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `http` | yes | The sources, authenticators and deliverers that speak HTTP |
//! | `signing` | yes | Signing keys, and the verifiers that use public keys |
//! | `manifest` | yes | Reading and writing manifests |
//! | `tables` | yes | CSV, TSV and xlsx |
//! | `multipart` | yes | Bodies of `multipart/form-data` |
//! | `jmespath` | yes | The JMESPath mapper |
//! | `schema` | yes | JSON Schema drafts 6 and 7 |
//! | `zones` | with `http` | Time zones by name |
//! | `smtp` | | Alerts by mail |
//! | `jsonschema` | | Every draft |
//! | `testing` | | A test clock, a scripted deliverer and the conformance suites |

#[macro_use]
mod macros;

pub mod alert;
pub mod authenticator;
mod builtin;
mod clock;
#[cfg(feature = "signing")]
pub mod crypto;
pub mod deliverer;
mod drop_folder;
pub mod encoding;
pub mod engine;
mod error;
mod json;
#[cfg(feature = "manifest")]
pub mod manifest;
pub mod mapper;
mod memory;
pub mod model;
#[cfg(feature = "http")]
pub mod net;
mod person;
pub mod pipeline;
pub mod plugin;
mod reader;
pub mod rules;
pub mod secret;
mod sha256;
pub mod signer;
pub mod splitter;
pub mod store;
mod task;
#[cfg(feature = "testing")]
pub mod testing;
pub mod transport;
mod trees;
pub mod validator;
pub mod verifier;

pub use async_trait::async_trait;
pub use bytes::Bytes;
pub use {http, schemars};

pub use authenticator::Authenticator;
pub use builtin::lookup;
pub use clock::Clock;
pub use deliverer::{Deliverer, Delivery};
pub use engine::{
    Builder, Connector, Event, EventKind, Events, Left, Outcome, Paging, Position, StreamReceipt, Upload,
};
pub use error::{Error, ErrorKind, Problem, Result};
pub use mapper::Mapper;
pub use model::{Failure, Json, PipelineSpec, PluginSpec, Receipt, RecordFilter, State};
pub use pipeline::Pipeline;
pub use store::Store;
pub use transport::Transport;
