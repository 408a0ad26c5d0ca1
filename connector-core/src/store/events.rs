//! The log from which hosts follow what happens.
//!
//! It is kept for good, so an entry holds only numbers and ids of our own. What could be about a person is looked up
//! when it is read, where erasure and retention reach it.

use serde::{Deserialize, Serialize};

use super::LogEntry;
use crate::model::{Category, FaultSide, PipelineKey, RecordId, RunOutcome, State, Timestamp};

/// The name of the log of events. Its entries have no tenant and no subject, and are never trimmed or rewritten.
///
/// It is read by [`after`](super::LogQuery::after), or for its newest entry. Either way, no commit that is still under
/// way may later add an entry below one that was returned.
pub const EVENT_LOG: &str = "event";

const RECORDS_AN_ENTRY: usize = 1000;

/// The text of one entry.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredEvent {
    /// With ranges of record numbers, each as its first and its last.
    Records(NewStanding, Vec<(u64, u64)>),
    /// `subject` finds its reason in the log of faults.
    FaultRaised {
        side: FaultSide,
        category: Category,
        since: Timestamp,
        subject: String,
    },
    FaultCleared(FaultSide),
    RunEnded {
        run: String,
        outcome: RunOutcome,
    },
}

/// A state, the attempts spent, and whether the record is unproven.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct NewStanding(pub(crate) State, pub(crate) u32, pub(crate) bool);

impl StoredEvent {
    pub(crate) fn entry(&self, pipeline: PipelineKey, at: Timestamp) -> LogEntry {
        let body = serde_json::to_string(self).expect("it has only text for keys");
        LogEntry { log: EVENT_LOG.to_owned(), pipeline: Some(pipeline), at, body, ..LogEntry::default() }
    }
}

impl NewStanding {
    /// The entries that tell of it, for ascending records of one pipeline.
    pub(crate) fn entries(self, records: &[RecordId], at: Timestamp) -> impl Iterator<Item = LogEntry> {
        records.chunks(RECORDS_AN_ENTRY).map(move |some| {
            let ranges = some.chunk_by(|earlier, later| earlier.number() + 1 == later.number());
            let ranges = ranges.map(|range| (range[0].number(), range[range.len() - 1].number()));
            StoredEvent::Records(self, ranges.collect()).entry(some[0].pipeline(), at)
        })
    }
}

/// The entries that a store appends for those of a payload's records which start in this state, in ascending order.
pub fn arrival_events(state: State, records: &[RecordId], at: Timestamp) -> impl Iterator<Item = LogEntry> {
    NewStanding(state, 0, false).entries(records, at)
}
