//! Delivery. The holder of a pipeline's lease prepares a batch, and then claims, makes and settles each of its calls.

mod claim;
mod judge;
mod prepare;
mod probe;
mod relatives;
mod retrial;
mod send;
mod settle;
mod shift;

use std::collections::HashMap;
use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use settle::CallRecord;

use super::Connector;
use super::assemble::Runnable;
use super::catalog::Entry;
use super::documents::Kept;
use super::logs::Logged;
use super::moves::jitter;
use crate::Result;
use crate::model::{Fault, PipelineKey, RecordFilter, State, Timestamp};
use crate::rules::{Backoff, Now, Outage};
use crate::store::{Commit, DocumentWrite, Expect, Lease, LeaseKind, Patch};

/// What one spell of delivering did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeliveryReport {
    /// Calls made.
    pub calls: u64,
    /// Records that became `delivered`.
    pub delivered: u64,
    /// Attempts that failed, with more to come.
    pub failed: u64,
    /// Records that went to the dead letter queue.
    pub dead: u64,
    /// What holds the pipeline up.
    pub fault: Option<Fault>,
    /// When its back-off ends.
    pub resumes_at: Option<Timestamp>,
    /// Another worker holds the pipeline, or crashed with it in the last ten seconds. Nothing was done.
    pub busy: bool,
}

impl AddAssign for DeliveryReport {
    fn add_assign(&mut self, later: Self) {
        *self = Self {
            calls: self.calls + later.calls,
            delivered: self.delivered + later.delivered,
            failed: self.failed + later.failed,
            dead: self.dead + later.dead,
            ..later
        };
    }
}

impl Kept for Backoff {
    const KIND: &str = "backoff";
}

/// Apart from the back-off, which saving the pipeline ends. Only a call that gets through ends this.
impl Kept for Outage {
    const KIND: &str = "outage";
}

pub(super) fn clear_backoff(pipeline: PipelineKey) -> DocumentWrite {
    Backoff::delete(pipeline, Expect::Any)
}

/// One revision of a pipeline, in the hands of the holder of its delivery lease.
#[derive(Clone)]
struct Sender {
    connector: Connector,
    entry: Arc<Entry>,
    parts: Arc<Runnable>,
    lease: Lease,
}

impl Sender {
    fn filter(&self) -> RecordFilter {
        RecordFilter::all().pipeline(self.entry.key)
    }

    fn now(&self) -> Now {
        self.connector.watch()
    }

    fn first_delay(&self) -> Duration {
        self.entry.spec.delivery.retry_delay.0.mul_f64(jitter())
    }

    /// Commits under the lease, and counts the outcomes.
    async fn commit(&self, mut commit: Commit) -> Result<DeliveryReport> {
        commit.fence = Some(self.lease);
        // The holder has changed its records itself since it read them, and nobody else can bring one back to a state.
        commit.moves.iter_mut().for_each(|group| group.unchanged_since = None);
        self.connector.store().commit(&commit).await?;
        let mut report = DeliveryReport::default();
        for group in commit.moves.iter().filter(|group| group.from != State::Delivered) {
            let (update, count) = (&group.update, group.records.len() as u64);
            let category = match (update.state, &update.category, &update.error) {
                (State::Delivered, ..) => "",
                (_, Patch::Set(category), Patch::Set(_)) => category.as_str(),
                _ => continue,
            };
            *match update.state {
                State::Delivered => &mut report.delivered,
                State::Dead => &mut report.dead,
                _ => &mut report.failed,
            } += count;
            let (slug, state) = (self.entry.spec.slug.clone(), update.state.as_str());
            metrics::counter!("connector_outcomes_total", "pipeline" => slug, "state" => state, "category" => category)
                .increment(count);
        }
        Ok(report)
    }
}

impl Connector {
    /// Sends all that is due in one pipeline, then returns. It needs no worker.
    ///
    /// Runs are spaced by the pipeline's `interval`, which a test clock skips. A paused pipeline sends nothing.
    pub async fn deliver_due(&self, slug: &str) -> Result<DeliveryReport> {
        let entry = self.entry(slug).await?;
        self.drain_outbox().await?;
        // What was released goes, even if the policy then failed.
        let reviewed = self.review_held(&entry, None).await;
        let report = self.deliver(entry, &CancellationToken::new(), false).await?;
        reviewed.map(|_| report)
    }

    /// One page of the calls that were made, newest first: of one pipeline, or of all that this handle sees.
    pub async fn calls(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<CallRecord>>> {
        let mut calls: Vec<Logged<CallRecord>> = self.log_page(slug, before, limit).await?;
        // A reply may echo records. It is shown with the record, where the view is audited.
        calls.iter_mut().for_each(|call| call.what.reply = None);
        Ok(calls)
    }

    /// Delivers until nothing is due, the pipeline backs off or changes, or `stop` is cancelled.
    ///
    /// With `linger`, the lease is kept until the last run's interval has passed, so that nobody starts a run sooner.
    pub(super) async fn deliver(
        &self,
        entry: Arc<Entry>,
        stop: &CancellationToken,
        linger: bool,
    ) -> Result<DeliveryReport> {
        if !entry.delivers() {
            return Ok(DeliveryReport::default());
        }
        let parts = self.runnable(&entry).await?;
        let (backoff, now) = (self.backoff(entry.key).await?, self.watch());
        // Waits are polled, and need not cost a lease each time.
        if backoff.holds_all(now) || (backoff.holds_retries(now) && self.has_only_retries(&entry, now).await?) {
            let resumes_at = backoff.until(now);
            return Ok(DeliveryReport { fault: backoff.fault, resumes_at, ..DeliveryReport::default() });
        }
        let Some(held) = self.hold(entry.key, LeaseKind::Delivery).await? else {
            return Ok(DeliveryReport { busy: true, ..DeliveryReport::default() });
        };
        // What happens to records here is no operator's act, whoever asked for it.
        let connector = Self { actor: None, ..self.clone() };
        let sender = Sender { connector, entry, parts, lease: held.lease };
        let report = Box::pin(shift::work(sender, &held, stop, linger)).await;
        held.release().await;
        report
    }

    async fn has_only_retries(&self, entry: &Entry, now: Now) -> Result<bool> {
        let counts = self.store().counts(&[entry.key]).await?;
        let is_queue_empty = counts.iter().all(|counts| counts.of(State::Waiting) + counts.of(State::Sending) == 0);
        Ok(is_queue_empty && !self.outage(entry.key).await?.is_some_and(|outage| needs_attention(&outage, now)))
    }

    async fn backoff(&self, pipeline: PipelineKey) -> Result<Backoff> {
        Ok(self.document(pipeline).await?.map(|found| found.value).unwrap_or_default())
    }

    async fn outage(&self, pipeline: PipelineKey) -> Result<Option<Outage>> {
        Ok(self.document(pipeline).await?.map(|found| found.value))
    }

    pub(super) async fn backoffs(&self) -> Result<HashMap<PipelineKey, Backoff>> {
        self.by_pipeline().await
    }

    /// The pipelines that have work though no record may be due.
    pub(super) async fn outages_to_attend(&self, now: Now) -> Result<Vec<PipelineKey>> {
        let outages = self.by_pipeline::<Outage>().await?.into_iter();
        Ok(outages.filter_map(|(pipeline, outage)| needs_attention(&outage, now).then_some(pipeline)).collect())
    }
}

fn needs_attention(outage: &Outage, now: Now) -> bool {
    outage.over || outage.wants_probe(now)
}
