use std::collections::HashSet;
use std::fmt;

use jsonpath_rust::parser::model::{JpQuery, Segment, Selector};
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;

use super::Node;
use crate::{Error, Result};

/// A path in settings: JSONPath if it starts with `$`, and dotted otherwise.
#[derive(Debug, Clone)]
pub(crate) struct Path {
    text: String,
    pub(super) form: Form,
}

#[derive(Debug, Clone)]
pub(super) enum Form {
    /// Names and indexes only, so at most one match. These are walked without the query engine.
    Steps(Vec<Step>),
    Query(JpQuery),
}

/// One step down. A dotted step such as `0` has both parts: an index on a list, and a key on an object.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) key: Option<String>,
    /// Negative counts from the end.
    pub(crate) index: Option<i64>,
}

impl Step {
    /// The place that it names in a list of this length.
    pub(crate) fn place(&self, length: usize) -> Option<usize> {
        let index = self.index?;
        let distance = usize::try_from(index.unsigned_abs()).ok()?;
        if index < 0 { length.checked_sub(distance) } else { (distance < length).then_some(distance) }
    }
}

impl Path {
    /// Parses the value of the setting `key`.
    pub(crate) fn parse(key: &str, text: &str) -> Result<Self> {
        let form = if text.starts_with('$') {
            let query = parse_json_path(text).map_err(|_| {
                let mend =
                    "write it like $.a.b or $.a[0], and put a key that holds - / @ or a space in brackets: $['a-b']";
                Error::setting(key, format!("`{text}` is not a JSONPath; {mend}"))
            })?;
            query.segments.iter().map(step).collect::<Option<_>>().map_or(Form::Query(query), Form::Steps)
        } else if text.is_empty() {
            return Err(Error::setting(key, "the path is empty; write it like data.items or $.data.items"));
        } else {
            Form::Steps(text.split('.').map(|key| Step { key: Some(key.into()), index: key.parse().ok() }).collect())
        };
        Ok(Self { text: text.to_owned(), form })
    }

    /// The steps of a path that can match at most one value.
    pub(crate) fn steps(&self) -> Option<&[Step]> {
        if let Form::Steps(steps) = &self.form { Some(steps) } else { None }
    }

    /// The names and indexes that it starts with, and whether a filter follows them.
    #[cfg(feature = "http")]
    pub(crate) fn stem(&self) -> (Self, bool) {
        let Form::Query(query) = &self.form else { return (self.clone(), false) };
        let steps: Vec<Step> = query.segments.iter().map_while(step).collect();
        let filters = matches!(query.segments.get(steps.len()), Some(Segment::Selector(Selector::Filter(_))));
        (Self { text: self.text.clone(), form: Form::Steps(steps) }, filters)
    }

    pub(crate) fn first<'n, 'a>(&self, root: &'n Node<'a>) -> Option<&'n Node<'a>> {
        let Some(steps) = self.steps() else { return self.all(root).into_iter().next() };
        steps.iter().try_fold(root, |node, step| match node {
            Node::List(items) => items.get(step.place(items.len())?),
            _ => node.member(step.key.as_deref()?),
        })
    }

    pub(crate) fn all<'n, 'a>(&self, root: &'n Node<'a>) -> Vec<&'n Node<'a>> {
        match &self.form {
            Form::Steps(_) => self.first(root).into_iter().collect(),
            Form::Query(query) => {
                js_path_process(query, root).unwrap_or_default().into_iter().map(|found| found.val()).collect()
            }
        }
    }

    /// Removes every match below the root. All are found first, so one removal cannot shift another's index.
    ///
    /// A repeated key goes with all its values.
    pub(crate) fn remove_all(paths: &[Self], root: &mut Node<'_>) {
        // Matches are known by address, which nothing changes until their parent is reached.
        let matches: HashSet<usize> = paths.iter().flat_map(|path| path.all(root)).map(Node::address).collect();
        if !matches.is_empty() {
            root.prune(&matches);
        }
    }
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
                let doomed: HashSet<String> = members
                    .iter()
                    .filter(|(_, value)| matches.contains(&value.address()))
                    .map(|(key, _)| key.to_string())
                    .collect();
                members.iter_mut().for_each(|(_, value)| value.prune(matches));
                members.retain(|(key, _)| !doomed.contains(key.as_ref()));
            }
            _ => {}
        }
    }
}

pub(super) fn step(segment: &Segment) -> Option<Step> {
    match segment {
        Segment::Selector(Selector::Name(name)) => Some(Step { key: Some(name.to_string()), index: None }),
        Segment::Selector(Selector::Index(index)) => Some(Step { key: None, index: Some(*index) }),
        _ => None,
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
