//! Connector's store on PostgreSQL, which processes on any number of machines may share.
//!
//! ```no_run
//! # async fn run() -> connector_core::Result<()> {
//! let store = connector_postgres::open("postgres://connector@db.example/connector?sslmode=verify-full").await?;
//! # Ok(()) }
//! ```
//!
//! No setting or lock outlasts a transaction, so a pooler in transaction mode works. If it does not keep prepared
//! statements, add `statement-cache-capacity=0` to the URL.
//!
//! | To | Use |
//! |---|---|
//! | Give Connector a pool of its own | [`open()`] |
//! | Share your own pool | [`from_connection`] |
//! | Push inside your own transaction | [`push_in`] |

mod backend;
mod open;
mod wake;

pub use connector_sql::{SqlSource, SqlStore, push_in};
pub use open::{from_connection, open};
pub use sea_orm;
