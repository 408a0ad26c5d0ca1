use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::base::to_text;
use crate::json::Node;
use crate::model::Json;

/// One field that differs between two JSON values.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Difference {
    /// The dotted path of the field. A list counts as one value.
    pub key: String,
    /// Its old value, unless it is new.
    pub before: Option<Json>,
    /// Its new value, unless it is gone.
    pub after: Option<Json>,
}

/// The differences between two of our own values. The rows of a lookup's table count as one.
pub(crate) fn differences(before: Option<&impl Serialize>, after: &impl Serialize) -> Vec<Difference> {
    let texts = [before.map_or_else(|| "{}".to_owned(), to_text), to_text(after)];
    let mut trees = texts.each_ref().map(|text| Node::parse(text).ok());
    trees.iter_mut().flatten().for_each(abridge_tables);
    let mut found = Vec::new();
    compare("", trees[0].as_ref(), trees[1].as_ref(), &mut found);
    found
}

/// Puts their number and a fingerprint in place of a table's rows.
fn abridge_tables(settings: &mut Node<'_>) {
    let is_table = settings.member("$table").is_some();
    match settings {
        Node::List(items) => items.iter_mut().for_each(abridge_tables),
        Node::Object(members) => {
            for (key, value) in members {
                if is_table && key == "rows" {
                    let count = value.members().len();
                    let noun = if count == 1 { "row" } else { "rows" };
                    *value = format!("({count} {noun}, digest {:016x})", value.digest().short()).into();
                } else {
                    abridge_tables(value);
                }
            }
        }
        _ => {}
    }
}

/// The differences between two JSON texts, in the order of their keys.
pub(crate) fn differences_in_text(before: &str, after: &str) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", Node::parse(before).ok().as_ref(), Node::parse(after).ok().as_ref(), &mut found);
    found
}

fn compare(path: &str, before: Option<&Node<'_>>, after: Option<&Node<'_>>, found: &mut Vec<Difference>) {
    if let (Some(old), Some(new)) = (keys(before), keys(after))
        && !(old.is_empty() && new.is_empty())
    {
        for key in old.union(&new) {
            let below = if path.is_empty() { (*key).to_owned() } else { format!("{path}.{key}") };
            compare(&below, before.and_then(|it| it.member(key)), after.and_then(|it| it.member(key)), found);
        }
    } else if before.map(Node::digest) != after.map(Node::digest) {
        let before = before.map(Node::to_json);
        let after = after.map(Node::to_json);
        found.push(Difference { key: path.to_owned(), before, after });
    }
}

/// The keys of an object. An absent value counts as an empty one.
fn keys<'n>(node: Option<&'n Node<'_>>) -> Option<BTreeSet<&'n str>> {
    match node {
        None => Some(BTreeSet::new()),
        Some(Node::Object(members)) => Some(members.iter().map(|(key, _)| key.as_ref()).collect()),
        Some(_) => None,
    }
}
