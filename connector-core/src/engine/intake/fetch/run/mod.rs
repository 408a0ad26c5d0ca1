//! One run, from its first page to its record.

mod in_hand;
mod page;
mod stream;

use std::mem::take;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::bookmark::{Bookmark, Pass};
use super::record::{FetchRun, RunKind};
use super::request::Request;
use crate::engine::base::{DocumentType, LARGEST_PAGE, LeaseGuard, Loggable, Versioned};
use crate::engine::catalog::{PipelineRevision, Runnable};
use crate::engine::intake::{Incoming, IntakeService, is_full};
use crate::memory::Room;
use crate::model::{FailureKind, FaultSide, PayloadId, Receipt, RunOutcome, Timestamp};
use crate::store::{Commit, Expect, Order, PayloadQuery, StoredEvent};
use crate::task::{ConflictRetry, within};
use crate::transport::{Page, PageRequest, Window, streams};
use crate::{Error, ErrorKind, Failure, Result, Store};

/// After this many failed runs, even a source that only seems to be away may be refusing the place we resume from.
const FAILURES_BEFORE_RESTART: u32 = 3;
const STOPPED: &str = "its process stopped; the next run goes on from the last page that was stored";
const MOVED: &str = "an operator moved the position";

/// Why a run ends before its window does.
enum Halt {
    Failed(Failure),
    Interrupted(&'static str),
    /// Our own database failed. The next run writes this one's record.
    Store(Error),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Conflict => Self::Interrupted(MOVED),
            _ => Self::Store(error),
        }
    }
}

/// Is shown the run after each page.
type OnPage<'a> = &'a mut (dyn FnMut(&FetchRun) + Send);

pub(super) struct Run<'a> {
    intake: &'a Arc<IntakeService>,
    pipeline: &'a Arc<PipelineRevision>,
    parts: &'a Arc<Runnable>,
    guard: &'a LeaseGuard,
    /// With the revision that is on disk.
    bookmark: Versioned<Bookmark>,
    backfill: Option<Window>,
    record: FetchRun,
    /// The newest payload that has been counted. A parcel that repeats its key gets the receipt of an older one.
    counted: Option<PayloadId>,
    /// `each.path` has matched in a page, which clears it for the whole run.
    has_members: bool,
    /// It began at a position that names somebody who was erased, and its requests may repeat that.
    began_at_erased: bool,
    is_stream: bool,
    /// Somebody waits for the run, so a stream is read only until it has nothing ready.
    until_quiet: bool,
}

impl<'a> Run<'a> {
    /// With no request, it is a scheduled run.
    pub(crate) async fn begin(
        intake: &'a Arc<IntakeService>,
        pipeline: &'a Arc<PipelineRevision>,
        parts: &'a Arc<Runnable>,
        guard: &'a LeaseGuard,
        bookmark: Versioned<Bookmark>,
        request: Option<Request>,
    ) -> Result<Self> {
        let (kind, backfill) = match request {
            Some(Request { backfill: Some(window) }) => (RunKind::Backfill, Some(window)),
            Some(_) => (RunKind::Requested, None),
            None => (RunKind::Scheduled, None),
        };
        let record = FetchRun {
            id: uuid::Uuid::new_v4().to_string(),
            kind,
            started_at: intake.base.now(),
            window: backfill.clone(),
            mapping_version: parts.mapping.version,
            ..FetchRun::default()
        };
        let is_stream = backfill.is_none() && streams(&*parts.transport);
        let mut run = Self {
            intake,
            pipeline,
            parts,
            guard,
            bookmark,
            backfill,
            record,
            counted: None,
            has_members: false,
            began_at_erased: false,
            is_stream,
            until_quiet: false,
        };
        if let Some(abandoned) = run.bookmark.value.running.clone() {
            run.close_abandoned(abandoned).await?;
        }
        run.record.position_before = run.bookmark.value.position_to_log();
        run.record.position_after = run.bookmark.value.position_to_log();
        run.began_at_erased = run.bookmark.value.position_is_erased && run.backfill.is_none();
        if run.began_at_erased {
            run.record.window = Some(Window::new(run.record.position_before.clone(), None));
        }
        Ok(run)
    }

    pub(super) fn until_quiet(self) -> Self {
        Self { until_quiet: true, ..self }
    }

