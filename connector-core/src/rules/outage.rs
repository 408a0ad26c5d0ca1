//! Telling a record's fault from the receiver's. The only sign is whether others get through.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Blame, Now, Wait, doubled};
use crate::model::{Record, RecordId};

/// Bad records that fail in a row look like an outage each time. After this many retrials they are taken for what they are.
const MOST_RETRIALS: u32 = 3;

/// The failures since a call last got through. It may turn out to be one bad record and no outage at all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outage {
    first: Option<RecordId>,
    /// More than that one record has failed.
    pub(crate) widespread: bool,
    /// Something failed that had not failed before, so it is not only known suspects again.
    evident: bool,
    /// Something has got through, and the unproven records are owed their retrial.
    pub(crate) over: bool,
    /// Another call failed while the one that got through was in flight.
    mixed: bool,
    /// Set while dead records wait for its end, which a probe may be able to see.
    next_probe: Option<Wait>,
    failed_probes: u32,
}

impl Outage {
    /// Takes in the records of a call that failed.
    pub(crate) fn add(&mut self, records: &[Record]) {
        self.over = false;
        for record in records {
            self.widespread |= *self.first.get_or_insert(record.id) != record.id;
            self.evident |= !record.has_failed();
        }
    }

    /// Takes in a record that was refused by name. That is seldom an outage, so it earns nobody their attempts back.
    pub(crate) fn add_named(&mut self, record: &Record) {
        self.over = false;
        self.evident |= !record.has_failed();
    }

    /// A call got through.
    pub(crate) fn end(&mut self, mixed: bool) {
        (self.over, self.mixed, self.failed_probes) = (true, mixed, 0);
    }

    /// What is left once the retrials are granted. A mixed success proves nothing against a record that fails next, and nor
    /// does a probe, which holds no record.
    pub(crate) fn aftermath(&self) -> Option<Self> {
        let by_probe = self.failed_probes > 0;
        (by_probe || self.mixed).then(|| Self { evident: by_probe, ..Self::default() })
    }

    pub(crate) fn start_probing(&mut self, now: Now) {
        self.next_probe.get_or_insert(Wait::new(now.at, Duration::ZERO));
    }

    pub(crate) fn wants_probe(&self, now: Now) -> bool {
        self.next_probe.is_some_and(|wait| wait.left(now).is_none())
    }

    /// Takes in whether a probe passed, if one could be made. One that has never failed cannot see this trouble.
    pub(crate) fn probed(&mut self, passed: Option<bool>, first_delay: Duration, now: Now) {
        self.next_probe = None;
        match passed {
            Some(true) => self.over = self.failed_probes > 0,
            Some(false) => {
                self.next_probe = Some(Wait::new(now.at, doubled(first_delay, self.failed_probes)));
                (self.widespread, self.evident) = (true, true);
                self.failed_probes = self.failed_probes.saturating_add(1);
            }
            None => {}
        }
    }
}

/// Whose fault the failure of a call with these records is. `again` if they had failed before, and another call got
/// through right before this one. `outage` already holds this failure.
pub(crate) fn blame(records: &[Record], again: bool, outage: &Outage) -> Blame {
    match records {
        [record] if again || (record.retrials >= MOST_RETRIALS && !outage.evident) => Blame::Record,
        _ if again => Blame::OneOfCall,
        _ => Blame::Unproven,
    }
}
