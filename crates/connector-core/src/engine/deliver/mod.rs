//! Delivery. The holder of a pipeline's lease prepares a batch, claims it, sends its calls and settles them.

mod claim;
mod prepare;
mod relatives;
mod send;
mod settle;
mod shift;

use std::collections::HashMap;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use settle::CallRecord;

use super::Connector;
use super::assemble::Runnable;
use super::catalog::Entry;
use super::documents::Kept;
use super::logs::Logged;
use crate::Result;
use crate::model::{Fault, PipelineKey, State, Timestamp};
use crate::rules::Backoff;
use crate::store::{Commit, DocumentWrite, Expect, Lease, LeaseKind};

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
    /// Commits under the lease, and counts the outcomes.
    async fn commit(&self, mut commit: Commit) -> Result<DeliveryReport> {
        commit.fence = Some(self.lease);
        self.connector.store().commit(&commit).await?;
        let mut report = DeliveryReport::default();
        for group in &commit.moves {
            let (update, count) = (&group.update, group.records.len() as u64);
            match update.state {
                State::Delivered => report.delivered += count,
                State::Failed => report.failed += count,
                State::Dead => report.dead += count,
                _ => continue,
            }
            let category =
                if let crate::store::Patch::Set(category) = update.category { category.as_str() } else { "" };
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
        if entry.stored.retired {
            return Ok(DeliveryReport::default());
        }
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
        let backoff = self.document::<Backoff>(entry.key).await?.map(|found| found.value).unwrap_or_default();
        if backoff.holds_at(self.now()) {
            return Ok(DeliveryReport { fault: backoff.fault, resumes_at: backoff.until, ..DeliveryReport::default() });
        }
        let Some(held) = self.hold(entry.key, LeaseKind::Delivery).await? else {
            return Ok(DeliveryReport { busy: true, ..DeliveryReport::default() });
        };
        // What happens to records here is no operator's act, whoever asked for it.
        let connector = Self { actor: None, ..self.clone() };
        let sender = Sender { connector, entry, parts, lease: held.lease };
        let report = shift::Shift::new(sender, backoff, stop, &held.lost).work(linger).await;
        held.release().await;
        report
    }

    pub(super) async fn backoffs(&self) -> Result<HashMap<PipelineKey, Backoff>> {
        let all = self.documents::<Backoff>("").await?.into_iter();
        Ok(all.filter_map(|found| Some((PipelineKey(found.key.parse().ok()?), found.value))).collect())
    }
}
