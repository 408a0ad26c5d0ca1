//! The one [`Store`](connector_core::Store) that `connector-sqlite` and `connector-postgres` share.
//!
//! Applications depend on one of those two crates, which open it. Every table's name starts with `connector_`.

mod commit;
mod db;
mod entity;
mod hot;
mod keys;
mod migrations;
mod push;
mod query;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod source;
mod store;
#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod transfer;

pub use push::{HostTransaction, push_in};
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use source::{SqlSettings, SqlSource};
pub use store::SqlStore;

/// What the two store crates and the binary build on. It may change in any release.
#[doc(hidden)]
pub mod backend {
    pub use crate::db::{BlockingConnection, Cells, ConnectionThreads, Connections};
    pub use crate::db::{database_error, driver_error, lock, refusal_error};
    pub use crate::migrations::has_schema;
    pub use crate::push::{POSTGRES_PUSH, SQLITE_PUSH, WAKE_CHANNEL};
    pub use crate::store::Backend;
    #[cfg(all(feature = "postgres", feature = "sqlite"))]
    pub use crate::transfer::copy_to_postgres;
}