    /// Reads the window and writes the record. Returns that, and when the next run is due.
    pub(super) async fn complete(
        mut self,
        stop: &CancellationToken,
        progress: OnPage<'_>,
    ) -> Result<(FetchRun, Timestamp)> {
        let ended =
            if self.is_stream { self.read_stream(stop, progress).await } else { self.read_pages(stop, progress).await };
        let Self { pipeline, is_stream, .. } = self;
        let now = self.intake.base.now();
        let mut record = take(&mut self.record);
        let mut failure = None;
        (record.outcome, record.error) = match ended {
            Ok(outcome) => (outcome, None),
            Err(Halt::Interrupted(cause)) => (RunOutcome::Interrupted, Some(cause.to_owned())),
            Err(Halt::Failed(failed)) => (RunOutcome::Failed, Some(failure.insert(failed).reason.clone())),
            Err(Halt::Store(error)) => return Err(error),
        };
        record.window.get_or_insert_with(|| Window::new(record.position_before.clone(), None));
        (record.ended_at, record.category) = (Some(now), failure.as_ref().map(Failure::category));
        self.close(&record, |bookmark| {
            // An interrupted run is due again at once, and a backfill is no part of the schedule.
            if record.kind == RunKind::Backfill || record.outcome == RunOutcome::Interrupted {
                return;
            }
            bookmark.ran_at = Some(record.started_at);
            let empty_runs =
                if record.pages > 0 { 0 } else { bookmark.empty_streams.map_or(0, |runs| runs.saturating_add(1)) };
            bookmark.empty_streams = is_stream.then_some(empty_runs);
            bookmark.unfinished.iter_mut().for_each(|pass| pass.at_limit = record.outcome == RunOutcome::Partial);
            match &failure {
                Some(failure) => bookmark.note_failure(pipeline, failure, now),
                None => bookmark.failure = None,
            }
        })
        .await?;

        let FetchRun { id, pages, records, duplicates, rejects, .. } = &record;
        let pipeline = &pipeline.spec.slug;
        let took = now.since(record.started_at);
        metrics::histogram!("connector_fetch_run_seconds", "pipeline" => pipeline.clone()).record(took);
        match &failure {
            Some(error) => tracing::warn!(pipeline, run = id, pages, %error, "a fetch failed"),
            None if records + rejects > 0 => {
                tracing::info!(pipeline, run = id, pages, records, duplicates, rejects, "fetched")
            }
            None => tracing::debug!(pipeline, run = id, pages, duplicates, "fetched nothing new"),
        }
        Ok((record, self.bookmark.value.due_at(self.pipeline, self.intake.base.watch())))
    }

    async fn read_pages(&mut self, stop: &CancellationToken, progress: OnPage<'_>) -> Result<RunOutcome, Halt> {
        let inherited = self.bookmark.value.pass_to_resume(self.pipeline).filter(|_| self.backfill.is_none());
        // A pass that was cut off may be old, so finishing it does not bring us up to the present.
        let mut pass_is_stale = inherited.as_ref().is_some_and(|pass| !pass.at_limit);
        let mut pass = inherited.unwrap_or_else(|| self.open_pass());
        let most_pages = self.pipeline.spec.transport.max_pages.filter(|_| self.backfill.is_none());
        let mut recurring = None;
        let outcome = loop {
            self.mark_start(&mut pass).await?;
            let (page, room) = match self.next_page(&pass, stop).await {
                Err(Halt::Failed(failure)) if self.record.pages == 0 && self.gives_up(&pass, &failure) => {
                    recurring = pass.is_restart.then_some(failure);
                    (pass, pass_is_stale) = (self.open_pass(), false);
                    pass.is_restart = true;
                    continue;
                }
                page => page?,
            };
            self.store_page(&mut pass, page, room).await?;
            progress(&self.record);
            let at_limit = most_pages.is_some_and(|most| self.record.pages >= most.into());
            match (&pass.resume, at_limit) {
                (Some(_), true) => break recurring.map_or(Ok(RunOutcome::Partial), |it| Err(no_further(it)))?,
                (Some(_), false) => {}
                (None, false) if take(&mut pass_is_stale) => pass = self.open_pass(),
                (None, _) => break RunOutcome::Complete,
            }
        };
        Box::pin(self.withdraw_missing()).await?;
        Ok(outcome)
    }

    fn open_pass(&self) -> Pass {
        self.bookmark.value.open_pass(self.pipeline, self.intake.base.watch())
    }

    /// Whether to start the window again, after this failure to resume it.
    fn gives_up(&self, pass: &Pass, failure: &Failure) -> bool {
        let failures = self.bookmark.value.failure.as_ref().map_or(0, |failure| failure.failures);
        let may_be_the_place = failure.kind != FailureKind::Unavailable || failures >= FAILURES_BEFORE_RESTART;
        pass.resume.is_some() && failure.retry_after.is_none() && may_be_the_place
    }

