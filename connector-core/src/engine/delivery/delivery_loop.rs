//! What the holder of a delivery lease does: it starts runs, keeps their pace, and has each call on disk before it is made.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::mem::take;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::{JoinError, JoinSet};
use tokio::time::{Instant, timeout_at};

use super::claim::PlannedCall;
use super::crowd::{Crowd, is_free};
use super::outcomes::{Next, OutcomeTracker};
use super::prepare::{Backlog, Batch, room_for};
use super::send::FinishedCall;
use super::settle::Claims;
use super::stop::Stop;
use super::{DeliveryReport, Sender};
use crate::engine::base::{DocumentType, LeaseGuard};
use crate::memory::Room;
use crate::model::{CallId, FaultSide, Record, State};
use crate::rules::{Backoff, Outage, Wait};
use crate::store::{Commit, Expect, RecordQuery};
use crate::task::ConflictRetry;
use crate::{Error, ErrorKind, Result};

/// How often a holder that is only waiting looks for a pause, an edit or a lost lease.
const LOOK_UP_EVERY: Duration = Duration::from_millis(500);
/// After a run that empties the queue, a worker lets records gather this long. Each run costs two commits and a call,
/// which would otherwise be spent on every few records of a steady stream.
const GATHER: Duration = Duration::from_millis(25);
const RETRY_STORE_AFTER: Duration = Duration::from_millis(500);
const WAIT_FOR_DROP: Duration = Duration::from_millis(200);

struct DeliveryLoop<'a> {
    sender: Sender,
    guard: &'a LeaseGuard,
    stop: &'a Stop,
    linger: bool,
    tracker: OutcomeTracker,
    /// The back-off and the outage as they are on disk.
    saved: (Backoff, Option<Outage>),
    /// The calls of this run that have yet to be claimed.
    queue: VecDeque<PlannedCall>,
    /// A full batch that was prepared while the run before it was in flight.
    ahead: Option<Batch>,
    /// The last run had such a batch behind it.
    may_look_ahead: bool,
    /// The last batch left records in the queue, to wait for their parents.
    awaits_parents: bool,
    crowd: Option<Crowd>,
    /// The bytes that the next batch found no room for.
    wanted: Option<usize>,
    /// What has been waited for since.
    room: Option<Room>,
    in_flight: JoinSet<FinishedCall>,
    /// The external ids of the calls in flight.
    busy_ids: HashSet<String>,
    /// Some call may have to go once more, before anything newer.
    doubts: bool,
    /// The receiver has passed the probe that the deliverer needs.
    cleared: bool,
    next_run: Option<Wait>,
    gather_until: Option<Instant>,
    retry: ConflictRetry,
    report: DeliveryReport,
}

/// With `linger`, it lasts until the last run's interval has passed.
pub(super) async fn work(sender: Sender, guard: &LeaseGuard, stop: &Stop, linger: bool) -> Result<DeliveryReport> {
    let key = sender.pipeline.key;
    let saved: (_, Option<Outage>) = tokio::try_join!(sender.delivery.backoff(key), sender.base.value(key))?;
    let mut delivery_loop = DeliveryLoop {
        tracker: OutcomeTracker::new(sender.clone(), saved.0.clone(), saved.1.clone()),
        sender,
        guard,
        stop,
        linger,
        saved,
        queue: VecDeque::new(),
        ahead: None,
        may_look_ahead: false,
        awaits_parents: false,
        crowd: None,
        wanted: None,
        room: None,
        in_flight: JoinSet::new(),
        busy_ids: HashSet::new(),
        doubts: true,
        cleared: false,
        next_run: None,
        gather_until: None,
        retry: ConflictRetry::default(),
        report: DeliveryReport::default(),
    };
    let result = delivery_loop.run().await;
    result.and(delivery_loop.finish().await)?;
    let resumes_at = delivery_loop.tracker.backoff.until(delivery_loop.sender.now());
    let DeliveryLoop { tracker, awaits_parents, report, .. } = delivery_loop;
    Ok(DeliveryReport { fault: tracker.backoff.fault, resumes_at, awaits_parents, ..report })
}

