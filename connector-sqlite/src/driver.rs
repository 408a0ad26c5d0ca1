//! Connections to the store's own file, each on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use sea_orm::Value;

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::{Cells, Direct, Job, Threads, refusal_error};

/// The threads end, and close their connections, when this is dropped.
pub(crate) struct Crew(Sender<Job>);

impl Crew {
    pub(crate) fn start(name: &str, connections: Vec<Connection>) -> Result<Self> {
        let (give, jobs) = channel();
        let jobs = Arc::new(Mutex::new(jobs));
        for connection in connections {
            let (connection, jobs) = (Owned(Mutex::new(connection)), jobs.clone());
            let started = std::thread::Builder::new().name(name.to_owned()).spawn(move || connection.work(&jobs));
            started.map_err(|error| Error::new(ErrorKind::Unavailable, format!("a thread cannot start: {error}")))?;
        }
        Ok(Self(give))
    }
}

impl Threads for Crew {
    fn give(&self, job: Job) {
        // A job that is dropped tells its caller so.
        self.0.send(job).ok();
    }
}

/// Only its own thread takes the lock. It is there because the store's futures must be `Send`.
struct Owned(Mutex<Connection>);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Owned {
    fn work(&self, jobs: &Mutex<Receiver<Job>>) {
        let next = || lock(jobs).recv();
        while let Ok(job) = next() {
            catch_unwind(AssertUnwindSafe(|| job(self))).ok();
            if !lock(&self.0).is_autocommit() {
                self.script("ROLLBACK").ok();
            }
        }
    }
}

impl Direct for Owned {
    fn script(&self, text: &str) -> Result<()> {
        lock(&self.0).execute_batch(text).map_err(sqlite_error)
    }

    fn run(&self, text: &str, values: &[Value], each: &mut dyn FnMut(&dyn Cells) -> Result<()>) -> Result<u64> {
        let connection = lock(&self.0);
        let mut statement = connection.prepare_cached(text).map_err(sqlite_error)?;
        for (value, at) in values.iter().zip(1_usize..) {
            match value {
                Value::BigInt(number) => statement.raw_bind_parameter(at, number),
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
