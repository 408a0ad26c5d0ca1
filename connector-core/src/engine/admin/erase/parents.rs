//! The erased records of one pipeline, as its followers know them.

use std::collections::HashSet;

use crate::model::{Record, RecordId, Roster};

#[derive(Clone, Default)]
pub(super) struct Parents {
    /// Those of the ids that are erased whole.
    pub(super) keys: HashSet<i64>,
    records: HashSet<RecordId>,
}

impl Parents {
    pub(super) fn of_id(id: &str) -> Self {
        Self { keys: [Roster::key_of(id)].into(), records: HashSet::new() }
    }

    pub(super) fn add(&mut self, record: &Record, is_id_erased: bool) {
        self.records.insert(record.id);
        self.keys.extend(record.external_id.as_deref().filter(|_| is_id_erased).map(Roster::key_of));
    }

    pub(super) fn list(&self, record: &Record) -> bool {
        record.traits.parent.is_some_and(|key| self.keys.contains(&key))
            || record.parent().is_some_and(|parent| self.records.contains(&parent))
    }
}
