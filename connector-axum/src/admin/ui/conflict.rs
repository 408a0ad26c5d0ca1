//! Saving a form after somebody else has. A form carries what its author saw, so the two edits can be told apart.

use std::collections::BTreeSet;

use connector_core::engine::{AuditEntry, Logged};

use crate::admin::fields::Fields;

#[derive(Clone, Default)]
pub(super) struct Conflict {
    /// Who has changed what.
    pub(super) acts: Vec<Logged<AuditEntry>>,
    pub(super) changed: Vec<Changed>,
}

impl Conflict {
    pub(super) fn has_disputes(&self) -> bool {
        self.changed.iter().any(|changed| changed.yours.is_some())
    }
}

/// A field that somebody else has changed.
#[derive(Clone)]
pub(super) struct Changed {
    pub(super) name: String,
    pub(super) label: String,
    pub(super) before: String,
    pub(super) theirs: String,
    /// Set if the author has changed it too, and otherwise. They must then choose.
    pub(super) yours: Option<String>,
}

/// The same form, three times.
pub(super) struct Versions<'a> {
    /// All that was submitted.
    pub(super) typed: &'a Fields,
    /// Those of its fields that count.
    pub(super) yours: &'a Fields,
    /// As it is saved now, and the revision of that.
    pub(super) theirs: &'a Fields,
    pub(super) revision: u64,
}

impl Versions<'_> {
    pub(super) fn is_stale(&self) -> bool {
        self.typed.get("revision") != self.revision.to_string()
    }

    /// The form with both edits, as of the present revision, and what its author has yet to see or to choose.
    ///
    /// A field that awaits a choice keeps its old value under `seen`, so saving again asks again.
    pub(super) fn merge(&self, label: impl Fn(&str) -> String) -> (Fields, Vec<Changed>) {
        let before = Fields::parse(self.typed.get("seen").trim_start_matches('?').as_bytes());
        let (mut merged, mut seen) = (self.typed.with("revision", self.revision), self.theirs.clone());
        let mut changed = Vec::new();
        for name in BTreeSet::from_iter(before.iter().chain(self.theirs.iter()).map(|(name, _)| name)) {
            let [before, theirs, yours] =
                [&before, self.theirs, self.yours].map(|it| BTreeSet::from_iter(it.all(name)));
            if before == theirs || theirs == yours {
                continue;
            }
            // A choice was between the versions of the revision that was shown.
            let choice = if self.is_stale() { "" } else { self.typed.get(&format!("{name}~keep")) };
            let is_disputed = before != yours && choice.is_empty();
            if is_disputed {
                seen = seen.with_all(name, &before);
            } else if choice != "yours" {
                merged = merged.with_all(name, &theirs);
            }
            if choice.is_empty() {
                let [before, theirs, yours] = [before, theirs, yours].map(|texts| Vec::from_iter(texts).join(", "));
                let yours = is_disputed.then_some(yours);
                changed.push(Changed { name: name.to_owned(), label: label(name), before, theirs, yours });
            }
        }
        (merged.with("seen", seen.query()), changed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_edits_are_kept_and_a_field_that_both_changed_waits_for_a_choice() {
        let fields = |text: &str| Fields::parse(text.as_bytes());
        let theirs = fields("a=1&b=them&c=them");
        let save =
            |typed: &Fields, revision| Versions { typed, yours: typed, theirs: &theirs, revision }.merge(str::to_owned);
        let disputed =
            |changed: &[Changed]| Vec::from_iter(changed.iter().map(|it| (it.name.clone(), it.yours.is_some())));

        let (shown, changed) = save(&fields("a=me&b=1&c=me&revision=1").with("seen", "?a=1&b=1&c=1"), 2);
        assert_eq!(["a", "b", "c"].map(|name| shown.get(name)), ["me", "them", "me"]);
        assert_eq!(disputed(&changed), [("b".into(), false), ("c".into(), true)]);
        assert_eq!(disputed(&save(&shown, 2).1), [("c".into(), true)]);
        for (choice, kept) in [("yours", "me"), ("theirs", "them")] {
            let (saved, changed) = save(&shown.with("c~keep", choice), 2);
            assert_eq!((saved.get("c"), changed.len()), (kept, 0));
        }
        assert_eq!(save(&shown.with("c~keep", "yours"), 3).1.len(), 1, "a choice does not cover a later change");
    }
}
