//! Running a whole operation on the thread that owns a connection.
//!
//! sea-orm hands each SQLite statement, and each row of its result, from one thread to another. For small commits that
//! costs more than the statements do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sea_orm::Value;
use tokio::sync::oneshot;

use connector_core::{Error, ErrorKind, Result};

use super::row::Cells;

/// A SQLite connection that works on the calling thread.
pub trait BlockingConnection: Send + Sync + 'static {
    /// Runs statements that have no parameters.
    fn script(&self, text: &str) -> Result<()>;

    /// Runs one statement, and calls `each` with its rows. Returns how many rows the latest write changed.
    fn run(&self, text: &str, values: &[Value], each: &mut dyn FnMut(&dyn Cells) -> Result<()>) -> Result<u64>;

    /// Whether a transaction is open.
    fn in_transaction(&self) -> bool;
}

type Job = Box<dyn FnOnce(&dyn BlockingConnection) + Send>;

/// Threads that each own a connection, and take jobs in the order given. They end when this is dropped.
pub struct ConnectionThreads(Sender<Job>);

impl ConnectionThreads {
    /// Starts a thread of this name for each connection.
    pub fn start(name: &str, connections: Vec<impl BlockingConnection>) -> Result<Self> {
        let (sender, jobs) = channel();
        let jobs = Arc::new(Mutex::new(jobs));
        for connection in connections {
            let jobs = jobs.clone();
            let started = std::thread::Builder::new().name(name.to_owned()).spawn(move || work(&connection, &jobs));
            started.map_err(|error| Error::new(ErrorKind::Unavailable, format!("a thread cannot start: {error}")))?;
        }
        Ok(Self(sender))
    }

    /// Runs `job`, unless its caller has given up by then. A transaction that it leaves open is rolled back.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn BlockingConnection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, result) = oneshot::channel();
        let job: Job = Box::new(move |connection| {
            if !sender.is_closed() {
                sender.send(job(connection)).ok();
            }
        });
        // A job that is dropped tells its caller so.
        self.0.send(job).ok();
        result.await.map_err(|_| Error::new(ErrorKind::Internal, "a database operation was cut short"))?
    }
}

fn work(connection: &dyn BlockingConnection, jobs: &Mutex<Receiver<Job>>) {
    let next = || lock(jobs).recv();
    while let Ok(job) = next() {
        catch_unwind(AssertUnwindSafe(|| job(connection))).ok();
        if connection.in_transaction() {
            connection.script("ROLLBACK").ok();
        }
    }
}

/// Locks a mutex, even if a job panicked while it held it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