    async fn next_page(&mut self, pass: &Pass, stop: &CancellationToken) -> Result<(Page, Room), Halt> {
        self.require_unchanged().await?;
        if pass.is_reread && self.backfill.is_none() {
            self.record.kind = RunKind::Reread;
        }
        let position = self.bookmark.value.position.clone().filter(|_| !pass.is_reread);
        let memory = self.bookmark.value.memory.clone();
        let (resume, backfill) = (pass.resume.clone(), self.backfill.clone());
        let was_read = self.bookmark.value.caught_up_at.is_some();
        let request = PageRequest { position, resume, backfill, memory, was_read };
        Ok(self.unless_stopped(stop, self.ask(&request)).await??)
    }

    async fn require_unchanged(&self) -> Result<(), Halt> {
        match self.intake.catalog.recent_snapshot().await?.has(self.pipeline) {
            true => Ok(()),
            false => Err(Halt::Interrupted("the pipeline was changed or paused; the next run goes on from here")),
        }
    }

    async fn unless_stopped<T>(&self, stop: &CancellationToken, work: impl Future<Output = T>) -> Result<T, Halt> {
        tokio::select! {
            biased;
            () = stop.cancelled() => Err(Halt::Interrupted(STOPPED)),
            () = self.guard.lost.cancelled() => Err(Halt::Interrupted(STOPPED)),
            done = work => Ok(done),
        }
    }

    /// Commits the page's payloads and the bookmark together, and then lets the source know.
    ///
    /// Payloads that are too much for one commit go ahead. After a crash, they come again as duplicates.
    async fn store_page(&mut self, pass: &mut Pass, page: Page, fetched: Room) -> Result<(), Halt> {
        let Page { parcels, position, next, window, memory, may_be_restored, when_stored, when_erased, .. } = page;
        let Bookmark { caught_up_at, reset, .. } = &self.bookmark.value;
        // A source that is told what we have stored gives each thing once, so its repeats are real duplicates.
        let is_reread = caught_up_at.is_some() && reset.is_none() && self.backfill.is_none() && when_stored.is_none();
        let has_keys = parcels.iter().any(|parcel| parcel.idempotency_key.is_some());
        // What is given only once, or passed over as a repeat, does not show what the source has.
        pass.read_from.take_if(|_| has_keys || when_stored.is_some());
        if self.counted.is_none() && has_keys {
            let newest = PayloadQuery { order: Order::NewestFirst, ..PayloadQuery::new(self.pipeline.key, 1) };
            self.counted = self.intake.base.store.payloads(&newest).await?.pop().map(|it| it.receipt.payload_id);
        }
        let mut bookmark = self.bookmark.value.clone();
        let starts_over = pass.from_the_beginning && pass.resume.is_none() && self.backfill.is_none();
        bookmark.may_be_restored = may_be_restored || bookmark.may_be_restored && !starts_over;
        pass.resume = next;
        pass.at_limit = false;
        if self.backfill.is_none() {
            bookmark.turn_page(pass, position, memory);
        }

        let mut room = self.intake.base.memory.reading.room();
        let mut payloads = Vec::new();
        let mut held_erased = false;
        let mut may_name_position = false;
        for parcel in parcels {
            if is_full(&payloads) {
                held_erased |= self.store_ahead(take(&mut payloads)).await?;
                room.settle_at(0);
            }
            let incoming = self.read_parcel(parcel, is_reread, &mut room).await?;
            if incoming.is_large() && !payloads.is_empty() {
                held_erased |= self.store_ahead(take(&mut payloads)).await?;
            }
            let mut ids = incoming.intake.arrivals.iter().map(|arrival| &arrival.external_id);
            may_name_position |= incoming.is_large() || ids.any(|id| *id == bookmark.position);
            payloads.push(incoming);
        }

        let mut record = self.record.clone();
        record.pages += 1;
        record.window = record.window.or(window);
        record.position_after = bookmark.position_to_log();
        bookmark.running = Some(record.clone());
        if payloads.is_empty() && pass.resume.is_none() && when_stored.is_none() {
            // Most runs find nothing, and their bookmark can share the commit of their record.
            (self.bookmark.value, self.record) = (bookmark, record);
            return Ok(());
        }
        let receipts = self.intake.commit_and_count(self.fenced(&bookmark), payloads).await?;
        drop((room, fetched));
        held_erased |= receipts.iter().any(|receipt| receipt.held_erased);
        if held_erased && bookmark.position.is_some() && may_name_position {
            // The next commit saves this.
            bookmark.position_is_erased = true;
            record.position_after = bookmark.position_to_log();
        }
        self.saved(bookmark);
        self.record = record;
        self.count(&receipts).await?;
        match when_erased.filter(|_| held_erased).or(when_stored) {
            Some(work) => Ok(within(self.pipeline.source_patience(), "transport", work).await?),
            None => Ok(()),
        }
    }

