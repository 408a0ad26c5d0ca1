//! Delivering all that is due, and telling what is left.

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;

use super::Connector;
use crate::engine::access::AccessRole::Operator;
use crate::engine::catalog::PipelineRevision;
use crate::model::State;
use crate::{ErrorKind, Result};

const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(20);

/// The records that are not settled after a drain or a shutdown. They are all on disk.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Left {
    /// Those that will be sent with no help from an operator.
    pub backlog: u64,
    /// Those that wait for a decision, for a person to see to a withdrawal, or for a parent that has failed.
    pub held: u64,
    /// Those in the dead letter queue.
    pub dead: u64,
    /// Of all these, the ones whose call a shutdown cut short. The receiver may have them.
    pub cut_short: u64,
    /// The slugs of the pipelines that have any. Their [`status`](Connector::status) tells why.
    pub pipelines: Vec<String>,
}

impl Left {
    /// Whether every record is settled.
    pub fn is_empty(&self) -> bool {
        self.pipelines.is_empty()
    }
}

prints!(Display, Left, |it, f| match it.is_empty() {
    true => f.write_str("nothing is left"),
    false => write!(f, "{} to send, {} held and {} dead, in {}", it.backlog, it.held, it.dead, it.pipelines.join(", ")),
});

impl Connector {
    /// Returns when nothing is due in any pipeline that this handle sees. It is for jobs and tests.
    ///
    /// It accepts the outbox and delivers, and waits for what a worker in any process is sending. It reads no source,
    /// and waits out no retry delay or back-off. A pipeline that is paused, or that this process cannot build, is left.
    pub async fn drain(&self) -> Result<Left> {
        loop {
            let pipelines = self.catalog.visible(self.caller.require(Operator)?).await?;
            self.intake.drain_outbox().await?;
            let counts = self.base.store.counts(&Vec::from_iter(pipelines.iter().map(|it| it.key))).await?;
            let has_work = |it: &PipelineRevision, unsettled| match it.spec.follows() {
                Some(_) => !it.stored.retired,
                None => it.delivers() && unsettled > 0,
            };
            let catalog = self.catalog.known_snapshot();
            let with_work = pipelines.iter().zip(&counts).filter(|(it, counts)| has_work(it, counts.unsettled()));
            let mut with_work = Vec::from_iter(with_work.map(|(pipeline, _)| (catalog.depth_of(pipeline), pipeline)));
            with_work.sort_by_key(|(depth, _)| *depth);
            let mut drained = Vec::new();
            // Followers go after those that they follow.
            for alike in with_work.chunk_by(|one, other| one.0 == other.0) {
                drained.extend(join_all(alike.iter().map(|(_, pipeline)| self.drain_once(pipeline))).await);
            }
            // A deliverer may have pushed to another pipeline.
            if !drained.into_iter().collect::<Result<Vec<_>>>()?.contains(&true) {
                return self.left().await;
            }
        }
    }

    /// Whether it did anything, or there is more to do.
    async fn drain_once(&self, pipeline: &PipelineRevision) -> Result<bool> {
        let report = match self.deliver_due(&pipeline.spec.slug).await {
            Err(error) if error.kind() == ErrorKind::Settings => return Ok(false),
            report => report?,
        };
        if report.delivered + report.failed + report.dead > 0 {
            return Ok(true);
        }
        let is_held_up =
            !report.busy && (report.fault.is_some() || report.resumes_at.is_some() || report.awaits_parents);
        let goes_on = pipeline.delivers() && !is_held_up && self.delivery.is_at_work(pipeline.key).await?;
        if goes_on {
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
        Ok(goes_on)
    }

    pub(super) async fn left(&self) -> Result<Left> {
        let pipelines = self.catalog.visible(&self.caller).await?;
        let counts = self.base.store.counts(&Vec::from_iter(pipelines.iter().map(|it| it.key))).await?;
        let mut left = Left::default();
        for (pipeline, counts) in pipelines.iter().zip(counts).filter(|(_, counts)| counts.unsettled() > 0) {
            left.backlog += counts.backlog();
            left.held += counts.of(State::Held);
            left.dead += counts.of(State::Dead);
            left.pipelines.push(pipeline.spec.slug.clone());
        }
        Ok(left)
    }
}
