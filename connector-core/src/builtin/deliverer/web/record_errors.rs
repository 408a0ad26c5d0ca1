//! Finding, in a reply, the records that the receiver refused.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Deserialize;

use super::parts::{full_lists, in_order};
use crate::deliverer::Call;
use crate::json::{Node, Path};
use crate::net::signs::{is_nothing, members};
use crate::{Error, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RecordErrorSettings {
    /// Where the reply lists the records that were refused.
    path: String,
    /// Where each entry of that list says which record it is about.
    record: String,
    /// The number of a call's first record in those entries: 0 or 1.
    counts_from: u8,
    /// If entries name a record by one of its values instead of its number: where that value is in the record sent.
    matches: Option<String>,
    /// Where each entry gives the reason.
    reason: String,
}

impl Default for RecordErrorSettings {
    fn default() -> Self {
        let [path, record, reason] = ["record_errors", "index", "message"].map(str::to_owned);
        Self { path, record, counts_from: 0, matches: None, reason }
    }
}

pub(crate) struct RecordErrors {
    /// The pipeline has these settings, and does not merely get the defaults.
    is_set: bool,
    path: Path,
    record: Path,
    counts_from: usize,
    matches: Option<Path>,
    reason: Path,
}

impl RecordErrors {
    pub(crate) fn new(settings: Option<RecordErrorSettings>) -> Result<Self> {
        let is_set = settings.is_some();
        let settings = settings.unwrap_or_default();
        if settings.counts_from > 1 {
            return Err(Error::setting("record_errors.counts_from", "this must be 0 or 1"));
        }
        Ok(Self {
            is_set,
            path: Path::parse("record_errors.path", &settings.path)?,
            record: Path::parse("record_errors.record", &settings.record)?,
            counts_from: settings.counts_from.into(),
            matches: settings.matches.map(|path| Path::parse("record_errors.matches", &path)).transpose()?,
            reason: Path::parse("record_errors.reason", &settings.reason)?,
        })
    }

    /// Whether finding no entry in this reply means that no record was refused.
    pub(super) fn speaks_for(&self, reply: &Node<'_>, call: &Call) -> bool {
        if self.picks_parts() {
            return !full_lists(reply, call, true).is_empty();
        }
        self.path.first(reply).is_some() || (self.is_set && matches!(reply, Node::Object(_)))
    }

    /// A filter picks from a list with an entry for each record, while a plain path gives the errors alone.
    fn picks_parts(&self) -> bool {
        self.path.steps().is_none()
    }

    /// The receiver's reason for each place in the call that it refused. `None` if an entry names no record of the call.
    pub(super) fn read(&self, reply: &Node<'_>, call: &Call) -> Option<BTreeMap<usize, String>> {
        let entries: Vec<&Node<'_>> = self.path.all(reply).into_iter().flat_map(entries_in).collect();
        let mut refused = BTreeMap::<usize, String>::new();
        if entries.is_empty() {
            return Some(refused);
        }
        let by_value = self.matches.as_ref().map(|path| places_by_value(path, call));
        let mut in_full_lists = HashMap::new();
        let lists = if self.picks_parts() { full_lists(reply, call, true) } else { Vec::new() };
        for (place, part) in lists.into_iter().filter_map(|list| in_order(list, call)).flat_map(|list| (0..).zip(list))
        {
            let nodes = members(part).map(|(_, value)| value).chain([part]);
            in_full_lists.extend(nodes.map(|node| (node.address(), place)));
        }
        for entry in entries {
            let named = self.record.first(entry);
            let in_list = in_full_lists.get(&entry.address()).copied();
            let name = named.unwrap_or(entry).scalar_text();
            let place = match &by_value {
                _ if call.records.len() == 1 => Some(0),
                _ if named.is_none_or(|name| *name == Node::Null) && in_list.is_some() => in_list,
                Some(places) => name.and_then(|name| *places.get(name)?),
                None => name.and_then(|name| name.parse::<usize>().ok()?.checked_sub(self.counts_from)),
            };
            let place = place.filter(|place| *place < call.records.len())?;
            let found = self.reason.first(entry).unwrap_or(entry);
            let reason = found.scalar_text().map_or_else(|| found.to_json().into(), str::to_owned);
            refused.entry(place).and_modify(|all| all.extend(["; ", &reason])).or_insert(reason);
        }
        Some(refused)
    }
}

fn entries_in<'n, 'a>(found: &'n Node<'a>) -> &'n [Node<'a>] {
    match found {
        Node::List(entries) => entries,
        // An entry such as `{"index": 0}` says nothing else, and still names a record.
        Node::Object(members) if !members.is_empty() => std::slice::from_ref(found),
        _ if is_nothing(found) => &[],
        entry => std::slice::from_ref(entry),
    }
}

/// The place of the record with each value, or `None` for a value that several share.
fn places_by_value(path: &Path, call: &Call) -> HashMap<String, Option<usize>> {
    let mut places = HashMap::new();
    for (place, record) in call.records.iter().enumerate() {
        let record = Node::parse(record.value.as_str()).unwrap_or_default();
        if let Some(value) = path.first(&record).and_then(Node::scalar_text) {
            places.entry(value.to_owned()).and_modify(|shared| *shared = None).or_insert(Some(place));
        }
    }
    places
}
