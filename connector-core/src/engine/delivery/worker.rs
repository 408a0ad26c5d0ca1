//! The push worker: a task for each pipeline that has work.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};

use super::DeliveryService;
use super::stop::Stop;
use crate::engine::base::{FailureLog, POLL_EVERY};
use crate::engine::catalog::PipelineRevision;
use crate::model::Timestamp;
use crate::task::lock;
use crate::{ErrorKind, Result};

/// A busy database hints all the time, so hints are taken no more often than this.
const HINTS_APART: Duration = Duration::from_millis(50);

impl DeliveryService {
    /// Keeps one task running for each pipeline that has work, so that a slow one delays no other.
    pub(crate) async fn push_until(self: Arc<Self>, stop: Stop) {
        let wakes = &self.base.wakes;
        let mut lanes = JoinSet::new();
        let mut running = HashMap::new();
        let mut polls = tokio::time::interval(POLL_EVERY);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut next_hint = Instant::now();
        let mut trouble = FailureLog::default();
        let mut seen = None;
        loop {
            let hinted = async {
                tokio::time::sleep_until(next_hint).await;
                self.base.store.changed().await;
                wakes.outbox.notify_one();
            };
            let poll = tokio::select! {
                () = stop.asked.cancelled() => break,
                _ = polls.tick() => true,
                () = wakes.poll.notified() => true,
                () = hinted => true,
                () = wakes.woken.notified() => false,
                Some(ended) = lanes.join_next_with_id() => {
                    let task = ended.map_or_else(|panicked| panicked.id(), |(task, ())| task);
                    running.retain(|_, lane| *lane != task);
                    false
                }
            };
            if poll {
                next_hint = Instant::now() + HINTS_APART;
                if let Some(polled) = stop.asked.run_until_cancelled(self.wake_due(&mut seen)).await {
                    trouble.note("look for due records", polled);
                }
            }
            let pipelines = self.catalog.known_snapshot();
            let idle: Vec<_> = lock(&wakes.pipelines).extract_if(|key| !running.contains_key(key)).collect();
            for pipeline in
                idle.into_iter().filter_map(|key| pipelines.by_key(key)).filter(|pipeline| pipeline.delivers())
            {
                running.insert(pipeline.key, lanes.spawn(self.clone().lane(pipeline.clone(), stop.clone())).id());
            }
        }
        while lanes.join_next().await.is_some() {}
    }

    /// `seen` is the catalog's revision and the clock's steps at the last look. After news of either, no due time is trusted.
    async fn wake_due(&self, seen: &mut Option<(u64, u64)>) -> Result<()> {
        let pipelines = self.catalog.snapshot().await?;
        let revision = pipelines.revision;
        let now = self.base.watch();
        let by = if *seen == Some((revision, now.steps)) { now.at } else { Timestamp::from_micros(i64::MAX) };
        let due = self.base.store.due(by).await?;
        let in_outage = self.outages_to_attend(now).await?;
        let held = self.withdrawals_to_reconsider(&pipelines).await?;
        lock(&self.base.wakes.pipelines).extend(due.into_iter().chain(in_outage).chain(held));
        *seen = Some((revision, now.steps));
        Ok(())
    }

    async fn lane(self: Arc<Self>, pipeline: Arc<PipelineRevision>, stop: Stop) {
        // Resting keeps a pipeline that cannot deliver from being tried again for every payload that it takes.
        let rest = match self.deliver(pipeline.clone(), &stop, true).await {
            Ok(report) if report.busy => POLL_EVERY,
            Ok(report) => report.resumes_at.map_or(Duration::ZERO, |at| at.since(self.base.now()).min(POLL_EVERY)),
            // The pipeline's status shows which kind or secret this process lacks.
            Err(error) if error.kind() == ErrorKind::Settings => POLL_EVERY,
            Err(error) => {
                tracing::warn!(pipeline = pipeline.spec.slug, %error, "delivery stopped, and will go on");
                POLL_EVERY
            }
        };
        if !rest.is_zero() {
            stop.asked.run_until_cancelled(tokio::time::sleep(rest)).await;
            self.base.wakes.wake(pipeline.key);
        }
    }
}
