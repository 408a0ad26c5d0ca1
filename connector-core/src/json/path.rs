use std::collections::HashSet;

use super::query::{self, Segment, Selector};
use super::select::{Search, place};
use super::{Case, Node};
use crate::{Error, Result};

/// A path in settings: JSONPath if it starts with `$`, and dotted otherwise.
#[derive(Debug, Clone)]
pub(crate) struct Path {
    text: String,
    pub(super) segments: Vec<Segment>,
    /// The same, if it has names and indexes only, and so at most one match.
    steps: Option<Vec<Step>>,
}

/// One step down. A dotted step such as `0` has both parts: an index on a list, and a key on an object.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) key: Option<String>,
    /// Negative counts from the end.
    pub(crate) index: Option<i64>,
}

/// One step of a path, less its choice among items.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Hop {
    Name(String),
    /// Into a repeat.
    Items,
    /// To any child.
    Values,
}

impl Hop {
    pub(crate) fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

impl Step {
    /// The place that it names in a list of this length.
    pub(crate) fn place(&self, length: usize) -> Option<usize> {
        place(self.index?, length)
    }

    fn to_segment(&self) -> Segment {
        let selectors = self.key.clone().map(Selector::Name).into_iter().chain(self.index.map(Selector::Index));
        Segment { descends: false, selectors: selectors.collect() }
    }
}

impl Segment {
    /// Its selector, if it has one and goes down one level.
    pub(super) fn only(&self) -> Option<&Selector> {
        self.selectors.first().filter(|_| self.selectors.len() == 1 && !self.descends)
    }

    pub(super) fn step(&self) -> Option<Step> {
        match self.only()? {
            Selector::Name(name) => Some(Step { key: Some(name.clone()), index: None }),
            Selector::Index(index) => Some(Step { key: None, index: Some(*index) }),
            _ => None,
        }
    }

    pub(super) fn is_filter(&self) -> bool {
        matches!(self.only(), Some(Selector::Filter(_)))
    }
}

impl Path {
    /// Parses the value of the setting `key`.
    pub(crate) fn parse(key: &str, text: &str) -> Result<Self> {
        if text.starts_with('$') {
            let segments = query::parse(text)
                .map_err(|hint| Error::setting(key, format!("`{text}` is not a JSONPath; {hint}")))?;
            Ok(Self { text: text.to_owned(), steps: segments.iter().map(Segment::step).collect(), segments })
        } else if text.is_empty() {
            Err(Error::setting(key, "the path is empty; write it like data.items or $.data.items"))
        } else {
            let steps = text.split('.').map(|key| Step { key: Some(key.into()), index: key.parse().ok() });
            Ok(Self::of_steps(text, steps.collect()))
        }
    }

    fn of_steps(text: &str, steps: Vec<Step>) -> Self {
        Self { text: text.to_owned(), segments: steps.iter().map(Step::to_segment).collect(), steps: Some(steps) }
    }

    /// The JSONPath that has these hops.
    pub(crate) fn spell(hops: &[Hop]) -> String {
        let spelt = hops.iter().map(|hop| match hop {
            Hop::Name(name) if is_plain_name(name) => format!(".{name}"),
            Hop::Name(name) => format!("['{}']", name.replace('\\', r"\\").replace('\'', r"\'")),
            Hop::Items => "[*]".to_owned(),
            Hop::Values => ".*".to_owned(),
        });
        ["$".to_owned()].into_iter().chain(spelt).collect()
    }

    /// The steps of a path that can match at most one value.
    pub(crate) fn steps(&self) -> Option<&[Step]> {
        self.steps.as_deref()
    }

    /// Its hops, up to any descent or union, and whether that is all of it.
    pub(crate) fn hops(&self) -> (Vec<Hop>, bool) {
        let hops = hops_of(&self.segments);
        let is_whole = hops.len() == self.segments.len();
        (hops, is_whole)
    }

    /// The hops of each value that the filters among its [`hops`](Self::hops) compare.
    pub(crate) fn compared(&self) -> Vec<Vec<Hop>> {
        let hops = self.hops().0;
        let mut all = Vec::new();
        for (nth, segment) in self.segments.iter().enumerate().take(hops.len()) {
            if let Some(Selector::Filter(test)) = segment.only() {
                all.extend(test.compared().into_iter().map(|inner| [&hops[..=nth], &hops_of(inner)].concat()));
            }
        }
        all
    }

