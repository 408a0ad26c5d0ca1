use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Failure, FailureKind, Fault, Timestamp};

/// A receiver's `Retry-After` cannot stop a pipeline for longer than this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
const UNKNOWN_OUTCOMES_BEFORE_BACKOFF: u32 = 3;

/// The delay after this many earlier failures: it doubles, to at most 32 times the first.
pub(crate) fn doubled(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.min(5))
}

/// Whether a pipeline is staying away from its receiver, and why.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Backoff {
    strikes: u32,
    unknown_outcomes: u32,
    pub(crate) until: Option<Timestamp>,
    pub(crate) fault: Option<Fault>,
}

impl Backoff {
    pub(crate) fn holds_at(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| now < until)
    }

    /// Takes in a failure that stopped a run. `first_delay` is the pipeline's `retry_delay`, with jitter.
    pub(crate) fn strike(&mut self, failure: &Failure, first_delay: Duration, now: Timestamp) {
        // Calls that were in flight together count as one.
        if self.holds_at(now) {
            return;
        }
        if failure.kind == FailureKind::Retry {
            self.unknown_outcomes = self.unknown_outcomes.saturating_add(1);
            if self.unknown_outcomes < UNKNOWN_OUTCOMES_BEFORE_BACKOFF && failure.retry_after.is_none() {
                return;
            }
        }
        let asked = failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        self.until = Some(now + doubled(first_delay, self.strikes).max(asked));
        self.strikes = self.strikes.saturating_add(1);
        let since = self.fault.as_ref().map_or(now, |fault| fault.since);
        self.fault = Some(Fault::new(failure.category(), &failure.reason, since));
    }
}
