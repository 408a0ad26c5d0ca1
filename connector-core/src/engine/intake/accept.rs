//! The one path by which every payload, pushed or fetched, reaches the store.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::oneshot;

use super::unread::LARGEST_COMMIT;
use super::{Incoming, IntakeService};
use crate::memory::Room;
use crate::model::{PipelineKey, Receipt};
use crate::store::Commit;
use crate::task::lock;
use crate::{Error, Result};

struct Queued {
    incoming: Incoming,
    answer: oneshot::Sender<Result<Receipt>>,
    /// It is here, since the payload stays in memory even if its sender gives up.
    room: Room,
}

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
        let mut weight = 0;
        let fits = |Queued { incoming, .. }: &&Queued| {
            let fits = weight == 0 || (weight < LARGEST_COMMIT && !incoming.is_large());
            weight += incoming.weight().max(1);
            fits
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

impl IntakeService {
    /// Stores a payload in one commit with the others that arrive while the commit before it is under way.
    pub(super) async fn accept(self: &Arc<Self>, incoming: Incoming, room: Room) -> Result<Receipt> {
        let (answer, finished) = oneshot::channel();
        let pipeline = incoming.intake.pipeline;
        let unreadable = incoming.unreadable.as_ref().map(Error::to_string);
        let queued = Queued { incoming, answer, room };
        let first = match lock(&self.queues.0).entry(pipeline) {
            Slot::Occupied(mut queue) => {
                queue.get_mut().push_back(queued);
                false
            }
            Slot::Vacant(free) => {
                free.insert([queued].into());
                true
            }
        };
        if first {
            // A task of its own, so that a caller who gives up does not strand the others.
            tokio::spawn(QueueGuard(self.clone(), Some(pipeline)).commit_queue());
        }
        let stopped = |_| Error::unavailable("the connector is stopping; send it again");
        Ok(Receipt { unreadable, ..finished.await.map_err(stopped)?? })
    }

    /// As [`Self::commit_and_count`], with the receipts as a sender gets them.
    pub(super) async fn commit_intakes(&self, commit: Commit, payloads: Vec<Incoming>) -> Result<Vec<Receipt>> {
        let receipts = self.commit_and_count(commit, payloads).await?.into_iter();
        Ok(receipts.map(|receipt| Receipt { outdated: 0, repeat: false, held_erased: false, ..receipt }).collect())
    }

    /// Makes a commit together with these payloads, counts them, and wakes delivery.
    pub(crate) async fn commit_and_count(&self, commit: Commit, payloads: Vec<Incoming>) -> Result<Vec<Receipt>> {
        let began = Instant::now();
        let spans = Vec::from_iter(payloads.iter().map(|payload| payload.span.clone()));
        let receipts = if payloads.iter().any(Incoming::is_large) {
            Box::pin(self.write_large(commit, payloads)).await?
        } else {
            let intakes = payloads.into_iter().map(|payload| payload.intake).collect();
            self.base.write(&Commit { intakes, ..commit }).await?
        };
        receipts.iter().zip(spans).for_each(|(receipt, span)| self.base.spans.keep(receipt, span));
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
            let apart = |Queued { incoming, answer, room }| (incoming, (answer, room));
            let (payloads, answers): (_, Vec<_>) = queued.into_iter().map(apart).unzip();
            let result = self.0.commit_intakes(Commit::default(), payloads).await;
            for (nth, (answer, _room)) in answers.into_iter().enumerate() {
                let missing = || Error::internal("the store gave no receipt");
                let receipt =
                    result.as_ref().map_err(Error::clone).and_then(|all| all.get(nth).cloned().ok_or_else(missing));
                answer.send(receipt).ok();
            }
        }
        self.1 = None;
    }
}
