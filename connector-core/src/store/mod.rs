//! Where everything is kept: the [`Store`] trait and its requests.

mod commit;
mod document;
mod events;
mod lease;
mod query;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use commit::{Commit, Erasure, Installment, Intake, Move, Patch, Staged, Update};
pub use document::{Document, DocumentQuery, DocumentWrite, Expect, LogEntry, LogQuery};
pub use events::{EVENT_LOG, arrival_events};
pub(crate) use events::{NewStanding, StoredEvent};
pub use lease::{Lease, LeaseKind};
pub use query::{Order, PayloadQuery, RecordQuery, Sweep};

use crate::Result;
use crate::model::{Activity, Counts, Payload, PipelineKey, Receipt, Record, RecordFilter, Tally, Timestamp};

/// Durable storage: whole atomic steps, and no policy.
///
/// Any number of processes may share one database, and it is their only coordinator. Any text may hold U+0000.
/// A database that is away or full is [`Unavailable`](crate::ErrorKind::Unavailable), and no error quotes a value.
///
/// # Cancel safety
///
/// Any call can be dropped wherever it waits. It must then happen whole or not at all, and leave no lock behind.
///
/// The `testing` feature exports the suite that checks all this, for a store of your own or a wrapper:
///
/// ```
/// use std::sync::Arc;
///
/// use connector_core::Store;
///
/// /// An empty store, and what must live as long as it does.
/// async fn open() -> (Arc<dyn Store>, ()) {
///     (Arc::new(connector_sqlite::open_in_memory().await.unwrap()), ())
/// }
///
/// connector_core::store_conformance!(open());
/// # fn main() {}
/// ```
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// Writes all of a commit or none of it, and returns only when it is on disk, with a receipt for each intake.
    ///
    /// A guard that does not hold is a [`Conflict`](crate::ErrorKind::Conflict). If the future is dropped, the
    /// commit may or may not happen.
    async fn commit(&self, commit: &Commit) -> Result<Vec<Receipt>>;

    /// Takes a lease that is free or has expired, under a token higher than any before it. Never waits for a holder.
    ///
    /// One that was last renewed in the future has expired, since the database's clock must have stepped back.
    async fn acquire(&self, pipeline: PipelineKey, kind: LeaseKind, lasts: Duration) -> Result<Option<Lease>>;

    /// Makes a lease last this long from now, also if it has expired. False if somebody else has taken it since.
    ///
    /// A zero duration gives it up.
    async fn renew(&self, lease: &Lease, lasts: Duration) -> Result<bool>;

    /// The pipelines whose delivery lease is free and that have a record waiting, sending, or failed and due.
    async fn due(&self, now: Timestamp) -> Result<Vec<PipelineKey>>;

    /// One page of records.
    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>>;

    /// How many records match, by state, category and error, the largest group first.
    async fn tally(&self, filter: &RecordFilter) -> Result<Vec<Tally>>;

    /// One page of payloads.
    async fn payloads(&self, query: &PayloadQuery) -> Result<Vec<Payload>>;

    /// The ledger of each of these pipelines, in the same order, from one moment. Its cost does not grow with history.
    async fn counts(&self, pipelines: &[PipelineKey]) -> Result<Vec<Counts>>;

    /// The hours, starting at or after `since`, in which these pipelines did anything. Oldest first.
    async fn activity(&self, pipelines: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>>;

    /// Documents, in the order of their keys.
    async fn documents(&self, query: &DocumentQuery) -> Result<Vec<Document>>;

    /// One page of log entries: newest first, unless the query has an [`after`](LogQuery::after).
    async fn entries(&self, query: &LogQuery) -> Result<Vec<LogEntry>>;

    /// The oldest pushes that hosts have committed to the outbox, each with its id. Those of `skip` are left out.
    ///
    /// It may give fewer than `limit` where they are large.
    async fn outbox(&self, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>>;

    /// One small step of retention. Returns how many rows it wiped or deleted; zero means that none is left.
    async fn sweep(&self, sweep: &Sweep) -> Result<u64>;

    /// Drops the copies of wiped data that the database keeps for itself, as far as it can.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }

    /// Completes when another process may have stored records or changed a document. Only a hint: workers also poll.
    async fn changed(&self) {
        std::future::pending().await
    }
}

macro_rules! forward_through_arc {
    ($($name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        #[async_trait]
        impl<S: Store + ?Sized> Store for Arc<S> {$(
            async fn $name(&self, $($argument: $type),*) -> $output {
                (**self).$name($($argument),*).await
            }
        )*}
    };
}

forward_through_arc! {
    commit(commit: &Commit) -> Result<Vec<Receipt>>;
    acquire(pipeline: PipelineKey, kind: LeaseKind, lasts: Duration) -> Result<Option<Lease>>;
    renew(lease: &Lease, lasts: Duration) -> Result<bool>;
    due(now: Timestamp) -> Result<Vec<PipelineKey>>;
    records(query: &RecordQuery) -> Result<Vec<Record>>;
    tally(filter: &RecordFilter) -> Result<Vec<Tally>>;
    payloads(query: &PayloadQuery) -> Result<Vec<Payload>>;
    counts(pipelines: &[PipelineKey]) -> Result<Vec<Counts>>;
    activity(pipelines: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>>;
    documents(query: &DocumentQuery) -> Result<Vec<Document>>;
    entries(query: &LogQuery) -> Result<Vec<LogEntry>>;
    outbox(skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>>;
    sweep(sweep: &Sweep) -> Result<u64>;
    scrub() -> Result<()>;
    changed() -> ();
}
