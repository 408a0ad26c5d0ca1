//! Saving a form after somebody else has. A form carries what its author saw, so the two edits can be told apart.

use std::collections::{BTreeMap, BTreeSet};

use connector_core::engine::{AuditEntry, Logged};
use connector_core::model::Digest;

use crate::admin::fields::Fields;

#[derive(Clone, Default)]
pub(super) struct Conflict {
    /// Who has changed what.
    pub(super) acts: Vec<Logged<AuditEntry>>,
    pub(super) changed: Vec<Changed>,
    /// The labels of the author's new secrets and tables, which cannot be held against the saved ones.
    pub(super) replaced: Vec<String>,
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
    /// What is posted to choose theirs.
    pub(super) drops_yours: String,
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
        let versions = [&before, self.theirs, self.yours];
        for (name, names) in units(versions) {
            let [before, theirs, yours] = versions
                .map(|fields| Vec::from_iter(names.iter().map(|name| (*name, BTreeSet::from_iter(fields.all(name))))));
            if before == theirs || theirs == yours {
                continue;
            }
            let shown = [&before, &theirs, &yours].map(|unit| in_words(unit, &label));
            // A choice was between the versions that were shown, so it drops no text that was typed since.
            let drops_yours = format!("theirs {}", Digest::of(&shown[2]));
            let choice = self.typed.get(&format!("{name}~keep"));
            let is_chosen = !self.is_stale() && (choice == "yours" || choice == drops_yours);
            let is_disputed = before != yours && !is_chosen;
            let with = |fields, unit: &Unit<'_>| unit.iter().fold(fields, |all: Fields, it| all.with_all(it.0, &it.1));
            if is_disputed {
                seen = with(seen, &before);
            } else if !is_chosen || choice != "yours" {
                merged = with(merged, &theirs);
            }
            if !is_chosen {
                let [before, theirs, yours] = shown;
                let yours = is_disputed.then_some(yours);
                changed.push(Changed { name: name.to_owned(), label: label(name), before, theirs, yours, drops_yours });
            }
        }
        (merged.with("seen", seen.query()), changed)
    }
}

/// Fields that stand or fall together, each with its values.
type Unit<'a> = Vec<(&'a str, BTreeSet<String>)>;

/// Each field alone. But where somebody has chosen another kind, that choice together with the fields of its kinds.
fn units(versions: [&Fields; 3]) -> BTreeMap<&str, Vec<&str>> {
    let names = BTreeSet::from_iter(versions.iter().flat_map(|fields| fields.iter()).map(|(name, _)| name));
    let is_switched = |name: &&str| versions.iter().any(|fields| fields.get(name) != versions[0].get(name));
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        let choice = name.match_indices(':').map(|(end, _)| &name[..end]).find(is_switched);
        units.entry(choice.unwrap_or(name)).or_default().push(name);
    }
    units
}

fn in_words(unit: &Unit<'_>, label: impl Fn(&str) -> String) -> String {
    let filled = unit.iter().enumerate().filter(|(_, (_, texts))| !texts.is_empty());
    let lines = filled.map(|(nth, (name, texts))| {
        let text = Vec::from_iter(texts.iter().cloned()).join(", ");
        if nth == 0 { text } else { format!("{} = {text}", label(name)) }
    });
    Vec::from_iter(lines).join("\n")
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
        let keep_theirs = &*changed[1].drops_yours;
        assert_eq!(save(&shown.with("c~keep", keep_theirs).with("c", "both"), 2).1.len(), 1, "nor text typed since");
        for (choice, kept) in [("yours", "me"), (keep_theirs, "them")] {
            let (saved, changed) = save(&shown.with("c~keep", choice), 2);
            assert_eq!((saved.get("c"), changed.len()), (kept, 0));
        }
        assert_eq!(save(&shown.with("c~keep", "yours"), 3).1.len(), 1, "a choice does not cover a later change");
    }

    #[test]
    fn a_change_of_kind_is_one_dispute_with_the_fields_of_both_kinds() {
        let fields = |text: &str| Fields::parse(text.as_bytes());
        let theirs = fields("m=b&m:b.y=them");
        let save = |typed: &Fields| Versions { typed, yours: typed, theirs: &theirs, revision: 2 }.merge(str::to_owned);
        let (shown, changed) = save(&fields("m=a&m:a.x=me&revision=1").with("seen", "?m=a&m:a.x=1"));
        let [only] = &changed[..] else { panic!("{} disputes", changed.len()) };
        assert_eq!((&*only.theirs, only.yours.as_deref()), ("b\nm:b.y = them", Some("a\nm:a.x = me")));
        for (choice, kept) in [("yours", ["a", "me", ""]), (&only.drops_yours, ["b", "", "them"])] {
            let (saved, _) = save(&shown.with("m~keep", choice));
            assert_eq!(["m", "m:a.x", "m:b.y"].map(|name| saved.get(name)), kept);
        }
    }
}
