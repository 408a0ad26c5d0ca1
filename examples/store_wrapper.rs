//! A store that wraps another, here to count its commits, and is held to the contract by the conformance suite.
//!
//! `cargo run --example store_wrapper`, and for the suite,
//! `cargo test --example store_wrapper`

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use connector_core::model::{Activity, Counts, Payload, PipelineKey, Record, RecordFilter, Tally, Timestamp};
use connector_core::store::{
    Commit, Document, DocumentQuery, Lease, LeaseKind, LogEntry, LogQuery, PayloadQuery, RecordQuery, Staged, Sweep,
};
use connector_core::{Connector, Delivery, Json, PipelineSpec, Receipt, Result, Store, async_trait};
use serde_json::json;

struct Counting<S> {
    inner: S,
    commits: AtomicU64,
}

impl<S> Counting<S> {
    fn new(inner: S) -> Self {
        Self { inner, commits: AtomicU64::new(0) }
    }
}

#[async_trait]
impl<S: Store> Store for Counting<S> {
    async fn commit(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let receipts = self.inner.commit(commit).await?;
        self.commits.fetch_add(1, Ordering::Relaxed);
        Ok(receipts)
    }

    async fn acquire(&self, pipeline: PipelineKey, kind: LeaseKind, lasts: Duration) -> Result<Option<Lease>> {
        self.inner.acquire(pipeline, kind, lasts).await
    }

    async fn renew(&self, lease: &Lease, lasts: Duration) -> Result<bool> {
        self.inner.renew(lease, lasts).await
    }

    async fn due(&self, now: Timestamp) -> Result<Vec<PipelineKey>> {
        self.inner.due(now).await
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        self.inner.records(query).await
    }

    async fn tally(&self, filter: &RecordFilter) -> Result<Vec<Tally>> {
        self.inner.tally(filter).await
    }

    async fn payloads(&self, query: &PayloadQuery) -> Result<Vec<Payload>> {
        self.inner.payloads(query).await
    }

    async fn counts(&self, pipelines: &[PipelineKey]) -> Result<Vec<Counts>> {
        self.inner.counts(pipelines).await
    }

    async fn activity(&self, pipelines: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>> {
        self.inner.activity(pipelines, since).await
    }

    async fn documents(&self, query: &DocumentQuery) -> Result<Vec<Document>> {
        self.inner.documents(query).await
    }

    async fn entries(&self, query: &LogQuery) -> Result<Vec<LogEntry>> {
        self.inner.entries(query).await
    }

    async fn outbox(&self, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>> {
        self.inner.outbox(skip, limit).await
    }

    async fn sweep(&self, sweep: &Sweep) -> Result<u64> {
        self.inner.sweep(sweep).await
    }

    // These last two have defaults that do nothing, so a wrapper must remember to pass them on.
    async fn scrub(&self) -> Result<()> {
        self.inner.scrub().await
    }

    async fn changed(&self) {
        self.inner.changed().await;
    }
}

/// Returns the commits that it took to push 1,000 records.
async fn run() -> Result<u64> {
    let store = Arc::new(Counting::new(connector_sqlite::open_in_memory().await?));
    let connector = Connector::builder(store.clone()).deliver_fn("nowhere", async |_: Delivery<Json>| Ok(()));
    let connector = connector.build().await?;
    connector.apply(PipelineSpec::push("people").deliver_with("nowhere")).await?;

    store.commits.store(0, Ordering::Relaxed);
    connector.push("people", &Vec::from_iter((0..1_000).map(|id| json!({ "id": id })))).await?;
    Ok(store.commits.load(Ordering::Relaxed))
}

#[tokio::main]
async fn main() -> Result<()> {
    println!("commits for a push of 1,000 records: {}", run().await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Counting, run};

    connector_core::store_conformance!(async {
        (Counting::new(connector_sqlite::open_in_memory().await.unwrap()), ())
    });

    #[tokio::test]
    async fn a_push_is_one_commit() {
        assert_eq!(run().await.unwrap(), 1);
    }
}
