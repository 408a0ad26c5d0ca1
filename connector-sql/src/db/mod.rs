//! Runs a statement, built or hand-written, on either driver.

mod connections;
mod dialect;
mod error;
mod insert;
pub(crate) mod row;
mod session;
mod sql;
mod threads;
pub(crate) mod value;

pub(crate) use connections::Access;
pub use connections::Connections;
pub(crate) use dialect::Dialect;
pub(crate) use error::conflict;
pub use error::{database_error, driver_error, refusal_error};
pub(crate) use insert::{Insert, row};
pub use row::Cells;
pub(crate) use row::from_row;
pub(crate) use session::Session;
pub(crate) use sql::Sql;
pub use threads::{BlockingConnection, ConnectionThreads, lock};
pub(crate) use value::{NO_PIPELINE, Number, Param, STATES, code, from_json, to_json};
