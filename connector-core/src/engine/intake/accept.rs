//! The one path by which every payload, pushed or fetched, reaches the store.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::IntakeService;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Digest, Direction, Origin, PipelineKey, Receipt};
use crate::reader::{Reader, Reading, Start};
use crate::rules::IntakePolicy;
use crate::store::{Commit, Intake};
use crate::task::{compute, lock};
use crate::{Error, Result};

/// Payloads share a commit up to this size, so that none waits long behind the others.
const SHARED_COMMIT_BYTES: usize = 4 << 20;

type Queued = (Intake, oneshot::Sender<Result<Receipt>>);

/// For each pipeline that has a commit under way, the payloads that wait for the next one.
#[derive(Default)]
pub(super) struct Queues(Mutex<HashMap<PipelineKey, VecDeque<Queued>>>);

impl Queues {
    /// The next commit's payloads. When there are none, the pipeline's turn ends.
    fn take(&self, pipeline: PipelineKey) -> Option<Vec<Queued>> {
        let mut queues = lock(&self.0);
        let Some(queue) = queues.get_mut(&pipeline).filter(|queue| !queue.is_empty()) else {
            queues.remove(&pipeline);
            return None;
        };
        let mut bytes = 0;
        let fits = |(intake, _): &&Queued| {
            let room = bytes < SHARED_COMMIT_BYTES;
            bytes += intake.body.as_ref().map_or(0, Bytes::len);
            room
        };
        let count = queue.iter().take_while(fits).count();
        Some(queue.drain(..count).collect())
    }
}

/// Ends a pipeline's turn if its task is dropped half way, as when its runtime shuts down.
struct QueueGuard(Arc<IntakeService>, Option<PipelineKey>);

impl Drop for QueueGuard {
    fn drop(&mut self) {
        if let Some(pipeline) = self.1 {
            lock(&self.0.queues.0).remove(&pipeline);
        }
    }
}

/// A payload that has been read, and is not yet stored.
pub(super) struct Incoming {
    pub(crate) intake: Intake,
    /// Why the body as a whole could not be read. The intake then holds it as one reject.
    pub(crate) unreadable: Option<String>,
}

impl IntakeService {
    pub(crate) fn intake_policy(&self, pipeline: &PipelineRevision) -> IntakePolicy {
        let hold = pipeline.spec.direction == Direction::Export;
        IntakePolicy { hold, keys: self.catalog.keys.tombstone_keys(), ..IntakePolicy::default() }
    }

    /// A payload that arrives now, and holds nothing yet.
    pub(crate) fn blank_intake(&self, pipeline: &PipelineRevision, origin: Origin) -> Intake {
        let policy = self.intake_policy(pipeline);
        Intake { pipeline: pipeline.key, origin, received_at: self.base.now(), policy, ..Intake::default() }
    }

    /// Splits and identifies a body, outside any transaction.
    pub(super) async fn read_payload(
        &self,
        pipeline: &PipelineRevision,
        reader: &Arc<Reader>,
        body: Bytes,
        origin: Origin,
        start: Start,
    ) -> Result<Incoming> {
        self.base.require_within_limit(&body)?;
        let blank = self.blank_intake(pipeline, origin);
        let reader = reader.clone();
        compute(body.len(), move || {
            let Reading { arrivals, parents, unreadable } = reader.read(&body, &blank.origin, start);
            let intake = Intake { digest: Digest::of(&body), body: Some(body), arrivals, parents, ..blank };
            Incoming { intake, unreadable }
        })
        .await
    }

    /// Stores a payload in one commit with the others that arrive while the commit before it is under way.
    pub(super) async fn accept(self: &Arc<Self>, incoming: Incoming) -> Result<Receipt> {
        let (answer, finished) = oneshot::channel();
        let pipeline = incoming.intake.pipeline;
        let first = match lock(&self.queues.0).entry(pipeline) {
            Slot::Occupied(mut queue) => {
                queue.get_mut().push_back((incoming.intake, answer));
                false
            }
            Slot::Vacant(free) => {
                free.insert([(incoming.intake, answer)].into());
                true
            }
        };
        if first {
            // A task of its own, so that a caller who gives up does not strand the others.
            tokio::spawn(QueueGuard(self.clone(), Some(pipeline)).commit_queue());
        }
        let stopped = |_| Error::unavailable("the connector is stopping; send it again");
        Ok(Receipt { unreadable: incoming.unreadable, ..finished.await.map_err(stopped)?? })
    }

    /// Makes a commit that holds intakes, and returns their receipts as a sender gets them.
    pub(super) async fn commit_intakes(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let receipts = self.commit_and_count(commit).await?.into_iter();
        Ok(receipts.map(|receipt| Receipt { outdated: 0, repeat: false, held_erased: false, ..receipt }).collect())
    }

    /// Makes a commit that holds intakes, counts them, and wakes delivery.
    pub(crate) async fn commit_and_count(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let began = Instant::now();
        let receipts = self.base.store.commit(commit).await?;
        metrics::histogram!("connector_intake_commit_seconds").record(began.elapsed());
        let pipelines = self.catalog.known_snapshot();
        for alike in receipts.chunk_by(|left, right| left.payload_id.pipeline() == right.payload_id.pipeline()) {
            let Some(pipeline) = pipelines.by_key(alike[0].payload_id.pipeline()) else { continue };
            let sum = |count: fn(&Receipt) -> u64| alike.iter().filter(|it| !it.repeat).map(count).sum::<u64>();
            let sums = [
                ("new", sum(|it| it.records)),
                ("duplicate", sum(|it| it.duplicates)),
                ("reject", sum(|it| it.rejects)),
            ];
            for (result, count) in sums.into_iter().filter(|(_, count)| *count > 0) {
                let slug = pipeline.spec.slug.clone();
                metrics::counter!("connector_received_total", "pipeline" => slug, "result" => result).increment(count);
            }
            self.base.wakes.wake(pipeline.key);
        }
        Ok(receipts)
    }
}

impl QueueGuard {
    async fn commit_queue(mut self) {
        while let Some(queued) = self.1.and_then(|pipeline| self.0.queues.take(pipeline)) {
            let (intakes, answers): (Vec<_>, Vec<_>) = queued.into_iter().unzip();
            let result = self.0.commit_intakes(&Commit { intakes, ..Commit::default() }).await;
            for (nth, answer) in answers.into_iter().enumerate() {
                let missing = || Error::internal("the store gave no receipt");
                let receipt =
                    result.as_ref().map_err(Error::clone).and_then(|all| all.get(nth).cloned().ok_or_else(missing));
                answer.send(receipt).ok();
            }
        }
        self.1 = None;
    }
}
