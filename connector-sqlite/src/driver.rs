//! rusqlite, for the connections that each have a thread of their own.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use sea_orm::Value;

use connector_core::{Error, Result};
use connector_sql::backend::{BlockingConnection, Cells, lock, refusal_error};

/// How long a write waits for another process's.
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

thread_local! {
    static PATIENCE: Cell<Duration> = const { Cell::new(BUSY_TIMEOUT) };
    static WAITING_SINCE: Cell<Instant> = Cell::new(Instant::now());
}

/// SQLite's own handler asks ten times a second, and would miss the gaps between a busy process's commits.
pub(crate) fn wait_while_busy(tries: i32) -> bool {
    if tries == 0 {
        WAITING_SINCE.set(Instant::now());
    }
    std::thread::sleep(Duration::from_millis(1));
    WAITING_SINCE.get().elapsed() < PATIENCE.get()
}

/// Has this thread's connection wait only so long for a lock.
pub(crate) fn with_patience<T>(patience: Duration, work: impl FnOnce() -> T) -> T {
    let usual = PATIENCE.replace(patience);
    let done = work();
    PATIENCE.set(usual);
    done
}

/// The first column of a statement's one row.
pub(crate) fn number(connection: &dyn BlockingConnection, query: &str) -> Result<Option<i64>> {
    let mut found = None;
    connection.run(query, &[], &mut |row| row.number(0).map(|number| found = number))?;
    Ok(found)
}

/// Only its own thread takes the lock. It is there because the store's futures must be `Send`.
pub(crate) struct Rusqlite(pub(crate) Mutex<Connection>);

impl BlockingConnection for Rusqlite {
    fn script(&self, text: &str) -> Result<()> {
        lock(&self.0).execute_batch(text).map_err(sqlite_error)
    }

    fn run(&self, text: &str, values: &[Value], each: &mut dyn FnMut(&dyn Cells) -> Result<()>) -> Result<u64> {
        let connection = lock(&self.0);
        let mut statement = connection.prepare_cached(text).map_err(sqlite_error)?;
        for (value, at) in values.iter().zip(1_usize..) {
            match value {
                Value::BigInt(number) => statement.raw_bind_parameter(at, number),
                Value::BigUnsigned(limit) => statement.raw_bind_parameter(at, limit.map(u64::cast_signed)),
                Value::Bytes(bytes) => statement.raw_bind_parameter(at, bytes),
                Value::String(text) => statement.raw_bind_parameter(at, text),
                _ => unreachable!("the store binds only integers, bytes and text"),
            }
            .map_err(sqlite_error)?;
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(sqlite_error)? {
            each(&Columns(row))?;
        }
        Ok(connection.changes())
    }

    fn in_transaction(&self) -> bool {
        !lock(&self.0).is_autocommit()
    }
}

struct Columns<'a>(&'a Row<'a>);

impl Cells for Columns<'_> {
    fn number(&self, at: usize) -> Result<Option<i64>> {
        self.0.get(at).map_err(sqlite_error)
    }

    fn bytes(&self, at: usize) -> Result<Option<Vec<u8>>> {
        match self.0.get_ref(at).map_err(sqlite_error)? {
            ValueRef::Null => Ok(None),
            ValueRef::Blob(bytes) | ValueRef::Text(bytes) => Ok(Some(bytes.to_vec())),
            ValueRef::Integer(_) | ValueRef::Real(_) => Err(sqlite_error(rusqlite::Error::InvalidQuery)),
        }
    }
}

/// The driver's other errors may quote a value, so they are left out.
pub(crate) fn sqlite_error(error: rusqlite::Error) -> Error {
    match error.sqlite_error() {
        Some(cause) => refusal_error(&cause.extended_code.to_string(), &error.to_string()),
        None => refusal_error("", "a column has an unexpected type"),
    }
}
