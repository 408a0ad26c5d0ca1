//! Makes one call.

use std::time::{Duration, Instant};

use super::Sender;
use super::claim::{Member, PlannedCall};
use crate::Result;
use crate::deliverer::{Call, Outgoing, Reply};
use crate::model::{Failure, Timestamp};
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
        let outgoing = |Member { record, transformed, .. }: &Member| Outgoing {
            id: record.id,
            external_id: record.external_id.clone().filter(|_| !transformed.redacted),
            value: transformed.value.clone(),
        };
        let spec = &self.pipeline.spec;
        let records = planned.members.iter().map(outgoing).collect();
        let call = Call { id: planned.id, records, now, timeout: spec.delivery.timeout.0 };
        let started = Instant::now();
        let answer = self.in_time(self.parts.deliverer.deliver(&call)).await.flatten();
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
    let names_strangers = reply.rejected.iter().any(|(place, _)| *place >= size);
    if reply.others_wait && (names_strangers || reply.rejected.is_empty()) {
        return Err(Failure::reject("the receiver refused the call, and named no record that was in it"));
    } else if names_strangers {
        return Err(Failure::retry(
            "the receiver refused a record that was not in the call, so its outcome is unknown",
        ));
    }
    Ok(reply)
}

/// How things stood when a call began. Calls overlap, so its answer may be older news than another's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CallContext {
    pub(crate) failures: u64,
    pub(super) in_outage: bool,
}
