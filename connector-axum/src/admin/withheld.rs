//! What a viewer does not get: whatever comes from inside a record, or may quote it.

use std::cmp::Reverse;

use connector_core::engine::{AccessRole, FetchRun, Logged, Status, Trace};
use connector_core::model::{Payload, Record, Tally};

use super::access::Caller;

pub(super) trait Revealing {
    fn withhold(&mut self);
}

impl Caller {
    pub(super) const SEES_CONTENT: AccessRole = AccessRole::Operator;

    /// As much of it as this caller may see.
    pub(super) fn visible<T: Revealing>(&self, mut value: T) -> T {
        if self.identity.role < Self::SEES_CONTENT {
            value.withhold();
        }
        value
    }
}

impl Revealing for Record {
    fn withhold(&mut self) {
        (self.external_id, self.version, self.error) = (None, None, None);
    }
}

impl Revealing for (String, Record) {
    fn withhold(&mut self) {
        self.1.withhold();
    }
}

impl Revealing for Trace {
    fn withhold(&mut self) {
        self.record.withhold();
        self.provenance.external_id = None;
        self.steps.iter_mut().for_each(|step| step.note = None);
    }
}

/// Some signatures have the body inside them.
impl Revealing for Payload {
    fn withhold(&mut self) {
        (self.origin.proof, self.receipt.unreadable) = (None, None);
    }
}

impl Revealing for Logged<FetchRun> {
    fn withhold(&mut self) {
        self.what.withdrawn.clear();
    }
}

impl Revealing for Status {
    fn withhold(&mut self) {
        self.last_fetch.iter_mut().for_each(|run| run.withdrawn.clear());
        self.drift.unmapped.clear();
    }
}

impl<T: Revealing> Revealing for Vec<T> {
    fn withhold(&mut self) {
        self.iter_mut().for_each(T::withhold);
    }
}

/// Without their errors, the groups of one state and category become one.
impl Revealing for Vec<Tally> {
    fn withhold(&mut self) {
        self.iter_mut().for_each(|tally| tally.error = None);
        self.sort_by_key(|tally| (tally.state, tally.category));
        self.dedup_by(|later, first| {
            let alike = (later.state, later.category) == (first.state, first.category);
            first.count += if alike { later.count } else { 0 };
            alike
        });
        self.sort_by_key(|tally| Reverse(tally.count));
    }
}
