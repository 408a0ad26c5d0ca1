//! Who changed or viewed what.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::base::Loggable;
use crate::model::RecordId;

/// One act in the audit log. It holds no secret and no record content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditEntry {
    /// The name given to `Connector::acting_as`, or `program`.
    pub actor: String,
    /// What was done, such as `edit` or `replay`.
    pub action: String,
    /// To what: the old and new values of settings, or the records and the reason.
    pub detail: String,
    /// For an act on records, the first and the last of each run of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<(RecordId, RecordId)>,
}

impl AuditEntry {
    /// The action of an erasure, whose detail is the alias.
    pub(crate) const ERASE: &str = "erase";

    pub(super) fn new(actor: &str, action: &str, detail: String) -> Self {
        Self { actor: actor.to_owned(), action: action.to_owned(), detail, records: Vec::new() }
    }

    /// An act on these records, which come in order.
    pub(crate) fn on_records(actor: &str, action: &str, ids: &[RecordId], why: Option<&str>) -> Self {
        let runs = ids.chunk_by(|left, right| left.number() + 1 == right.number());
        let records = runs.map(|run| (run[0], run[run.len() - 1])).collect();
        Self { records, ..Self::new(actor, action, String::new()) }.because(why)
    }

    /// Whether it is an act on one of these records.
    pub(crate) fn is_on(&self, ids: &BTreeSet<RecordId>) -> bool {
        self.records.iter().any(|(first, last)| ids.range(first..=last).next().is_some())
    }

    /// The same act on records, with this as its reason.
    pub(crate) fn because(self, why: Option<&str>) -> Self {
        let count: u64 = self.records.iter().map(|(first, last)| last.number() - first.number() + 1).sum();
        let run = |(first, last): &(RecordId, RecordId)| {
            if first == last { first.to_string() } else { format!("{first} to {last}") }
        };
        let runs = Vec::from_iter(self.records.iter().map(run)).join(", ");
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        Self { detail: format!("{count} record{} ({runs}){why}", if count == 1 { "" } else { "s" }), ..self }
    }
}

impl Loggable for AuditEntry {
    const LOG: &str = "audit";
}