impl DeliveryLoop<'_> {
    async fn run(&mut self) -> Result<()> {
        self.recover(OutcomeTracker::abandoned).await?;
        self.sender.reconsider_withdrawals().await?;
        while self.may_go_on().await? {
            self.sender.end_stretched_waits().await?;
            while !self.tracker.owes_retrials()
                && let Some(finished) = self.in_flight.try_join_next()
            {
                self.take_outcome(finished)?;
            }
            self.draw_conclusions().await?;
            let claims = self.next_claims().await?;
            if !claims.is_empty() || !self.tracker.settlement.outcomes.is_empty() {
                let calls = self.write(claims).await?;
                self.begin(calls).await?;
            } else if !self.wait().await? && !self.probe().await? {
                break;
            }
        }
        Ok(())
    }

    /// Begins no further call, and settles those in flight.
    async fn finish(&mut self) -> Result<()> {
        let mut result = self.draw_conclusions().await.and(self.write(Claims::default()).await.map(drop));
        while let Some(Some(finished)) = self.stop.forced.run_until_cancelled(self.in_flight.join_next()).await {
            result = result.and(self.take_outcome(finished)).and(self.write(Claims::default()).await.map(drop));
        }
        if self.in_flight.is_empty() { result } else { result.and(self.cut_short().await) }
    }

    async fn cut_short(&mut self) -> Result<()> {
        self.in_flight.abort_all();
        let deadline = Instant::now() + WAIT_FOR_DROP;
        while let Ok(Some(finished)) = timeout_at(deadline, self.in_flight.join_next()).await {
            // An answer that came just in time still counts.
            self.take_outcome(finished).ok();
        }
        self.write(Claims::default()).await?;
        let records = self.recover(OutcomeTracker::cut_short).await?;
        self.stop.cut_short.fetch_add(records as u64, Ordering::Relaxed);
        self.write(Claims::default()).await.map(drop)
    }

    async fn may_go_on(&self) -> Result<bool> {
        let unchanged = self.sender.delivery.catalog.recent_snapshot().await?.has(&self.sender.pipeline);
        Ok(unchanged && !self.stop.asked.is_cancelled() && !self.guard.lost.is_cancelled())
    }

    /// Settles the records that are `sending` while no call is in flight, and returns how many they are.
    ///
    /// When a lease is taken, they were left by a holder that died.
    async fn recover(&mut self, settle: fn(&mut OutcomeTracker, Vec<Record>, Option<CallId>)) -> Result<usize> {
        // What it owed comes first, or those failures would put it off until yet another call got through.
        self.draw_conclusions().await?;
        let query = RecordQuery::new(self.sender.filter().state(State::Sending), i32::MAX as usize);
        let mut calls: BTreeMap<_, Vec<Record>> = BTreeMap::new();
        for record in self.sender.base.store.records(&query).await? {
            calls.entry(record.call).or_default().push(record);
        }
        let count = calls.values().map(Vec::len).sum();
        calls.into_iter().for_each(|(call, records)| settle(&mut self.tracker, records, call));
        Ok(count)
    }

    fn take_outcome(&mut self, finished: Result<FinishedCall, JoinError>) -> Result<()> {
        let finished = finished.map_err(|_| Error::internal("a call was cut short"))?;
        for id in finished.call.external_ids() {
            self.busy_ids.remove(id);
        }
        match self.tracker.take_outcome(finished) {
            Next::GoOn(calls) => calls.into_iter().rev().for_each(|call| self.queue.push_front(call)),
            Next::EndRun => self.forget_prepared(),
        }
        Ok(())
    }

    fn forget_prepared(&mut self) {
        self.queue.clear();
        self.crowd = None;
        (self.ahead, self.may_look_ahead, self.doubts) = (None, false, true);
    }

    /// Draws the conclusions that reach beyond one call's records.
    async fn draw_conclusions(&mut self) -> Result<()> {
        if self.queue.is_empty()
            && self.in_flight.is_empty()
            && let Some(refused) = self.tracker.end_run()
        {
            self.forget_prepared();
            self.write(Claims::default()).await?;
            self.sender.blame_settings(refused).await?;
        }
        if let Some(outage) = self.tracker.outage.clone().filter(|outage| outage.over) {
            self.write(Claims::default()).await?;
            self.sender.grant_retrials(outage.widespread).await?;
            self.tracker.outage = outage.aftermath();
            let mut prepared = self.queue.iter().chain(self.ahead.iter().flat_map(|batch| &batch.calls));
            if prepared.any(|call| call.records().any(|record| record.unproven)) {
                self.forget_prepared();
            }
            self.doubts = true;
        }
        Ok(())
    }

    /// What can begin now.
    async fn next_claims(&mut self) -> Result<Claims> {
        self.wanted = None;
        let mut claims = Claims::default();
        let backoff = &self.tracker.backoff;
        let width = if backoff.is_cautious() { 1 } else { self.sender.pipeline.spec.delivery.concurrency };
        let room = width.saturating_sub(self.in_flight.len());
        if self.tracker.wants_trial.is_some() {
            // A call in flight would keep the other versions of its ids from ever being tried.
            return if self.in_flight.is_empty() { self.trial().await } else { Ok(claims) };
        } else if room == 0 || backoff.holds_all(self.sender.now()) {
            return Ok(claims);
        }
        if self.queue.is_empty()
            && self.pause().is_none()
            && let Some(batch) = self.next_batch().await?
        {
            if !self.is_cleared_for(&batch).await? {
                return Ok(claims);
            }
            self.gather_until = (self.linger && batch.backlog == Backlog::Nothing).then(|| Instant::now() + GATHER);
            self.may_look_ahead = batch.backlog == Backlog::More;
            self.awaits_parents = batch.backlog == Backlog::AwaitsParents;
            if !batch.calls.is_empty() {
                self.next_run = Some(Wait::new(self.sender.now().at, self.sender.pipeline.spec.delivery.interval.0));
                self.tracker.begin_run();
            }
            (claims.kept_back, self.queue) = (batch.kept_back, batch.calls.into());
        }
        claims.calls.extend(self.queue.drain(..room.min(self.queue.len())));
        Ok(claims)
    }

    /// How long until the next run may start.
    fn pause(&self) -> Option<Duration> {
        self.next_run?.left(self.sender.now())
    }

    async fn next_batch(&mut self) -> Result<Option<Batch>> {
        // Whatever is read before the answers are written is out of date.
        if self.ahead.is_some() || !self.tracker.settlement.outcomes.is_empty() {
            return Ok(self.ahead.take());
        }
        if let Some(until) = self.gather_until.take() {
            self.stop.asked.run_until_cancelled(tokio::time::sleep_until(until)).await;
        }
        let in_doubt = if self.doubts { self.sender.records_in_doubt().await? } else { Vec::new() };
        self.doubts = !in_doubt.is_empty();
        let (records, backlog) = if in_doubt.is_empty() {
            self.sender.read_due(&self.busy_ids, &self.tracker.backoff, &mut self.crowd).await?
        } else if self.tracker.backoff.holds_retries(self.sender.now()) {
            self.sender.read_due(&self.busy_or(&in_doubt), &self.tracker.backoff, &mut self.crowd).await?
        } else {
            let call = self.sender.first_call(&in_doubt).await?;
            (if call.iter().all(|it| is_free(it, &self.busy_ids)) { call } else { Vec::new() }, Backlog::Some)
        };
        self.prepare(records, backlog).await
    }

    /// `None` if there are no records, or no room. They are let go meanwhile, since every pipeline may be waiting.
    async fn prepare(&mut self, records: Vec<Record>, backlog: Backlog) -> Result<Option<Batch>> {
        let mut room = self.room.take().unwrap_or_else(|| self.sender.base.memory.delivery.room());
        let bytes = room_for(records.len(), records.iter().map(Record::content_bytes).sum());
        self.wanted = (!room.try_resize(bytes)).then_some(bytes);
        if records.is_empty() || self.wanted.is_some() {
            return Ok(None);
        }
        self.sender.prepare(records, backlog, room).await.map(Some)
    }

    /// A later version would take a record out of the call that is to be repeated.
    fn busy_or(&self, in_doubt: &[Record]) -> HashSet<String> {
        in_doubt.iter().filter_map(|record| record.external_id.as_ref()).chain(&self.busy_ids).cloned().collect()
    }

    async fn is_cleared_for(&mut self, batch: &Batch) -> Result<bool> {
        if self.cleared || batch.calls.is_empty() {
            return Ok(true);
        }
        match self.sender.objection().await? {
            Some(objection) => self.tracker.strike(&objection, false),
            None => self.cleared = true,
        }
        Ok(self.cleared)
    }

    /// One other record, sent in spite of the back-off.
    async fn trial(&mut self) -> Result<Claims> {
        self.write(Claims::default()).await?;
        let stuck = self.tracker.wants_trial.take().unwrap_or_default();
        let record = self.sender.record_for_trial(&stuck, self.tracker.backoff.last_trial).await?;
        self.tracker.backoff.last_trial = record.first().map(|record| record.id);
        let room = self.sender.base.memory.delivery.room();
        let Batch { mut calls, kept_back, .. } = self.sender.prepare(record, Backlog::Some, room).await?;
        calls.iter_mut().for_each(|call| call.is_trial = true);
        Ok(Claims { kept_back, calls })
    }

    /// Writes what is known together with these claims, and returns the calls that are now on disk.
    ///
    /// It keeps trying to settle while the database is away, since giving up would have the calls made again.
    async fn write(&mut self, mut claims: Claims) -> Result<Vec<PlannedCall>> {
        let settlement = take(&mut self.tracker.settlement);
        let mut last_chances = 3;
        let state = (self.tracker.backoff.clone(), self.tracker.outage.clone());
        while !(settlement.outcomes.is_empty() && claims.is_empty() && state == self.saved) {
            let written = async { self.sender.write(&settlement, &claims, self.standing(&state).await?).await }.await;
            match self.retry.check(written).await {
                Ok(Some(report)) => {
                    self.report += report;
                    self.saved = state;
                    return Ok(claims.calls);
                }
                // An operator has moved one of the records meanwhile.
                Ok(None) => {}
                Err(error)
                    if error.kind() == ErrorKind::Unavailable && !settlement.calls.is_empty() && last_chances > 0 =>
                {
                    last_chances -= i32::from(self.stop.asked.is_cancelled());
                    tokio::time::sleep(RETRY_STORE_AFTER).await;
                }
                Err(error) => return Err(error),
            }
            claims = Claims::default();
            self.forget_prepared();
        }
        Ok(Vec::new())
    }

    /// What to commit so that the back-off and the outage are these.
    async fn standing(&self, (backoff, outage): &(Backoff, Option<Outage>)) -> Result<Commit> {
        let Sender { base, delivery, pipeline, .. } = &self.sender;
        let mut commit = Commit::default();
        // A failure under settings that have since been fixed must not hold up the new ones.
        if *backoff != self.saved.0 && delivery.catalog.snapshot().await?.has(pipeline) {
            commit = base.fault_change(pipeline.key, FaultSide::Receiver, backoff.fault.as_ref()).await?;
            commit.documents.push(backoff.write(pipeline.key, Expect::Any));
        }
        if *outage != self.saved.1 {
            let delete = || Outage::delete(pipeline.key, Expect::Any);
            commit.documents.push(outage.as_ref().map_or_else(delete, |it| it.write(pipeline.key, Expect::Any)));
        }
        Ok(commit)
    }

    async fn begin(&mut self, mut calls: Vec<PlannedCall>) -> Result<()> {
        calls.iter_mut().flat_map(|call| &mut call.members).for_each(|member| member.record.state = State::Sending);
        match self.guard.confirm().await {
            Ok(true) => {}
            lapsed => {
                calls.into_iter().for_each(|call| self.tracker.never_began(call));
                return lapsed.map(drop);
            }
        }
        for call in calls {
            self.busy_ids.extend(call.external_ids().cloned());
            let call = self.sender.clone().call(call, self.tracker.call_context(), self.sender.now().at);
            // One that blocks its thread cannot be cut short, and nobody may make it again meanwhile.
            let share = self.guard.share();
            self.in_flight.spawn(call.inspect(move |_| drop(share)));
        }
        if self.queue.is_empty() && !self.in_flight.is_empty() && !self.doubts && take(&mut self.may_look_ahead) {
            let (records, backlog) =
                self.sender.read_due(&self.busy_ids, &self.tracker.backoff, &mut self.crowd).await?;
            if backlog == Backlog::More {
                // With nothing to do in it, it would end the run though the parents may be delivered by then.
                self.ahead = self.prepare(records, backlog).await?.filter(|it| it.backlog != Backlog::AwaitsParents);
            }
        }
        Ok(())
    }

    /// Waits until a call is answered, the pause is over, or it is time to look up. False if there is nothing to wait for.
    async fn wait(&mut self) -> Result<bool> {
        self.write(Claims::default()).await?;
        self.room = None;
        // Our own calls hold room until their answers are taken.
        if let Some(bytes) = self.wanted.filter(|_| self.in_flight.is_empty()) {
            let room = self.room.insert(self.sender.base.memory.delivery.room());
            return self.stop.asked.run_until_cancelled(room.resize(bytes)).await.transpose().map(|_| true);
        }
        let is_held = self.tracker.backoff.holds_all(self.sender.now());
        let pause = self.pause().filter(|_| self.queue.is_empty() && !is_held);
        let Sender { delivery, pipeline, .. } = &self.sender;
        if self.in_flight.is_empty() && (pause.is_none() || !(self.linger || delivery.has_due(pipeline.key).await?)) {
            return Ok(false);
        }
        let clock = self.sender.base.clock.clone();
        let time = async {
            match pause {
                Some(pause) => clock.sleep(pause.min(LOOK_UP_EVERY)).await,
                None => tokio::time::sleep(LOOK_UP_EVERY).await,
            }
        };
        tokio::select! {
            biased;
            Some(finished) = self.in_flight.join_next() => self.take_outcome(finished)?,
            () = self.stop.asked.cancelled() => {}
            () = time => {}
        }
        Ok(true)
    }

    /// Looks for the end of an outage in which records have died. True if it has come.
    async fn probe(&mut self) -> Result<bool> {
        let now = self.sender.now();
        let Some(outage) = self.tracker.outage.as_mut().filter(|outage| outage.wants_probe(now)) else {
            return Ok(false);
        };
        if self.tracker.backoff.is_asked_to_wait(now) {
            return Ok(false);
        }
        outage.probed(self.sender.probe_passes().await?, self.sender.first_delay(), self.sender.now());
        if outage.over {
            self.tracker.backoff = Backoff::default();
        }
        Ok(outage.over)
    }
}