    pub(crate) fn has_filter(&self) -> bool {
        self.segments.iter().flat_map(|segment| &segment.selectors).any(|it| matches!(it, Selector::Filter(_)))
    }

    /// The names and indexes that it starts with, and whether a filter follows them.
    #[cfg(feature = "http")]
    pub(crate) fn stem(&self) -> (Self, bool) {
        let steps = self.steps.clone().unwrap_or_else(|| self.segments.iter().map_while(Segment::step).collect());
        let filters = self.segments.get(steps.len()).is_some_and(Segment::is_filter);
        (Self::of_steps(&self.text, steps), filters)
    }

    #[cfg(feature = "http")]
    pub(crate) fn first<'n, 'a>(&self, root: &'n Node<'a>) -> Option<&'n Node<'a>> {
        self.first_in(Case::Exact, root)
    }

    pub(crate) fn first_in<'n, 'a>(&self, case: Case, root: &'n Node<'a>) -> Option<&'n Node<'a>> {
        let Some(steps) = self.steps() else { return self.all_in(case, root).into_iter().next() };
        steps.iter().try_fold(root, |node, step| match node {
            Node::List(items) => items.get(step.place(items.len())?),
            _ => node.member_in(case, step.key.as_deref()?),
        })
    }

    pub(crate) fn all<'n, 'a>(&self, root: &'n Node<'a>) -> Vec<&'n Node<'a>> {
        self.all_in(Case::Exact, root)
    }

    pub(crate) fn all_in<'n, 'a>(&self, case: Case, root: &'n Node<'a>) -> Vec<&'n Node<'a>> {
        Search { root, case, is_broad: false }.run(&self.segments, root)
    }

    /// Whether [`Self::remove_all`] would find anything for it.
    pub(crate) fn would_remove(&self, case: Case, root: &Node<'_>) -> bool {
        !Search { root, case, is_broad: true }.run(&self.segments, root).is_empty()
    }

    /// Removes every match below the root. All are found first, so one removal cannot shift another's index.
    ///
    /// A repeated key goes with all its values.
    pub(crate) fn remove_all(paths: &[Self], case: Case, root: &mut Node<'_>) {
        let search = Search { root, case, is_broad: true };
        // Matches are known by address, which nothing changes until their parent is reached.
        let matches = HashSet::from_iter(paths.iter().flat_map(|it| search.run(&it.segments, root)).map(Node::address));
        if !matches.is_empty() {
            root.prune(&matches);
        }
    }
}

pub(super) fn hops_of(segments: &[Segment]) -> Vec<Hop> {
    let hop = |segment: &Segment| match segment.only()? {
        Selector::Name(name) => Some(Hop::Name(name.clone())),
        Selector::Index(_) | Selector::Slice(..) | Selector::Repeats => Some(Hop::Items),
        Selector::Wildcard | Selector::Filter(_) => Some(Hop::Values),
    };
    segments.iter().map_while(hop).collect()
}

/// Whether it needs no quotes, in JSONPath or in JMESPath.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

impl Node<'_> {
    /// Tells this value from every other in its tree, until the tree changes.
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Removes the values below this one that have these addresses.
    pub(crate) fn prune(&mut self, matches: &HashSet<usize>) {
        match self {
            Node::List(items) => {
                let doomed: Vec<bool> = items.iter().map(|item| matches.contains(&item.address())).collect();
                items.iter_mut().for_each(|item| item.prune(matches));
                let mut doomed = doomed.into_iter();
                items.retain(|_| doomed.next() == Some(false));
            }
            Node::Object(members) => {
                let matched = members.iter().filter(|(_, value)| matches.contains(&value.address()));
                let doomed: HashSet<String> = matched.map(|(key, _)| key.to_string()).collect();
                members.iter_mut().for_each(|(_, value)| value.prune(matches));
                members.retain(|(key, _)| !doomed.contains(key.as_ref()));
            }
            _ => {}
        }
    }
}

prints!(Display, Path, |it, f| f.write_str(&it.text));
