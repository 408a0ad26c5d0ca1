//! Makes one call.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use tracing::Instrument;

use super::Sender;
use super::claim::{Member, PlannedCall};
use crate::Result;
use crate::deliverer::{Call, CallIds, Outgoing, Reply};
use crate::model::{Failure, FailureKind, Timestamp};
use crate::task::contained_future;

/// Lets a deliverer that keeps the time-out itself say first whether the call had left.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct FinishedCall {
    pub(crate) call: PlannedCall,
    pub(crate) began: CallContext,
    pub(crate) answer: Result<Reply, Failure>,
    pub(crate) took: Duration,
}

impl Sender {
    pub(crate) async fn call(self, planned: PlannedCall, began: CallContext, now: Timestamp) -> FinishedCall {
        let outgoing = |member @ Member { record, transformed, .. }: &Member| Outgoing {
            id: record.id,
            external_id: record.external_id.clone().filter(|_| !transformed.redacted),
            value: transformed.value.clone(),
            withdrawal: record.traits.withdrawal.is_some(),
            trace_parent: record.traits.trace_parent.clone(),
            round: member.round(),
        };
        let spec = &self.pipeline.spec;
        let records = planned.members.iter().map(outgoing).collect();
        let mut call = Call { id: planned.id, records, now, timeout: spec.delivery.timeout.0, ..Call::default() };
        call.ids = CallIds::new(spec);
        let span = tracing::info_span!(
            parent: None,
            "deliver",
            pipeline = spec.slug,
            call = %call.id,
            records = call.records.len(),
            traceparent = call.traceparent(),
        );
        for push in self.base.spans.of(planned.records()) {
            span.follows_from(&push);
        }
        let started = Instant::now();
        let answer = self.in_time(self.parts.deliverer.deliver(&call)).instrument(span).await.flatten();
        let took = started.elapsed();
        metrics::histogram!("connector_call_seconds", "pipeline" => spec.slug.clone()).record(took);
        FinishedCall { call: planned, began, answer: answer.and_then(|reply| checked(reply, call.records.len())), took }
    }

    /// Turns the deliverer's panic, or its never answering, into a failure.
    pub(super) async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let timeout = self.pipeline.spec.delivery.timeout;
        match tokio::time::timeout(timeout.0 + GRACE, contained_future(work)).await {
            Ok(done) => done.ok_or_else(|| Failure::retry("the deliverer panicked")),
            Err(_) => {
                Err(Failure::retry(format!("no answer came within {timeout}; raise `delivery.timeout` if it is slow")))
            }
        }
    }
}

/// A reply that refuses something, but names no record of the call, cannot be trusted to have delivered any.
fn checked(reply: Reply, size: usize) -> Result<Reply, Failure> {
    let failures = reply.failures();
    let names_strangers = failures.keys().any(|place| *place >= size);
    if reply.others_wait && (names_strangers || failures.is_empty()) {
        return Err(Failure::reject("the receiver refused the call, and named no record that was in it"));
    } else if names_strangers {
        return Err(Failure::retry(
            "the receiver refused a record that was not in the call, so its outcome is unknown",
        ));
    }
    // With nothing taken, and all failing alike, it is the call that failed.
    let takes_none = reply.others_wait || failures.len() == size;
    let is_unknown = |failure: &Failure| failure.kind == FailureKind::Retry;
    let of_the_call = takes_none && (failures.values().all(Failure::turns_away) || failures.values().all(is_unknown));
    let longest_wait = failures.into_iter().max_by_key(|(place, failure)| (failure.retry_after, Reverse(*place)));
    longest_wait.filter(|_| of_the_call).map_or(Ok(reply), |(_, failure)| Err(failure))
}

/// How things stood when a call began. Calls overlap, so its answer may be older news than another's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CallContext {
    pub(crate) failures: u64,
    pub(super) in_outage: bool,
}