    /// Returns whether they held somebody who was erased.
    async fn store_ahead(&mut self, payloads: Vec<Incoming>) -> Result<bool> {
        let receipts = self.intake.commit_and_count(Commit::default().fenced_by(self.guard.lease), payloads).await?;
        self.count(&receipts).await?;
        Ok(receipts.iter().any(|receipt| receipt.held_erased))
    }

    async fn count(&mut self, receipts: &[Receipt]) -> Result<()> {
        for receipt in receipts {
            if Some(receipt.payload_id) > self.counted {
                self.counted = Some(receipt.payload_id);
                self.record.count(receipt);
                self.intake.list_withdrawn(&mut self.record, receipt).await?;
            }
        }
        Ok(())
    }

    /// Writes the record of a run that never ended, with its counts taken from what it stored.
    async fn close_abandoned(&mut self, abandoned: FetchRun) -> Result<()> {
        let outcome = RunOutcome::Interrupted;
        let error = Some(STOPPED.to_owned());
        let (records, duplicates, rejects, childless, withdrawn_count) = Default::default();
        let mut record =
            FetchRun { outcome, error, records, duplicates, rejects, childless, withdrawn_count, ..abandoned };
        let mut query =
            PayloadQuery { run: Some(record.id.clone()), ..PayloadQuery::new(self.pipeline.key, LARGEST_PAGE) };
        loop {
            let payloads = self.intake.base.store.payloads(&query).await?;
            payloads.iter().for_each(|payload| record.count(&payload.receipt));
            let Some(last) = payloads.last() else { return self.close(&record, |_| {}).await };
            query.after = Some(last.receipt.payload_id);
        }
    }

    /// Logs a run. What an operator has done to the bookmark meanwhile stays.
    async fn close(&mut self, record: &FetchRun, change: impl Fn(&mut Bookmark)) -> Result<()> {
        let mut retry = ConflictRetry::default();
        loop {
            let last = Some(FetchRun { withdrawn: Vec::new(), ..record.clone() });
            let mut bookmark = Bookmark { running: None, last, ..self.bookmark.value.clone() };
            change(&mut bookmark);
            let now = self.intake.base.now();
            let entry = self.pipeline.log(record.entry(now), Some(record.id.clone()));
            let ended = StoredEvent::RunEnded { run: record.id.clone(), outcome: record.outcome };
            let commit = self.with_fault(&bookmark).await?.with_entry(entry);
            let written = self.intake.base.commit(commit.with_entry(ended.entry(self.pipeline.key, now))).await;
            if retry.check(written).await?.is_some() {
                self.saved(bookmark);
                let pipeline = self.pipeline.spec.slug.clone();
                let outcome = record.outcome.as_str();
                metrics::counter!("connector_fetch_runs_total", "pipeline" => pipeline, "outcome" => outcome)
                    .increment(1);
                return Ok(());
            }
            self.bookmark = self.intake.bookmark(self.pipeline).await?;
        }
    }

    /// As [`Self::fenced`], for a bookmark whose failure may be another.
    async fn with_fault(&self, bookmark: &Bookmark) -> Result<Commit> {
        let mut commit = self.fenced(bookmark);
        if bookmark.failure.is_some() || self.bookmark.value.failure.is_some() {
            let fault = bookmark.failure.as_ref().map(|failure| &failure.fault);
            commit.add(self.intake.base.fault_change(self.pipeline.key, FaultSide::Source, fault).await?);
        }
        Ok(commit)
    }

    fn fenced(&self, bookmark: &Bookmark) -> Commit {
        Commit::of([bookmark.write(self.pipeline.key, Expect::Revision(self.bookmark.revision))])
            .fenced_by(self.guard.lease)
    }

    fn saved(&mut self, bookmark: Bookmark) {
        self.bookmark.value = bookmark;
        self.bookmark.revision += 1;
    }
}

/// Called `partial`, such runs could follow each other for ever, and nobody would see the failure.
fn no_further(failure: Failure) -> Halt {
    let reason = format!(
        "the window keeps starting again, and `max_pages` ends each run before it gets further: {}",
        failure.reason
    );
    Failure { reason, ..failure }.into()
}
