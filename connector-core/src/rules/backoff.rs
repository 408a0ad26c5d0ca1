use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Now, Wait};
use crate::model::{Failure, FailureKind, Fault, RecordId, Timestamp};

/// A receiver's `Retry-After` cannot stop a pipeline for longer than this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
const UNKNOWN_OUTCOMES_BEFORE_BACKOFF: u32 = 3;
const STRIKES_BEFORE_TRIAL: u32 = 5;

/// The delay after this many earlier failures: it doubles, to at most 32 times the first.
pub(crate) fn doubled(first: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.min(5))
}

/// Whether a pipeline is staying away from its receiver, and why.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Backoff {
    strikes: u32,
    unknown_outcomes: u32,
    wait: Option<Wait>,
    /// Only records that had failed before began this wait. They may be at fault, so the others still go.
    retries_only: bool,
    /// The receiver asked for this wait.
    asked: bool,
    /// The last record that was sent on trial, past a call that keeps being turned away.
    pub(crate) last_trial: Option<RecordId>,
    pub(crate) fault: Option<Fault>,
}

impl Backoff {
    /// When the wait ends, if there is one.
    pub(crate) fn until(&self, now: Now) -> Option<Timestamp> {
        self.wait.filter(|wait| wait.left(now).is_some()).map(|wait| wait.until)
    }

    pub(crate) fn holds_retries(&self, now: Now) -> bool {
        self.until(now).is_some()
    }

    pub(crate) fn holds_all(&self, now: Now) -> bool {
        self.holds_retries(now) && !self.retries_only
    }

    pub(crate) fn is_asked_to_wait(&self, now: Now) -> bool {
        self.holds_retries(now) && self.asked
    }

    /// Whether calls are vanishing, so that each should risk only one record.
    pub(crate) fn is_cautious(&self) -> bool {
        self.strikes > 0 && self.unknown_outcomes > 0
    }

    /// Whether calls have been turned away for so long that their records may be the cause.
    pub(crate) fn wants_trial(&self) -> bool {
        self.strikes >= STRIKES_BEFORE_TRIAL && !self.asked
    }

    /// Takes in a failure that is not known to be a record's. `first_delay` is the pipeline's `retry_delay`, with jitter.
    pub(crate) fn strike(&mut self, failure: &Failure, of_retries: bool, first_delay: Duration, now: Now) {
        let asked = failure.retry_after.map(|asked| asked.min(LONGEST_RETRY_AFTER));
        if failure.kind == FailureKind::Retry {
            self.unknown_outcomes = self.unknown_outcomes.saturating_add(1);
            let may_be_a_blip = self.strikes == 0 && self.unknown_outcomes < UNKNOWN_OUTCOMES_BEFORE_BACKOFF;
            if may_be_a_blip && asked.is_none() && !failure.from_gateway {
                return;
            }
        }
        // Calls that fail within one wait count as one.
        let left = self.wait.and_then(|wait| wait.left(now)).unwrap_or_else(|| {
            (self.retries_only, self.asked) = (true, false);
            self.strikes = self.strikes.saturating_add(1);
            doubled(first_delay, self.strikes - 1)
        });
        self.wait = Some(Wait::new(now.at, left.max(asked.unwrap_or_default())));
        self.asked |= asked.is_some();
        self.retries_only &= of_retries && asked.is_none();
        let since = self.fault.as_ref().map_or(now.at, |fault| fault.since.min(now.at));
        self.fault = Some(Fault::new(failure.category(), &failure.reason, since));
    }

    /// Takes in a call that got through. One that was `overtaken` by a failure is older news than the wait that followed.
    pub(crate) fn succeed(&mut self, overtaken: bool, now: Now) {
        if overtaken && self.holds_all(now) {
            (self.strikes, self.unknown_outcomes) = (0, 0);
        } else {
            *self = Self::default();
        }
    }
}
