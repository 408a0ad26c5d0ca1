use connector_core::{Error, ErrorKind};
use sea_orm::{DbErr, RuntimeErr};

const SQLITE_NOT_A_DATABASE: &str = "26";

/// Sorts a database's error into passing trouble and the rest. The driver's detail, which may quote a row, is left out.
pub fn database_error(error: DbErr) -> Error {
    let (passing, cause) = match &error {
        DbErr::ConnectionAcquire(_) => (true, "no connection could be had in time".to_owned()),
        DbErr::Conn(RuntimeErr::SqlxError(cause))
        | DbErr::Exec(RuntimeErr::SqlxError(cause))
        | DbErr::Query(RuntimeErr::SqlxError(cause)) => match &**cause {
            sqlx::Error::Database(refusal) if refusal.code().as_deref() == Some(SQLITE_NOT_A_DATABASE) => {
                return Error::new(ErrorKind::Invalid, "that file is not a SQLite database; choose another path");
            }
            sqlx::Error::Database(refusal) => {
                (refusal.code().is_some_and(|code| is_passing(&code)), refusal.message().to_owned())
            }
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::Encode(_) => {
                (false, "a column has an unexpected type".to_owned())
            }
            other => (true, other.to_string()),
        },
        other => (false, other.to_string()),
    };
    if passing {
        Error::new(ErrorKind::Unavailable, format!("the database is not available: {cause}"))
    } else {
        Error::new(ErrorKind::Internal, format!("the database refused a statement: {cause}"))
    }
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

pub(crate) fn damaged(what: &str) -> Error {
    Error::new(ErrorKind::Internal, format!("the database holds {what} that cannot be read; restore it from a backup"))
}
