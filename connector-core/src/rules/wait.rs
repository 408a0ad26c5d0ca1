//! Waits on a wall clock that may step back. Nobody knows how much of a wait had passed by then, so a step ends it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Timestamp;

/// How far apart the clocks of two processes may be before one takes the other's times for a step.
const SKEW: Duration = Duration::from_secs(5);

/// The present moment, and what this process has seen its clock do.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Now {
    pub(crate) at: Timestamp,
    /// How often it has stepped back.
    pub(crate) steps: u64,
    /// Where it landed the last time.
    stepped_to: Option<Timestamp>,
}

impl Now {
    /// The reading that follows this one.
    pub(crate) fn then(self, at: Timestamp) -> Self {
        if at < self.at { Self { at, steps: self.steps + 1, stepped_to: Some(at) } } else { Self { at, ..self } }
    }

    /// Whether the clock has stepped back since it showed this moment.
    pub(crate) fn stepped_since(self, moment: Timestamp) -> bool {
        match self.stepped_to {
            Some(landing) => moment < landing || moment > self.at,
            None => moment > self.at + SKEW,
        }
    }

    /// Whether a wait of this length, begun at that moment, is over.
    pub(crate) fn is_past(self, began: Timestamp, length: Duration) -> bool {
        Wait::new(began, length).left(self).is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Wait {
    began: Timestamp,
    pub(crate) until: Timestamp,
}

impl Wait {
    pub(crate) fn new(began: Timestamp, length: Duration) -> Self {
        Self { began, until: began + length }
    }

    /// `None` once it is over.
    pub(crate) fn left(self, now: Now) -> Option<Duration> {
        Some(self.until.since(now.at)).filter(|left| !left.is_zero() && !now.stepped_since(self.began))
    }
}
