//! Which connection an operation gets.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sea_orm::{DatabaseConnection, DatabaseExecutor, SqliteTransactionMode, TransactionOptions, TransactionTrait};

use connector_core::{Error, ErrorKind, Result};

use super::error::database_error;
use super::session::Session;
use super::threads::ConnectionThreads;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A store's connections, and their settings.
#[derive(Default)]
pub struct Connections {
    /// For whatever has no thread to run on.
    pub pool: DatabaseConnection,
    /// Writes in place of the pool, until the host has that.
    pub writer: Option<ConnectionThreads>,
    /// Without them, reads go where writes go.
    pub readers: Option<ConnectionThreads>,
    /// The host writes through the pool. Were we to write beside it, either could starve or fail the other.
    pub host_has_pool: AtomicBool,
    /// Statements to run at the start of each of the pool's transactions that writes.
    pub before_writing: Option<&'static str>,
    /// Settings for reads on the pool. If there are any, each read is a transaction that starts with them.
    pub before_reading: Option<&'static str>,
    /// How long an operation on the pool may take before the database counts as away.
    pub timeout: Option<Duration>,
}

impl Connections {
    /// The thread that writes, unless the pool does.
    fn writing_thread(&self) -> Option<&ConnectionThreads> {
        self.writer.as_ref().filter(|_| !self.host_has_pool.load(Ordering::Relaxed))
    }

    /// Runs a job on the writing thread, which there must be. If the host has the pool, that waits meanwhile.
    #[cfg(feature = "sqlite")]
    pub async fn on_writer<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn super::BlockingConnection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = match self.writing_thread() {
            Some(_) => None,
            None => Some(self.pool.get_sqlite_connection_pool().acquire().await.map_err(super::driver_error)?),
        };
        let none = || Error::new(ErrorKind::Internal, "this store has no connection of its own");
        self.writer.as_ref().ok_or_else(none)?.run(job).await
    }

    pub(crate) fn threads(&self, access: Access) -> Option<&ConnectionThreads> {
        self.readers.as_ref().filter(|_| access == Access::Read).or(self.writing_thread())
    }

    pub(crate) async fn pool_session(&self, access: Access) -> Result<Session<'_>> {
        let preamble = if access == Access::Write { self.before_writing } else { self.before_reading };
        if access == Access::Read && preamble.is_none() {
            return Ok(Session::SeaOrm((&self.pool).into()));
        }
        // On SQLite it holds the write lock from the start, so that it never fails to get it later.
        let sqlite_transaction_mode = Some(SqliteTransactionMode::Immediate);
        let options = TransactionOptions { sqlite_transaction_mode, ..TransactionOptions::default() };
        let transaction = self.pool.begin_with_options(options).await.map_err(database_error)?;
        let session = Session::SeaOrm(DatabaseExecutor::OwnedTransaction(transaction));
        if let Some(preamble) = preamble {
            session.script(preamble).await?;
        }
        Ok(session)
    }

    /// A server that has gone silent would otherwise hold its caller until the kernel gives the connection up.
    pub(crate) async fn in_time<T>(&self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(timeout) = self.timeout else { return operation.await };
        tokio::time::timeout(timeout, operation).await.unwrap_or_else(|_| {
            let message = format!("the database is not available: it gave no answer in {} s", timeout.as_secs());
            Err(Error::new(ErrorKind::Unavailable, message))
        })
    }
}
