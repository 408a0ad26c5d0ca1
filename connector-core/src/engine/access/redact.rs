//! What a viewer does not get: whatever comes from inside a record, or may quote it.

use std::cmp::Reverse;

use crate::model::{Payload, Record, Tally};

pub(crate) trait Redact {
    fn redact(&mut self);
}

impl Redact for Record {
    fn redact(&mut self) {
        (self.external_id, self.version, self.error) = (None, None, None);
    }
}

impl<T: Redact> Redact for (String, T) {
    fn redact(&mut self) {
        self.1.redact();
    }
}

/// Some signatures have the body inside them.
impl Redact for Payload {
    fn redact(&mut self) {
        (self.origin.proof, self.receipt.unreadable) = (None, None);
    }
}

impl<T: Redact> Redact for Vec<T> {
    fn redact(&mut self) {
        self.iter_mut().for_each(T::redact);
    }
}

/// Without their errors, the groups of one state and category become one.
impl Redact for Vec<Tally> {
    fn redact(&mut self) {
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
