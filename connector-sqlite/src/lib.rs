//! Connector's store on SQLite: one file, for any number of processes on one machine.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = connector_sqlite::open(folder.path().join("connector.db")).await?;
//! # Ok(()) }
//! ```
//!
//! The file must be on a local disk: SQLite's write-ahead log does not work over a network file system.
//!
//! | To | Use |
//! |---|---|
//! | Give Connector a file of its own | [`open()`] |
//! | Keep its tables in your own database | [`from_connection`] |
//! | Push inside your own transaction | [`push_in`], or [`PUSH_STATEMENT`] for another driver |
//! | Copy the database while it is in use | [`backup()`] |
//! | Test your program | [`open_in_memory`] |

mod backend;
mod backup;
mod checkpoints;
mod driver;
mod file;
mod log;
mod open;
mod stale_copies;

pub use backup::backup;
pub use connector_sql::{HostTransaction, SqlSource, SqlStore, push_in};
pub use open::{exists, from_connection, open, open_alone, open_in_memory};
pub use {sea_orm, sqlx};

/// What [`push_in`] runs, for any other driver. Bind [`Staged::parameters`](connector_core::store::Staged::parameters).
pub const PUSH_STATEMENT: &str = connector_sql::backend::SQLITE_PUSH;
