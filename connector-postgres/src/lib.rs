//! Connector's store on PostgreSQL, which processes on any number of machines may share.
//!
//! ```no_run
//! # async fn run() -> connector_core::Result<()> {
//! let store = connector_postgres::open("postgres://connector@db.example/connector?sslmode=verify-full").await?;
//! # Ok(()) }
//! ```
//!
//! A pooler in transaction mode works: no setting, lock or prepared statement then outlasts a transaction.
//!
//! | To | Use |
//! |---|---|
//! | Give Connector a pool of its own | [`open()`] |
//! | Share your own pool | [`from_connection`] |
//! | Push inside your own transaction | [`push_in`], or [`PUSH_STATEMENT`] for another driver |

mod backend;
mod open;
mod pooler;
mod wake;

pub use connector_sql::{HostTransaction, SqlSource, SqlStore, push_in};
pub use open::{exists, from_connection, open};
pub use {sea_orm, sqlx};

/// What [`push_in`] runs, for any other driver. Bind [`Staged::parameters`](connector_core::store::Staged::parameters).
pub const PUSH_STATEMENT: &str = connector_sql::backend::POSTGRES_PUSH;
