use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{AsOf, Category, PipelineKey, State, Timestamp};

/// A pipeline's ledger: `received` always equals `duplicates` plus the sum of `states`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Whose ledger it is.
    pub pipeline: PipelineKey,
    /// Every item that was acknowledged, and every record that a replay made.
    pub received: u64,
    /// Items that we already had.
    pub duplicates: u64,
    /// The last number that a payload was given.
    pub payloads: u64,
    /// The sum of the receipts' `childless`.
    pub childless: u64,
    /// The same, since the last intake whose parents `matched`.
    pub unmatched: u64,
    /// Records in each state. A state may be absent when it has none.
    pub states: BTreeMap<State, u64>,
    /// How many moves have been made. Each stamps its records with this count.
    pub changes: u64,
    /// When an item last arrived that was neither a duplicate nor a replay.
    pub last_arrival: Option<Timestamp>,
    /// When the first record that is waiting, sending or failed was received.
    pub oldest_pending: Option<Timestamp>,
    /// It has [installments](crate::store::Installment) of a payload that is not whole. Once their lease has lapsed, a
    /// sweep undoes them.
    pub has_unfinished: bool,
}

impl Counts {
    /// The records in one state.
    pub fn of(&self, state: State) -> u64 {
        self.states.get(&state).copied().unwrap_or(0)
    }

    /// The records that will be sent with no help from an operator.
    pub fn backlog(&self) -> u64 {
        self.of(State::Waiting) + self.of(State::Sending) + self.of(State::Failed)
    }

    /// The moment that these counts are of.
    pub fn as_of(&self) -> AsOf {
        AsOf { records: self.received - self.duplicates, changes: self.changes }
    }

    /// The records that have yet to be delivered or discarded.
    pub(crate) fn unsettled(&self) -> u64 {
        State::UNSETTLED.iter().map(|state| self.of(*state)).sum()
    }
}

/// What one pipeline did in one hour.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Activity {
    /// The pipeline.
    #[serde(skip)]
    pub pipeline: PipelineKey,
    /// The start of the hour.
    pub hour: Timestamp,
    /// Records and rejects that were stored.
    pub received: u64,
    /// Records that became `delivered`.
    pub delivered: u64,
    /// Records that became `dead`, rejects included.
    pub dead: u64,
}

/// How many records share a state and a cause.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tally {
    /// Their state.
    pub state: State,
    /// Their category.
    pub category: Option<Category>,
    /// Their error.
    pub error: Option<String>,
    /// How many they are.
    pub count: u64,
}
