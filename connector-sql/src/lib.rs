//! The one [`Store`](connector_core::Store) that `connector-sqlite` and `connector-postgres` share.
//!
//! Applications depend on one of those two crates, which open it. Every table's name starts with `connector_`.

mod db;
mod documents;
mod entries;
mod head;
mod hours;
mod id_index;
mod keys;
mod lease;
mod migrations;
mod outbox;
mod read;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod source;
mod store;
mod write;

pub use outbox::push_in;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use source::{SqlSettings, SqlSource};
pub use store::SqlStore;

/// What the two store crates build on. It may change in any release.
#[doc(hidden)]
pub mod backend {
    pub use crate::db::{Cells, Direct, Job, Threads, database_error, on_thread, refusal_error};
    pub use crate::migrations::has_schema;
    pub use crate::outbox::WAKE_CHANNEL;
    pub use crate::store::Backend;

    /// Like [`database_error`], for what the driver itself reports.
    pub fn driver_error(error: sqlx::Error) -> connector_core::Error {
        database_error(sea_orm::DbErr::Conn(sea_orm::RuntimeErr::SqlxError(error.into())))
    }
}
