//! Running a whole operation on the thread that owns a connection.
//!
//! sea-orm hands each SQLite statement, and each row of its result, from one thread to another. For small commits that
//! costs more than the statements do.

use futures_util::FutureExt;
use sea_orm::Value;
use tokio::sync::oneshot;

use connector_core::{Error, ErrorKind, Result};

use super::Session;

/// Work for a connection. A transaction that it leaves open is rolled back.
pub type Job = Box<dyn FnOnce(&dyn Direct) + Send>;

/// Threads that each own a connection, and take jobs in the order given.
pub trait Threads: Send + Sync {
    /// Queues a job.
    fn give(&self, job: Job);
}

/// A SQLite connection that answers on the calling thread.
pub trait Direct: Sync {
    /// Runs statements that have no parameters.
    fn script(&self, text: &str) -> Result<()>;

    /// Runs one statement, and calls `each` with its rows. Returns how many rows the latest write changed.
    fn run(&self, text: &str, values: &[Value], each: &mut dyn FnMut(&dyn Cells) -> Result<()>) -> Result<u64>;
}

/// The columns of one row. `None` is NULL.
pub trait Cells {
    /// An integer column.
    fn number(&self, at: usize) -> Result<Option<i64>>;

    /// A column of bytes.
    fn bytes(&self, at: usize) -> Result<Option<Vec<u8>>>;
}

/// Runs `work` on one of the threads, unless its caller has given up by then.
pub async fn on_thread<T: Send + 'static>(
    threads: &dyn Threads,
    work: impl FnOnce(&dyn Direct) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (answer, answered) = oneshot::channel();
    threads.give(Box::new(move |connection| {
        if !answer.is_closed() {
            answer.send(work(connection)).ok();
        }
    }));
    answered.await.map_err(|_| Error::new(ErrorKind::Internal, "a database operation was cut short"))?
}

/// Runs an operation, which must wait for nothing but its session. One that `writes` is a transaction.
pub(crate) fn at_once<T>(
    connection: &dyn Direct,
    writes: bool,
    operation: impl AsyncFnOnce(&Session<'_>) -> Result<T>,
) -> Result<T> {
    if writes {
        connection.run("BEGIN IMMEDIATE", &[], &mut |_| Ok(()))?;
    }
    let result = operation(&Session::Direct(connection)).now_or_never().expect("a direct session never waits")?;
    if writes {
        connection.run("COMMIT", &[], &mut |_| Ok(()))?;
    }
    Ok(result)
}
