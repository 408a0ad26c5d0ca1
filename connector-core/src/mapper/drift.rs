//! Where a mapping and its source have come apart.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::reads::End;
use super::{Need, Reads};
use crate::json::{Case, Hop, Node};
use crate::model::{Timestamp, Traits};

const MOST_LISTED: usize = 20;
const MOST_KNOWN: usize = 20_000;

/// What recent records show of a mapping. It holds no record back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Drift {
    /// The mapped paths that found nothing in any of them.
    pub unmatched: Vec<String>,
    /// The fields that are new in them, and that nothing maps.
    pub unmapped: Vec<String>,
    /// For stored records, when the first of them came, and how many they are.
    #[serde(skip)]
    pub(crate) sampled: Option<(Timestamp, u64)>,
}

impl Drift {
    /// A sentence for each of the two lists that is not empty.
    pub fn warnings(&self) -> Vec<String> {
        let lists = [
            (&self.unmatched, "the mapping found nothing in any recent record at"),
            (&self.unmapped, "the source has new fields that nothing maps:"),
        ];
        let filled = lists.into_iter().filter(|(paths, _)| !paths.is_empty());
        filled.map(|(paths, what)| format!("{what} `{}`", paths.join("`, `"))).collect()
    }
}

/// Gathers a [`Drift`], record by record.
pub(crate) struct Watch {
    reads: Reads,
    /// For each path, whether it has found anything. `None` until a record could show that.
    found: Vec<Option<bool>>,
    /// The unmapped fields that the source had from the start.
    known: HashSet<String>,
    unmapped: BTreeSet<String>,
}

/// What is left of a path, and whether it uses all below its end.
type Rest<'r> = (&'r [Hop], bool);

impl Watch {
    pub(crate) fn new(reads: Reads) -> Self {
        Self { found: vec![None; reads.paths.len()], reads, known: HashSet::new(), unmapped: BTreeSet::new() }
    }

    /// Takes a record whose fields are not new. These come first.
    pub(crate) fn know(&mut self, content: &[u8], traits: &Traits) {
        let fields = Node::of_content(content).map(|record| self.unmapped_in(&record, traits)).unwrap_or_default();
        self.known.extend(fields.into_iter().take(MOST_KNOWN.saturating_sub(self.known.len())));
    }

    /// Takes a recent record.
    pub(crate) fn see(&mut self, content: &[u8], traits: &Traits) {
        let Some(record) = Node::of_content(content) else { return };
        for field in self.unmapped_in(&record, traits) {
            if self.unmapped.len() < MOST_LISTED && !self.known.contains(&field) {
                self.unmapped.insert(field);
            }
        }
        // A row fails for a column that it lacks, unless the mapping allows for that.
        let case = Case::of(traits);
        let paths = self.reads.paths.iter().filter(|_| !traits.is_row());
        for (read, found) in paths.zip(&mut self.found).filter(|(_, found)| **found != Some(true)) {
            let mut here = None;
            read.follow(&record, 0, case, &mut |end| here = here.max(Some(matches!(end, End::Found))));
            let exactly = read.exact.as_ref().filter(|_| here.is_some()).map(|it| it.first_in(case, &record).is_some());
            let is_empty_repeat =
                read.hops.iter().filter_map(Hop::name).any(|name| traits.repeats.iter().any(|it| it == name));
            *found = (*found).max(exactly.or(here).filter(|is_found| *is_found || !is_empty_repeat));
        }
    }

    pub(crate) fn drift(&self) -> Drift {
        let missed = self.reads.paths.iter().zip(&self.found).filter(|(_, found)| **found == Some(false));
        let unmatched =
            BTreeSet::from_iter(missed.filter(|(read, _)| read.need != Need::Optional).map(|it| &it.0.text));
        let unmapped = self.unmapped.iter().cloned().collect();
        Drift { unmatched: unmatched.into_iter().cloned().collect(), unmapped, sampled: None }
    }

    fn unmapped_in(&self, record: &Node<'_>, traits: &Traits) -> Vec<String> {
        let rests = Vec::from_iter(self.reads.paths.iter().map(|read| (&read.hops[..], read.takes_all)));
        let mut fields = Vec::new();
        unmapped(record, &rests, Case::of(traits), &mut Vec::new(), &mut |hops| fields.push((self.reads.spell)(hops)));
        fields
    }
}

/// Calls `visit` with the path of each field at which no path goes on. It looks no deeper there.
fn unmapped(node: &Node<'_>, rests: &[Rest<'_>], case: Case, at: &mut Vec<Hop>, visit: &mut impl FnMut(&[Hop])) {
    if rests.iter().any(|(hops, takes_all)| hops.is_empty() && *takes_all) {
        return;
    }
    let after = |takes: &dyn Fn(&Hop) -> bool| -> Vec<Rest<'_>> {
        let firsts = rests.iter().filter_map(|(hops, takes_all)| Some((hops.split_first()?, *takes_all)));
        firsts.filter(|((first, _), _)| takes(first)).map(|((_, rest), takes_all)| (rest, takes_all)).collect()
    };
    let mut descend = |hop: Hop, child: &Node<'_>, rests: &[Rest<'_>]| {
        at.push(hop);
        if rests.is_empty() {
            visit(at)
        } else {
            unmapped(child, rests, case, at, visit)
        }
        at.pop();
    };
    let is_list = matches!(node, Node::List(_));
    let in_items = after(&|hop| *hop == Hop::Items || is_list && *hop == Hop::Values);
    if !in_items.is_empty() {
        return node.repeats().iter().for_each(|item| descend(Hop::Items, item, &in_items));
    }
    let is_keyed = !after(&|hop| *hop == Hop::Values).is_empty();
    for (key, value) in node.members() {
        let below = after(&|hop| hop.name().is_none_or(|name| case.matches(name, key)));
        // A key with a long number in it is somebody's id.
        let is_keyed = is_keyed || below.is_empty() && key.split(|it: char| !it.is_numeric()).any(|run| run.len() > 5);
        descend(if is_keyed { Hop::Values } else { Hop::Name(key.to_string()) }, value, &below);
    }
}
