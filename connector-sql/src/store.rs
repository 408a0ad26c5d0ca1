use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use sea_orm::DatabaseConnection;
use tokio::sync::OwnedMutexGuard;

use connector_core::model::{Activity, Counts, Payload, PipelineKey, Record, RecordFilter, Tally, Timestamp};
use connector_core::store::{
    Commit, Document, DocumentQuery, EVENT_LOG, Lease, LeaseKind, LogEntry, LogQuery, PayloadQuery, RecordQuery,
    Staged, Sweep,
};
use connector_core::{Receipt, Result, Store};

use crate::db::{Access, Connections, Session};
use crate::hot::id_index::IdIndex;
use crate::hot::{counts, events, installments, leases, queue};
use crate::query::{documents, hours, logs, outbox, payloads, records, sweep};
use crate::{commit, migrations};

/// How often a commit looks whether the large payload before it is whole.
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);

/// What one kind of database adds to the shared store: pacing, wake-ups, and clearing away what was wiped.
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// Waits until a commit of this [weight](Commit::weight) may begin. What it returns is held until that has ended.
    async fn admit(&self, _connections: &Connections, _weight: usize) -> Result<Option<OwnedMutexGuard<()>>> {
        Ok(None)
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
    async fn scrub(&self, connections: &Connections) -> Result<()>;
}

/// Runs one operation in a session of its own, and commits it. Another thread gets a copy of what is borrowed.
macro_rules! in_session {
    ($store:ident, $access:ident, $operation:path $(, &$borrowed:ident)* $(, $copied:ident)*) => {
        if let Some(threads) = $store.connections.threads(Access::$access) {
            $(let $borrowed = $borrowed.to_owned();)*
            let operation = async move |session: &Session<'_>| $operation(session $(, &$borrowed)* $(, $copied)*).await;
            let writes = Access::$access == Access::Write;
            threads.run(move |connection| Session::run_blocking(connection, writes, operation)).await
        } else {
            $store.connections.in_time(async {
                let session = $store.connections.pool_session(Access::$access).await?;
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
    connections: Arc<Connections>,
    backend: Arc<dyn Backend>,
    index: Arc<IdIndex>,
}

impl SqlStore {
    /// Brings the schema up to date. For the two store crates: applications call their `open`.
    #[doc(hidden)]
    pub async fn new(connections: Connections, backend: impl Backend) -> Result<Self> {
        let store = Self { connections: connections.into(), backend: Arc::new(backend), index: Arc::default() };
        if in_session!(store, Read, migrations::steps_done)? < migrations::STEPS.len() {
            migrations::migrate(store.connections.pool_session(Access::Write).await?).await?;
        }
        Ok(store)
    }

    /// The store's database, for a host that keeps its own tables there and begins its transactions on it.
    ///
    /// SQLite has one writer, so end such a transaction before you await anything else of the connector. From this
    /// call on, the store takes turns with the host on that connection, which slows its small commits.
    pub fn connection(&self) -> &DatabaseConnection {
        self.connections.host_has_pool.store(true, Ordering::Relaxed);
        &self.connections.pool
    }

    /// Waits until no other payload is under way in the commit's pipelines, and undoes any that was given up.
    async fn make_way(&self, commit: &Commit) -> Result<()> {
        let index = &self.index;
        let pipelines = &Vec::from_iter(installments::pipelines_of(commit));
        while !in_session!(self, Write, installments::make_way, &index, &pipelines)? {
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
        Ok(())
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
        let receipts = loop {
            let turn = self.backend.admit(&self.connections, commit.weight()).await?;
            match in_session!(self, Write, commit::apply, &index, &commit) {
                Err(error) if installments::is_occupied(&error) => drop(turn),
                written => break written?,
            }
            self.make_way(commit).await?;
        };
        commit.erasures.iter().for_each(|erasure| self.backend.erased(&erasure.words));
        // A lease's holder goes on with its own work, but for what it fetched.
        if commit.fence.is_none() || !commit.intakes.is_empty() {
            self.backend.announce();
        }
        Ok(receipts)
    }

    async fn acquire(&self, pipeline: PipelineKey, kind: LeaseKind, lasts: Duration) -> Result<Option<Lease>> {
        in_session!(self, Write, leases::acquire, pipeline, kind, lasts)
    }

    async fn renew(&self, lease: &Lease, lasts: Duration) -> Result<bool> {
        in_session!(self, Write, leases::renew, &lease, lasts)
    }

    async fn due(&self, now: Timestamp) -> Result<Vec<PipelineKey>> {
        in_session!(self, Read, queue::due, now)
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        let index = &self.index;
        in_session!(self, Read, records::page, &index, &query)
    }

    async fn tally(&self, filter: &RecordFilter) -> Result<Vec<Tally>> {
        let index = &self.index;
        in_session!(self, Read, records::tally, &index, &filter)
    }

    async fn payloads(&self, query: &PayloadQuery) -> Result<Vec<Payload>> {
        in_session!(self, Read, payloads::page, &query)
    }

    async fn counts(&self, pipelines: &[PipelineKey]) -> Result<Vec<Counts>> {
        in_session!(self, Read, counts::read, &pipelines)
    }

    async fn activity(&self, pipelines: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>> {
        in_session!(self, Read, hours::activity, &pipelines, since)
    }

    async fn documents(&self, query: &DocumentQuery) -> Result<Vec<Document>> {
        in_session!(self, Read, documents::read, &query)
    }

    async fn entries(&self, query: &LogQuery) -> Result<Vec<LogEntry>> {
        match query.log == EVENT_LOG {
            true => in_session!(self, Read, events::read, &query),
            false => in_session!(self, Read, logs::read, &query),
        }
    }

    async fn outbox(&self, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>> {
        in_session!(self, Read, outbox::oldest, &skip, limit)
    }

    async fn sweep(&self, sweep: &Sweep) -> Result<u64> {
        let index = &self.index;
        loop {
            if let Some(wiped) = in_session!(self, Write, sweep::step, &index, &sweep)? {
                return Ok(wiped);
            }
        }
    }

    async fn scrub(&self) -> Result<()> {
        self.backend.scrub(&self.connections).await
    }

    async fn changed(&self) {
        self.backend.changed().await;
    }
}
