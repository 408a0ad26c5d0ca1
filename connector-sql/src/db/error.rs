use connector_core::{Error, ErrorKind};
use sea_orm::{DbErr, RuntimeErr};

const SQLITE_NOT_A_DATABASE: &str = "26";

/// Sorts a database's error into passing trouble and the rest. The driver's detail, which may quote a row, is left out.
pub fn database_error(error: DbErr) -> Error {
    match &error {
        DbErr::ConnectionAcquire(_) => unavailable("no connection could be had in time"),
        DbErr::Conn(RuntimeErr::SqlxError(cause))
        | DbErr::Exec(RuntimeErr::SqlxError(cause))
        | DbErr::Query(RuntimeErr::SqlxError(cause)) => match &**cause {
            sqlx::Error::Database(refusal) => refusal_error(&refusal.code().unwrap_or_default(), refusal.message()),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_) => {
                refusal_error("", "a column has an unexpected type")
            }
            other => unavailable(&other.to_string()),
        },
        other => refusal_error("", &other.to_string()),
    }
}

/// The same, for what sqlx itself reports.
pub fn driver_error(error: sqlx::Error) -> Error {
    database_error(DbErr::Conn(RuntimeErr::SqlxError(error.into())))
}

/// The same, from an SQLSTATE or one of SQLite's result codes.
pub fn refusal_error(code: &str, cause: &str) -> Error {
    if code == SQLITE_NOT_A_DATABASE {
        Error::new(ErrorKind::Invalid, "that file is not a SQLite database; choose another path")
    } else if is_passing(code) {
        unavailable(cause)
    } else {
        Error::new(ErrorKind::Internal, format!("the database refused a statement: {cause}"))
    }
}

fn unavailable(cause: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the database is not available: {cause}"))
}

fn is_passing(code: &str) -> bool {
    const SQLSTATE_LENGTH: usize = 5;
    if code.len() == SQLSTATE_LENGTH {
        // Connection, transaction state, login, rollback, resources, locks, shutdown, I/O.
        ["08", "25", "28", "40", "53", "55", "57", "58"].iter().any(|class| code.starts_with(class))
    } else {
        // Busy, locked, out of memory, read-only, interrupted, I/O, full, cannot open, lock protocol.
        code.parse::<u32>().is_ok_and(|extended| matches!(extended & 0xff, 5..=10 | 13..=15))
    }
}

pub(crate) fn conflict(what: &str) -> Error {
    Error::new(ErrorKind::Conflict, format!("{what}; nothing was written"))
}

pub(super) fn damaged(what: &str) -> Error {
    Error::new(ErrorKind::Internal, format!("the database holds {what} that cannot be read; restore it from a backup"))
}
