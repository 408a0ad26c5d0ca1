//! What a change to a pipeline changed, as the audit log tells it.

use super::Catalog;
use super::difference::{Difference, differences};
use super::revision::PipelineRevision;
use super::secrets::secret_changes;
use crate::Result;
use crate::engine::access::{AuditEntry, Caller};
use crate::engine::base::Logged;
use crate::model::{Json, Timestamp};
use crate::store::LogEntry;

/// The most letters of a value, and the most keys, that one entry spells out.
const LONGEST_VALUE: usize = 200;
const MOST_KEYS: usize = 50;
const MOST_REVISIONS: u64 = 20;

/// A secret shows only that it changed.
pub(super) fn changes(old: Option<&PipelineRevision>, new: &PipelineRevision) -> Vec<Difference> {
    let mut changes = differences(old.map(|old| &*old.spec), &*new.spec);
    let shown = |present: bool, text: &str| present.then(|| Json::from_valid(format!("\"({text})\"")));
    for (key, was_set, is_set) in secret_changes(old.map(|old| &old.stored.spec), &new.stored.spec) {
        changes.retain(|change| change.key.strip_suffix(".secret") != Some(&key));
        changes.push(Difference { key, before: shown(was_set, "a secret"), after: shown(is_set, "a new secret") });
    }
    if let Some(old) = old.filter(|old| old.stored.retired != new.stored.retired) {
        let [before, after] = [old, new].map(|it| Some(Json::from_valid(it.stored.retired.to_string())));
        changes.push(Difference { key: "retired".to_owned(), before, after });
    }
    changes.sort_by(|left, right| left.key.cmp(&right.key));
    changes
}

fn in_words(Difference { key, before, after }: &Difference) -> String {
    let [before, after] = [before, after].map(|value| match value.as_ref().map(Json::as_str) {
        Some(text) if text.len() > LONGEST_VALUE => format!("{}…", &text[..text.floor_char_boundary(LONGEST_VALUE)]),
        text => text.unwrap_or("nothing").to_owned(),
    });
    format!("{key}: {before} → {after}")
}

fn subject(revision: u64) -> String {
    format!("revision {revision}")
}

impl PipelineRevision {
    /// The entry for the act that made this revision out of `old`, with these [`changes`].
    pub(super) fn audit_change(
        &self,
        old: Option<&Self>,
        changes: &[Difference],
        caller: &Caller,
        now: Timestamp,
        action: &str,
    ) -> LogEntry {
        let version = old.map(|old| old.stored.mapping_version).filter(|old| *old != self.stored.mapping_version);
        let mut parts =
            Vec::from_iter(version.map(|old| format!("mapping version: {old} → {}", self.stored.mapping_version)));
        parts.extend(changes.iter().take(MOST_KEYS).map(in_words));
        parts.extend(changes.len().checked_sub(MOST_KEYS + 1).map(|more| format!("and {} more", more + 1)));
        self.log(caller.audit(now, action, parts.join("; ")), Some(subject(self.revision)))
    }
}

impl Catalog {
    /// The latest acts that have changed a pipeline after this revision, oldest first.
    pub(crate) async fn changes_since(
        &self,
        caller: &Caller,
        slug: &str,
        seen: u64,
    ) -> Result<Vec<Logged<AuditEntry>>> {
        let pipeline = self.find(caller, slug).await?;
        let mut acts = Vec::new();
        for before in seen.max(pipeline.revision.saturating_sub(MOST_REVISIONS))..pipeline.revision {
            acts.extend(self.log_about(pipeline.key, subject(before + 1)).await?);
        }
        Ok(acts)
    }
}
