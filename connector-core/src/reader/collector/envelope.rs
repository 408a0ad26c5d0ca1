//! `records_path`: from an envelope to its items.

use std::borrow::Cow;

use bytes::Bytes;

use super::not_json;
use crate::json::{Node, Path, Route, raw};
use crate::model::Stage;
use crate::reader::Collector;
use crate::{Error, Result};

const LIST_DEPTH: usize = 4;
const MOST_LISTS_NAMED: usize = 5;

#[derive(Clone)]
pub(crate) struct RecordsPath {
    key: &'static str,
    path: Path,
    route: Route,
    /// A JSONPath may select records themselves. A dotted path names a list.
    selects: bool,
}

impl RecordsPath {
    pub(crate) fn new(key: &'static str, text: &str) -> Result<Self> {
        let path = Path::parse(key, text)?;
        Ok(Self { key, route: Route::of(&path), path, selects: text.starts_with('$') })
    }

    /// Hands on the items. The inner error is why the envelope is a reject, beside any items that it gave.
    fn open(&self, owner: &Bytes, envelope: &str, items: &mut Collector<'_>) -> Result<Result<(), String>> {
        let mut reached = false;
        let mut fault = None;
        let walk = self.route.follow(envelope, &mut |found| {
            reached |= found.is_some();
            match found {
                Some(_) if !self.route.is_whole => Ok(()),
                Some(found) if self.holds_items(found) => self.emit(owner, found, items),
                _ => {
                    fault.get_or_insert_with(|| self.finds(found));
                    Ok(())
                }
            }
        });
        match walk {
            Ok(outcome) => outcome?,
            Err(error) => return Ok(Err(not_json(&error))),
        }
        match fault {
            // `*` passes over what lacks the rest of the path, as long as something has it.
            Some(fault) if !(reached && self.route.branches()) => Ok(Err(fault)),
            _ if self.route.is_whole => Ok(Ok(())),
            _ => self.query(envelope, items),
        }
    }

    fn holds_items(&self, found: &str) -> bool {
        found.starts_with('[') || self.route.branches() || self.selects && found.starts_with('{')
    }

    fn emit(&self, owner: &Bytes, found: &str, items: &mut Collector<'_>) -> Result<()> {
        if found.starts_with('[') {
            raw::children(found, |_, item| items.open_item(owner, item, Stage::Item)).map_err(Error::invalid)?
        } else {
            items.open_item(owner, found, Stage::Item)
        }
    }

    fn query(&self, envelope: &str, items: &mut Collector<'_>) -> Result<Result<(), String>> {
        if !Node::can_hold(envelope) {
            let cause = format!("`{}` can search at most {} values", self.key, Node::MOST_VALUES);
            return Ok(Err(format!("{cause}; use only names and `*` in it, or send smaller parts")));
        }
        let tree = match Node::parse(envelope) {
            Ok(tree) => tree,
            Err(error) => return Ok(Err(not_json(&error))),
        };
        let matches = self.path.all(&tree);
        // A filter that turns every item away has done its job. Any other search has missed.
        if matches.is_empty() && !self.route.ends_at_filter {
            return Ok(Err(self.finds(None)));
        }
        for found in matches {
            let owner = Bytes::from(String::from(found.to_json()));
            self.emit(&owner, str::from_utf8(&owner).map_err(Error::invalid)?, items)?;
        }
        Ok(Ok(()))
    }

    fn finds(&self, found: Option<&str>) -> String {
        let Self { key, path, .. } = self;
        let hint = match found {
            Some(object) if object.starts_with('{') => {
                format!("point it at the list, or write it as the JSONPath `$.{path}` if that object is the record")
            }
            _ => "point it at the list of records".to_owned(),
        };
        format!("`{key}` `{path}` finds {}, not a list; {hint}", found.map_or("nothing", raw::describe))
    }
}

/// Why an object that a source gave, with no `records_path` to open it, is not taken for one record.
pub(crate) fn unopened(object: &Node<'_>) -> String {
    let lists = lists_in(object, "$", LIST_DEPTH);
    let found = match lists.len() {
        0 => "no list of records, so it may be an error message".to_owned(),
        count => format!("records under `{}`", lists[..count.min(MOST_LISTS_NAMED)].join("`, `")),
    };
    format!(
        "the source gave an object with {found}; set `records_path` to the list, or to `$` if the object is one record. \
         For JSON Lines, set `format.kind`"
    )
}

/// The paths of the lists that could hold records. A key that may be somebody's id or name is not quoted.
fn lists_in(node: &Node<'_>, path: &str, depth: usize) -> Vec<String> {
    match node {
        Node::List(items) if items.iter().all(|item| matches!(item, Node::Object(_))) => vec![path.to_owned()],
        Node::Object(members) if depth > 0 => {
            let is_keyed = members.len() > 1 && members.iter().all(|(_, value)| matches!(value, Node::Object(_)));
            let below = |(key, value): &(Cow<'_, str>, Node<'_>)| {
                let is_name = !is_keyed && key.chars().all(|letter| letter.is_alphabetic() || letter == '_');
                lists_in(value, &format!("{path}.{}", if is_name { key } else { "*" }), depth - 1)
            };
            members.iter().flat_map(below).collect()
        }
        _ => Vec::new(),
    }
}

impl Collector<'_> {
    /// Takes a body that is one object. In a dropped file that holds lists, only an id shows that it is one record.
    pub(super) fn open_object(&mut self, owner: &Bytes, object: &str) -> Result<()> {
        let is_explained =
            self.records_path.is_some() || self.reader.each.is_some() || self.reader.identity.has_id_path();
        if self.is_dropped_file
            && !is_explained
            && Node::can_hold(object)
            && let Ok(tree) = Node::parse(object)
            && !lists_in(&tree, "$", LIST_DEPTH).is_empty()
        {
            return self.reject_item(owner.slice_ref(object.as_bytes()), Stage::Envelope, unopened(&tree));
        }
        self.open_envelope(owner, object)
    }

    /// `envelope` lies in `owner`. If there is a path to follow, it is valid JSON.
    pub(super) fn open_envelope(&mut self, owner: &Bytes, envelope: &str) -> Result<()> {
        let Some(path) = self.records_path else { return self.open_item(owner, envelope, Stage::Envelope) };
        path.open(owner, envelope, self)?
            .or_else(|reason| self.reject_item(owner.slice_ref(envelope.as_bytes()), Stage::Envelope, reason))
    }
}
