//! A process that can die, or be held up, around each commit and call.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::model::{
    Activity, CallId, Counts, Payload, PipelineKey, Record, RecordFilter, RecordId, Tally, Timestamp,
};
use connector_core::store::{
    Commit, Document, DocumentQuery, Lease, LeaseKind, LogEntry, LogQuery, PayloadQuery, RecordQuery, Staged, Sweep,
};
use connector_core::{Error, ErrorKind, Receipt, Result, State, Store, async_trait};
use connector_sql::SqlStore;
use tokio::sync::oneshot;

#[derive(Default)]
pub(super) struct Life(Mutex<Vitals>);

#[derive(Default)]
struct Vitals {
    concurrency: usize,
    /// How many more failpoints it will pass.
    left: Option<u32>,
    is_dead: bool,
    /// It cannot renew a lease.
    is_cut_off: bool,
    /// The calls that are claimed and not settled, and whether each has begun.
    open: Vec<(CallId, Vec<RecordId>, bool)>,
    /// Says that the next commit is reached, and then waits to be dropped.
    hold: Option<oneshot::Sender<oneshot::Sender<()>>>,
}

impl Life {
    pub(super) fn new(concurrency: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Vitals { concurrency, ..Vitals::default() })))
    }

    pub(super) fn die_after(&self, failpoints: u32) {
        self.0.lock().unwrap().left = Some(failpoints);
    }

    pub(super) fn hold_next_commit(&self) -> oneshot::Receiver<oneshot::Sender<()>> {
        let (reached, when_reached) = oneshot::channel();
        self.0.lock().unwrap().hold = Some(reached);
        when_reached
    }

    pub(super) fn cut_off(&self) {
        self.0.lock().unwrap().is_cut_off = true;
    }

    /// Ends any hold that was not reached.
    pub(super) fn let_go(&self) {
        self.0.lock().unwrap().hold = None;
    }

    pub(super) fn failpoint(&self) -> Result<()> {
        let mut vitals = self.0.lock().unwrap();
        vitals.is_dead |= vitals.left == Some(0);
        vitals.left = vitals.left.and_then(|left| left.checked_sub(1));
        if vitals.is_dead { Err(Error::new(ErrorKind::Internal, "the process is dead")) } else { Ok(()) }
    }

    pub(super) fn begins(&self, call: CallId) {
        self.0.lock().unwrap().open.iter_mut().filter(|open| open.0 == call).for_each(|open| open.2 = true);
    }

    /// If it is dead, the records of each call whose outcome nobody can know. No more than its concurrency can have been in flight.
    pub(super) fn remains(&self) -> Option<Vec<Vec<RecordId>>> {
        let vitals = self.0.lock().unwrap();
        let begun = vitals.open.iter().rev().filter(|open| open.2);
        let in_flight = begun.chain(vitals.open.iter().filter(|open| !open.2)).take(vitals.concurrency);
        vitals.is_dead.then(|| in_flight.map(|(_, records, _)| records.clone()).collect())
    }

    fn wrote(&self, commit: &Commit) {
        let open = &mut self.0.lock().unwrap().open;
        for step in &commit.moves {
            open.retain(|(_, records, _)| step.from != State::Sending || !step.records.contains(&records[0]));
            if let Some(call) = step.update.call.filter(|_| step.update.state == State::Sending) {
                match open.iter_mut().find(|open| open.0 == call) {
                    Some((_, records, _)) => records.extend(&step.records),
                    None => open.push((call, step.records.clone(), false)),
                }
            }
        }
    }
}

/// Once dead it writes nothing more. It still gives up its leases, which stands for their running out.
pub(super) struct Mortal(pub(super) SqlStore, pub(super) Arc<Life>);

#[async_trait]
impl Store for Mortal {
    async fn commit(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let (hold, (go, when_let_go)) = (self.1.0.lock().unwrap().hold.take(), oneshot::channel());
        if hold.is_some_and(|reached| reached.send(go).is_ok()) {
            when_let_go.await.ok();
        }
        self.1.failpoint()?;
        let receipts = self.0.commit(commit).await?;
        self.1.wrote(commit);
        self.1.failpoint().map(|()| receipts)
    }

    async fn acquire(&self, pipeline: PipelineKey, kind: LeaseKind, lasts: Duration) -> Result<Option<Lease>> {
        self.0.acquire(pipeline, kind, lasts).await
    }

    async fn renew(&self, lease: &Lease, lasts: Duration) -> Result<bool> {
        if self.1.0.lock().unwrap().is_cut_off {
            return Err(Error::new(ErrorKind::Unavailable, "the database is away"));
        }
        self.0.renew(lease, lasts).await
    }

    async fn due(&self, now: Timestamp) -> Result<Vec<PipelineKey>> {
        self.0.due(now).await
    }

    async fn records(&self, query: &RecordQuery) -> Result<Vec<Record>> {
        self.0.records(query).await
    }

    async fn tally(&self, filter: &RecordFilter) -> Result<Vec<Tally>> {
        self.0.tally(filter).await
    }

    async fn payloads(&self, query: &PayloadQuery) -> Result<Vec<Payload>> {
        self.0.payloads(query).await
    }

    async fn counts(&self, pipelines: &[PipelineKey]) -> Result<Vec<Counts>> {
        self.0.counts(pipelines).await
    }

    async fn activity(&self, pipelines: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>> {
        self.0.activity(pipelines, since).await
    }

    async fn documents(&self, query: &DocumentQuery) -> Result<Vec<Document>> {
        self.0.documents(query).await
    }

    async fn entries(&self, query: &LogQuery) -> Result<Vec<LogEntry>> {
        self.0.entries(query).await
    }

    async fn outbox(&self, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>> {
        self.0.outbox(skip, limit).await
    }

    async fn sweep(&self, sweep: &Sweep) -> Result<u64> {
        self.0.sweep(sweep).await
    }
}
