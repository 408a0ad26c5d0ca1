//! Makes the calls of one run, halving those that are refused.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use super::Sender;
use super::claim::{Member, Planned};
use crate::deliverer::{Call, Outgoing, Reply};
use crate::engine::guard::contained_future;
use crate::model::{CallId, Failure, FailureKind};

/// Lets a deliverer that keeps the time-out itself say first whether the call had left.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Answered {
    pub(super) call: Planned,
    pub(super) answer: Result<Reply, Failure>,
    pub(super) took: Duration,
}

#[derive(Default)]
pub(super) struct Answers {
    pub(super) answered: Vec<Answered>,
    /// The calls that were refused and cut in two: their ids and sizes, the refusal, and how long it took.
    pub(super) halved: Vec<(CallId, usize, Failure, Duration)>,
    pub(super) never_begun: Vec<Planned>,
}

impl Answers {
    pub(super) fn all_taken(&self) -> bool {
        let taken = |call: &Answered| call.answer.as_ref().is_ok_and(|reply| reply.rejected.is_empty());
        self.never_begun.is_empty() && self.answered.iter().all(taken)
    }
}

impl Sender {
    /// Makes up to `width` calls at a time. A failure that is not about content ends the run.
    pub(super) async fn send(&self, calls: Vec<Planned>, width: usize, halt: &CancellationToken) -> Answers {
        let (mut queue, mut flying) = (VecDeque::from(calls), FuturesUnordered::new());
        let (mut answers, mut ended) = (Answers::default(), false);
        loop {
            while !ended
                && !halt.is_cancelled()
                && flying.len() < width
                && let Some(call) = queue.pop_front()
            {
                flying.push(self.call(call));
            }
            match flying.next().await {
                None => return Answers { never_begun: queue.into(), ..answers },
                Some(Answered { call, answer: Err(refusal), took })
                    if refusal.kind == FailureKind::Reject && call.members.len() > 1 =>
                {
                    answers.halved.push((call.id, call.members.len(), refusal, took));
                    let (halves, on_disk) = self.halve(call).await;
                    halves.into_iter().rev().for_each(|half| queue.push_front(half));
                    ended |= !on_disk;
                }
                Some(answered) => {
                    ended |= answered.answer.as_ref().is_err_and(|failure| failure.kind != FailureKind::Reject);
                    answers.answered.push(answered);
                }
            }
        }
    }

    async fn halve(&self, Planned { mut members, .. }: Planned) -> ([Planned; 2], bool) {
        let second = members.split_off(members.len().div_ceil(2));
        let halves = [self.plan(members), self.plan(second)];
        let mut moves = self.connector.moves(&self.entry);
        self.enter(&halves, &mut moves);
        (halves, self.commit(moves.into_commit()).await.is_ok())
    }

    async fn call(&self, planned: Planned) -> Answered {
        let outgoing = |Member { record, shaped }: &Member| Outgoing {
            id: record.id,
            external_id: record.external_id.clone().filter(|_| !shaped.redacted),
            value: shaped.value.clone(),
        };
        let (spec, records) = (&self.entry.spec, planned.members.iter().map(outgoing).collect());
        let timeout = spec.delivery.timeout;
        let call = Call { id: planned.id, records, now: self.connector.now(), timeout: timeout.0 };
        let began = Instant::now();
        let answer = match tokio::time::timeout(
            timeout.0 + GRACE,
            contained_future(self.parts.deliverer.deliver(&call)),
        )
        .await
        {
            Ok(Some(answer)) => answer.and_then(|reply| checked(reply, call.records.len())),
            Ok(None) => Err(Failure::retry("the deliverer panicked")),
            Err(_) => {
                Err(Failure::retry(format!("no answer came within {timeout}; raise `delivery.timeout` if it is slow")))
            }
        };
        let took = began.elapsed();
        metrics::histogram!("connector_call_seconds", "pipeline" => spec.slug.clone()).record(took);
        Answered { call: planned, answer, took }
    }
}

/// A reply that refuses something, but names no record of the call, cannot be trusted to have delivered any.
fn checked(reply: Reply, size: usize) -> Result<Reply, Failure> {
    let names_strangers = reply.rejected.iter().any(|(place, _)| *place >= size);
    if names_strangers || (reply.others_wait && reply.rejected.is_empty()) {
        return Err(Failure::reject("the receiver refused the call, and named no record that was in it"));
    }
    Ok(reply)
}
