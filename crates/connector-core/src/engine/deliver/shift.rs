//! One holder's turn at a pipeline: it starts runs, keeps their pace, and backs off.

use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{JoinError, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::prepare::{Batch, Behind};
use super::settle::Settled;
use super::{DeliveryReport, Sender};
use crate::engine::documents::Kept;
use crate::engine::guard::Tries;
use crate::engine::moves::jitter;
use crate::model::Timestamp;
use crate::rules::Backoff;
use crate::store::{Commit, Expect};
use crate::{Error, ErrorKind, Result};

/// How often a holder that is only waiting looks for a pause, an edit or a lost lease.
const LOOK_UP_EVERY: Duration = Duration::from_millis(500);
/// After a run that empties the queue, a worker lets records gather this long. Each run costs two commits and a call,
/// which would otherwise be spent on every few records of a steady stream.
const GATHER: Duration = Duration::from_millis(25);

/// What a run holds until it is settled.
struct InFlight {
    external_ids: Vec<String>,
    /// Its share of the pipeline's `concurrency`.
    width: usize,
}

pub(super) struct Shift {
    sender: Sender,
    backoff: Backoff,
    /// Cancelled when no further call should begin.
    halt: CancellationToken,
    lost: CancellationToken,
    runs: JoinSet<(InFlight, Result<Settled>)>,
    width_in_use: usize,
    /// The widths that runs hand back before they are settled.
    freed: (UnboundedSender<usize>, UnboundedReceiver<usize>),
    busy_ids: HashSet<String>,
    /// Some call may have to go once more, before anything newer.
    doubts: bool,
    /// A full batch that was prepared while the run before it was in flight.
    ahead: Option<Batch>,
    next_run: Option<Timestamp>,
    gather_until: Option<Instant>,
    report: DeliveryReport,
}

impl Shift {
    pub(super) fn new(sender: Sender, backoff: Backoff, stop: &CancellationToken, lost: &CancellationToken) -> Self {
        Self {
            sender,
            backoff,
            halt: stop.child_token(),
            lost: lost.clone(),
            runs: JoinSet::new(),
            width_in_use: 0,
            freed: unbounded_channel(),
            busy_ids: HashSet::new(),
            doubts: true,
            ahead: None,
            next_run: None,
            gather_until: None,
            report: DeliveryReport::default(),
        }
    }

    pub(super) async fn work(mut self, linger: bool) -> Result<DeliveryReport> {
        let mut result = self.start_runs(linger).await;
        self.halt.cancel();
        while let Some(run) = self.runs.join_next().await {
            result = result.and(self.absorb(run).await);
        }
        let Backoff { fault, until, .. } = self.backoff;
        result.map(|()| DeliveryReport { fault, resumes_at: until, ..self.report })
    }

    async fn start_runs(&mut self, linger: bool) -> Result<()> {
        self.report += self.sender.recover().await?;
        let mut tries = Tries::default();
        while self.may_go_on().await? {
            let concurrency = self.sender.entry.spec.delivery.concurrency;
            let free_width = concurrency - self.width_in_use;
            let pause = self.next_run.map(|at| at.since(self.now())).filter(|pause| !pause.is_zero());
            if free_width == 0 || self.runs.len() > concurrency {
                self.wait(None).await?;
            } else if let Some(pause) = pause {
                if !linger && self.runs.is_empty() && !self.sender.has_due().await? {
                    break;
                }
                self.wait(Some(pause)).await?;
            } else if let Some(until) = self.gather_until.take().filter(|_| linger) {
                self.halt.run_until_cancelled(tokio::time::sleep_until(until)).await;
            } else if let Some(batch) = self.next_batch(false).await? {
                // A conflict means that an operator moved one of its records meanwhile.
                tries.settle(self.start(batch, free_width).await).await?;
            } else if self.runs.is_empty() {
                break;
            } else {
                self.wait(None).await?;
            }
        }
        Ok(())
    }

    fn now(&self) -> Timestamp {
        self.sender.connector.now()
    }

    async fn may_go_on(&mut self) -> Result<bool> {
        while let Some(run) = self.runs.try_join_next() {
            self.absorb(run).await?;
        }
        let entry = &self.sender.entry;
        let pipelines = self.sender.connector.recent_snapshot().await?;
        let unchanged = pipelines.by_key(entry.key).is_some_and(|now| now.revision == entry.revision);
        Ok(unchanged && !self.halt.is_cancelled() && !self.lost.is_cancelled() && !self.backoff.holds_at(self.now()))
    }

    /// Waits until a run ends, the pause is over, or it is time to look up.
    async fn wait(&mut self, pause: Option<Duration>) -> Result<()> {
        let clock = self.sender.connector.shared.clock.clone();
        let time = async {
            match pause {
                Some(pause) => clock.sleep(pause.min(LOOK_UP_EVERY)).await,
                None => tokio::time::sleep(LOOK_UP_EVERY).await,
            }
        };
        tokio::select! {
            biased;
            Some(run) = self.runs.join_next() => self.absorb(run).await,
            Some(width) = self.freed.1.recv() => {
                self.width_in_use -= width;
                Ok(())
            }
            () = self.halt.cancelled() => Ok(()),
            () = time => Ok(()),
        }
    }

    async fn next_batch(&mut self, only_full: bool) -> Result<Option<Batch>> {
        if let Some(batch) = self.ahead.take() {
            return Ok(Some(batch));
        }
        if self.doubts {
            let in_doubt = self.sender.records_in_doubt().await?;
            if !in_doubt.is_empty() {
                return self.sender.prepare(in_doubt, Behind::Some).await.map(Some);
            }
            self.doubts = false;
        }
        let (due, behind) = self.sender.records_due(&self.busy_ids).await?;
        if due.is_empty() || only_full && behind != Behind::More {
            return Ok(None);
        }
        self.sender.prepare(due, behind).await.map(Some)
    }

    async fn start(&mut self, batch: Batch, free_width: usize) -> Result<()> {
        let behind = batch.behind;
        self.gather_until = (behind == Behind::Nothing).then(|| Instant::now() + GATHER);
        let began = self.now();
        let (calls, report) = self.sender.claim(batch).await?;
        self.report += report;
        if calls.is_empty() {
            return Ok(());
        }
        self.next_run = Some(began + self.sender.entry.spec.delivery.interval.0);
        let members = calls.iter().flat_map(|call| &call.members);
        let external_ids: Vec<String> = members.filter_map(|member| member.record.external_id.clone()).collect();
        let mut run = InFlight { external_ids, width: free_width.min(calls.len()) };
        self.busy_ids.extend(run.external_ids.iter().cloned());
        self.width_in_use += run.width;
        let (sender, halt, freed) = (self.sender.clone(), self.halt.clone(), self.freed.0.clone());
        self.runs.spawn(async move {
            let answers = sender.send(calls, run.width, &halt).await;
            // With nothing to send again, the next batch need not wait for this one's commit.
            if behind == Behind::More && answers.all_taken() {
                freed.send(std::mem::take(&mut run.width)).ok();
            }
            (run, sender.settle(answers, &halt).await)
        });
        if behind == Behind::More {
            self.ahead = self.next_batch(true).await?.filter(|batch| batch.behind == Behind::More);
        }
        Ok(())
    }

    async fn absorb(&mut self, run: Result<(InFlight, Result<Settled>), JoinError>) -> Result<()> {
        let (run, settled) = run.map_err(|_| Error::new(ErrorKind::Internal, "a delivery run was cut short"))?;
        self.width_in_use -= run.width;
        for id in &run.external_ids {
            self.busy_ids.remove(id);
        }
        let Settled { report, went_back, stopped_by } = settled?;
        if went_back {
            // Those records come before the ones that were prepared ahead.
            (self.ahead, self.doubts) = (None, true);
        }
        let mut backoff = if report.delivered > 0 { Backoff::default() } else { self.backoff.clone() };
        self.report += report;
        let entry = &self.sender.entry;
        if let Some(failure) = stopped_by {
            tracing::warn!(pipeline = entry.spec.slug, category = %failure.category(), %failure, "a call failed");
            backoff.strike(&failure, entry.spec.delivery.retry_delay.0.mul_f64(jitter()), self.now());
        }
        if backoff != self.backoff {
            self.backoff = backoff;
            self.save_backoff().await?;
        }
        Ok(())
    }

    async fn save_backoff(&self) -> Result<()> {
        let entry = &self.sender.entry;
        // A failure under settings that have since been mended must not hold up the new ones.
        let pipelines = self.sender.connector.snapshot().await?;
        if pipelines.by_key(entry.key).is_some_and(|now| now.revision == entry.revision) {
            let documents = vec![self.backoff.write(entry.key, Expect::Any)];
            self.sender.commit(Commit { documents, ..Commit::default() }).await?;
        }
        Ok(())
    }
}
