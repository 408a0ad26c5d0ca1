use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use sea_orm::DatabaseConnection;

use connector_core::model::{Activity, Counts, Payload, PipelineKey, Record, RecordFilter, Tally, Timestamp};
use connector_core::store::{
    Commit, Document, DocumentQuery, Lease, LeaseKind, LogEntry, LogQuery, PayloadQuery, RecordQuery, Staged, Sweep,
};
use connector_core::{Error, ErrorKind, Receipt, Result, Store};

use crate::db::{Session, Threads, at_once, on_thread};
use crate::id_index::IdIndex;
use crate::{documents, entries, hours, lease, migrations, outbox, read, write};

/// What one kind of database adds to the shared store: connections, tuning and wake-ups.
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// The pool for transactions that write.
    fn writer(&self) -> &DatabaseConnection;

    /// The pool for reads, which may be the same.
    fn reader(&self) -> &DatabaseConnection;

    /// Where to write in place of [`Self::writer`].
    fn writing_threads(&self) -> Option<&dyn Threads> {
        None
    }

    /// Where to read in place of [`Self::reader`].
    fn reading_threads(&self) -> Option<&dyn Threads> {
        None
    }

    /// Called when the host is given [`Self::writer`].
    fn lent(&self) {}

    /// Statements to run at the start of each transaction that writes.
    fn before_writing(&self) -> Option<&str> {
        None
    }

    /// Settings for reads. If there are any, each read is a transaction that starts with them.
    fn before_reading(&self) -> Option<&str> {
        None
    }

    /// How long an operation may take before the database counts as away.
    fn patience(&self) -> Option<Duration> {
        None
    }

    /// Called after a commit that other processes may have to act on.
    fn announce(&self) {}

    /// See [`Store::changed`].
    async fn changed(&self) {
        std::future::pending().await
    }

    /// Called after an erasure, with its [words](connector_core::store::Erasure::words).
    fn erased(&self, _words: &[String]) {}

    /// See [`Store::scrub`].
    async fn scrub(&self) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Read,
    Write,
}

/// Runs one operation in a session of its own, and commits it. Another thread gets a copy of what is borrowed.
macro_rules! in_session {
    ($store:ident, $access:ident, $operation:path $(, &$borrowed:ident)* $(, $copied:ident)*) => {
        if let Some(threads) = $store.threads(Access::$access) {
            $(let $borrowed = $borrowed.to_owned();)*
            let operation = async move |session: &Session<'_>| $operation(session $(, &$borrowed)* $(, $copied)*).await;
            let writes = Access::$access == Access::Write;
            on_thread(threads, move |connection| at_once(connection, writes, operation)).await
        } else {
            $store.in_time(async {
                let session = $store.session(Access::$access).await?;
                let result = $operation(&session $(, $borrowed)* $(, $copied)*).await?;
                session.commit().await?;
                Ok(result)
            })
            .await
        }
    };
}

/// The [`Store`] on SQLite or PostgreSQL. Its clones share their connections.
#[derive(Clone)]
pub struct SqlStore {
    backend: Arc<dyn Backend>,
    index: Arc<IdIndex>,
}

impl SqlStore {
    /// Brings the schema up to date. For the two store crates: applications call their `open`.
    #[doc(hidden)]
    pub async fn new(backend: impl Backend) -> Result<Self> {
        let store = Self { backend: Arc::new(backend), index: Arc::default() };
        if !in_session!(store, Read, migrations::is_current)? {
            migrations::migrate(store.session(Access::Write).await?).await?;
        }
        Ok(store)
    }

    /// The store's database, for a host that keeps its own tables there and begins its transactions on it.
    ///
    /// SQLite has one writer, so end such a transaction before you await anything else of the connector. From this
    /// call on, the store takes turns with the host on that connection, which slows its small commits.
    pub fn connection(&self) -> &DatabaseConnection {
        self.backend.lent();
        self.backend.writer()
    }

    fn threads(&self, access: Access) -> Option<&dyn Threads> {
        if access == Access::Write { self.backend.writing_threads() } else { self.backend.reading_threads() }
    }

    async fn session(&self, access: Access) -> Result<Session<'_>> {
        match (access, self.backend.before_reading()) {
            (Access::Write, _) => Session::begin(self.backend.writer(), self.backend.before_writing()).await,
            (Access::Read, Some(settings)) => Session::begin(self.backend.reader(), Some(settings)).await,
            (Access::Read, None) => Ok(Session::Pool(self.backend.reader())),
        }
    }

    /// A server that has gone silent would otherwise hold its caller until the kernel gives the connection up.
    async fn in_time<T>(&self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(patience) = self.backend.patience() else { return operation.await };
        tokio::time::timeout(patience, operation).await.unwrap_or_else(|_| {
            let message = format!("the database is not available: it gave no answer in {} s", patience.as_secs());
            Err(Error::new(ErrorKind::Unavailable, message))
        })
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore").finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SqlStore {
    async fn commit(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let index = &self.index;
        let receipts = in_session!(self, Write, write::apply, &index, &commit)?;
        commit.erasures.iter().for_each(|erasure| self.backend.erased(&erasure.words));
        // A lease's holder goes on with its own work, but for what it fetched.
        if commit.fence.is_none() || !commit.intakes.is_empty() {
            self.backend.announce();
        }
        Ok(receipts)
    }

    async fn acquire(&self, pipeline: PipelineKey, kind: LeaseKind, lasts: Duration) -> Result<Option<Lease>> {
        in_session!(self, Write, lease::acquire, pipeline, kind, lasts)
    }

    async fn renew(&self, lease: &Lease, lasts: Duration) -> Result<bool> {
        in_session!(self, Write, lease::renew, &lease, lasts)
    }

    async fn due(&self, now: Timestamp) -> Result<Vec<PipelineKey>> {
        in_session!(self, Read, read::due, now)
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        let index = &self.index;
        in_session!(self, Read, read::records, &index, &query)
    }

    async fn tally(&self, filter: &RecordFilter) -> Result<Vec<Tally>> {
        let index = &self.index;
        in_session!(self, Read, read::tally, &index, &filter)
    }

    async fn payloads(&self, query: &PayloadQuery) -> Result<Vec<Payload>> {
        in_session!(self, Read, read::payloads, &query)
    }

    async fn counts(&self, pipelines: &[PipelineKey]) -> Result<Vec<Counts>> {
        in_session!(self, Read, read::counts, &pipelines)
    }

    async fn activity(&self, pipelines: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>> {
        in_session!(self, Read, hours::activity, &pipelines, since)
    }

    async fn documents(&self, query: &DocumentQuery) -> Result<Vec<Document>> {
        in_session!(self, Read, documents::read, &query)
    }

    async fn entries(&self, query: &LogQuery) -> Result<Vec<LogEntry>> {
        in_session!(self, Read, entries::read, &query)
    }

    async fn outbox(&self, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>> {
        in_session!(self, Read, outbox::oldest, &skip, limit)
    }

    async fn sweep(&self, sweep: &Sweep) -> Result<u64> {
        loop {
            if let Some(wiped) = in_session!(self, Write, write::sweep_step, &sweep)? {
                return Ok(wiped);
            }
        }
    }

    async fn scrub(&self) -> Result<()> {
        self.backend.scrub().await
    }

    async fn changed(&self) {
        self.backend.changed().await;
    }
}
