//! Records out. The holder of a pipeline's lease prepares a batch, and then claims, makes and settles each of its calls.

mod claim;
mod crowd;
mod decision;
mod delivery_loop;
mod moves;
mod outcomes;
mod parents;
mod prepare;
mod probe;
mod redaction;
mod relatives;
mod release;
mod retrial;
mod review;
mod send;
mod settle;
mod stop;
mod withdrawals;
mod worker;

use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub(crate) use decision::forget_decision;
pub use decision::{Decision, ReleasePolicy};
pub(crate) use moves::Moves;
pub use moves::Step;
use moves::jitter;
pub use redaction::{Redaction, ReleasePreview};
pub(crate) use release::Release;
pub(crate) use review::Reviewed;
pub use settle::CallRecord;
pub(crate) use stop::Stop;

use super::access::Caller;
use super::base::Base;
use super::catalog::{Catalog, PipelineRevision, Runnable};
use crate::Result;
use crate::model::{Fault, PipelineKey, RecordFilter, State, Timestamp};
use crate::rules::{Backoff, Now, Outage};
use crate::store::{Commit, Lease, LeaseKind, Patch, RecordQuery};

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
    /// Its next records wait for their parents, which are in the queue of the pipeline that it follows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_parents: bool,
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

/// One revision of a pipeline, in the hands of the holder of its delivery lease.
#[derive(Clone)]
struct Sender {
    base: Arc<Base>,
    delivery: Arc<DeliveryService>,
    pipeline: Arc<PipelineRevision>,
    parts: Arc<Runnable>,
    lease: Lease,
}

impl Sender {
    fn filter(&self) -> RecordFilter {
        RecordFilter::all().pipeline(self.pipeline.key)
    }

    fn now(&self) -> Now {
        self.base.watch()
    }

    /// What happens to records here is no operator's act, whoever asked for it.
    fn moves(&self) -> Moves<'_> {
        Moves::new(&self.base, &Caller::PROGRAM, &self.pipeline)
    }

    fn first_delay(&self) -> Duration {
        self.pipeline.spec.delivery.retry_delay.0.mul_f64(jitter())
    }

    /// Commits under the lease, and counts the outcomes.
    async fn commit(&self, mut commit: Commit) -> Result<DeliveryReport> {
        commit.fence = Some(self.lease);
        // The holder has changed its records itself since it read them, and nobody else can bring one back to a state.
        commit.moves.iter_mut().for_each(|group| group.unchanged_since = None);
        self.base.write(&commit).await?;
        let mut report = DeliveryReport::default();
        for group in commit.moves.iter().filter(|group| group.from != State::Delivered) {
            let update = &group.update;
            let count = group.records.len() as u64;
            let category = match (update.state, &update.category, &update.error) {
                (State::Delivered, ..) => "",
                (State::Held, ..) => continue,
                (_, Patch::Set(category), Patch::Set(_)) => category.as_str(),
                _ => continue,
            };
            *match update.state {
                State::Delivered => &mut report.delivered,
                State::Dead => &mut report.dead,
                _ => &mut report.failed,
            } += count;
            let slug = self.pipeline.spec.slug.clone();
            let state = update.state.as_str();
            metrics::counter!("connector_outcomes_total", "pipeline" => slug, "state" => state, "category" => category)
                .increment(count);
        }
        Ok(report)
    }
}

pub(crate) struct DeliveryService {
    base: Arc<Base>,
    catalog: Arc<Catalog>,
    release_policy: Option<Arc<dyn ReleasePolicy>>,
}

impl DeliveryService {
    pub(super) fn new(base: Arc<Base>, catalog: Arc<Catalog>, release_policy: Option<Arc<dyn ReleasePolicy>>) -> Self {
        Self { base, catalog, release_policy }
    }

    pub(super) fn has_release_policy(&self) -> bool {
        self.release_policy.is_some()
    }

    /// Delivers until nothing is due, the pipeline backs off or changes, or it is told to stop.
    ///
    /// With `linger`, the lease is kept until the last run's interval has passed, so that nobody starts a run sooner.
    pub(super) async fn deliver(
        self: &Arc<Self>,
        pipeline: Arc<PipelineRevision>,
        stop: &Stop,
        linger: bool,
    ) -> Result<DeliveryReport> {
        if !pipeline.delivers() {
            return Ok(DeliveryReport::default());
        }
        let parts = self.catalog.runnable(&pipeline).await?;
        let backoff = self.backoff(pipeline.key).await?;
        let now = self.base.watch();
        // Waits are polled, and need not cost a lease each time.
        if backoff.holds_all(now) || (backoff.holds_retries(now) && self.has_only_retries(&pipeline, now).await?) {
            let resumes_at = backoff.until(now);
            return Ok(DeliveryReport { fault: backoff.fault, resumes_at, ..DeliveryReport::default() });
        }
        let Some(guard) = self.base.hold(pipeline.key, LeaseKind::Delivery).await? else {
            return Ok(DeliveryReport { busy: true, ..DeliveryReport::default() });
        };
        let sender = Sender { base: self.base.clone(), delivery: self.clone(), pipeline, parts, lease: guard.lease };
        let report = Box::pin(delivery_loop::work(sender, &guard, stop, linger)).await;
        guard.release().await;
        report
    }

    /// Whether a record is due or in a call, for whichever process may deliver it.
    pub(super) async fn is_at_work(&self, pipeline: PipelineKey) -> Result<bool> {
        let sending = RecordQuery::new(RecordFilter::all().pipeline(pipeline).state(State::Sending), 1);
        Ok(self.has_due(pipeline).await? || !self.base.store.records(&sending).await?.is_empty())
    }

    async fn has_only_retries(&self, pipeline: &PipelineRevision, now: Now) -> Result<bool> {
        let counts = self.base.store.counts(&[pipeline.key]).await?;
        let is_queue_empty = counts.iter().all(|counts| counts.of(State::Waiting) + counts.of(State::Sending) == 0);
        Ok(is_queue_empty && !self.base.value(pipeline.key).await?.is_some_and(|outage| needs_attention(&outage, now)))
    }

    async fn backoff(&self, pipeline: PipelineKey) -> Result<Backoff> {
        Ok(self.base.value(pipeline).await?.unwrap_or_default())
    }

    /// The pipelines that have work though no record may be due.
    pub(super) async fn outages_to_attend(&self, now: Now) -> Result<Vec<PipelineKey>> {
        let outages = self.base.by_pipeline::<Outage>().await?.into_iter();
        Ok(outages.filter_map(|(pipeline, outage)| needs_attention(&outage, now).then_some(pipeline)).collect())
    }
}

fn needs_attention(outage: &Outage, now: Now) -> bool {
    outage.over || outage.wants_probe(now)
}
