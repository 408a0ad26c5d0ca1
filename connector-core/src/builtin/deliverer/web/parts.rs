//! Finding, in a reply, the lists that have an entry for each record of the call.

use std::collections::{HashMap, HashSet};

use crate::deliverer::Call;
use crate::json::Node;
use crate::net::signs::{is_trouble, members};

/// The lists of that length. One that holds only errors may have several about one record.
pub(super) fn full_lists<'n, 'a>(node: &'n Node<'a>, call: &Call, of_errors_too: bool) -> Vec<&'n [Node<'a>]> {
    match node {
        Node::List(items) if items.len() == call.records.len() => vec![items],
        Node::List(items) => items.iter().flat_map(|item| full_lists(item, call, of_errors_too)).collect(),
        _ => {
            let inner = members(node).filter(|(key, _)| of_errors_too || !is_trouble(key));
            inner.flat_map(|(_, value)| full_lists(value, call, of_errors_too)).collect()
        }
    }
}

/// The entries in the order of the call's records.
///
/// By what the entries name, if each names another record; else as they stand, unless one names a record out of its place.
pub(super) fn in_order<'n, 'a>(list: &'n [Node<'a>], call: &Call) -> Option<Vec<&'n Node<'a>>> {
    let ids: HashMap<_, _> =
        call.records.iter().zip(0..).filter_map(|(it, at)| Some((it.external_id.as_deref()?, at))).collect();
    // A small number under any other key is more likely a count or a version.
    let may_name = |key: &str| ["id", "key", "ref"].iter().any(|end| key.to_ascii_lowercase().ends_with(end));
    let number = |entry: &Node<'_>| entry.member("index")?.scalar_text()?.parse::<usize>().ok();
    let counts_from = usize::from(list.iter().all(|entry| number(entry) != Some(0)));
    let mut named = HashMap::<&str, Vec<(usize, usize)>>::new();
    for (at, entry) in list.iter().enumerate() {
        let fields = members(entry).filter(|(key, value)| matches!(value, Node::Text(_)) || may_name(key));
        let places = fields.filter_map(|(key, value)| Some((key, *ids.get(value.scalar_text()?)?)));
        for (key, place) in places.chain(number(entry).map(|number| ("index", number - counts_from))) {
            named.entry(key).or_default().push((place, at));
        }
    }
    let is_whole = |pairs: &&Vec<(usize, usize)>| {
        let places: HashSet<_> = pairs.iter().map(|(place, _)| *place).filter(|place| *place < list.len()).collect();
        places.len() == list.len() && pairs.len() == list.len()
    };
    let mut orders = HashSet::new();
    for pairs in named.values().filter(is_whole) {
        let mut pairs = pairs.clone();
        pairs.sort_unstable();
        orders.insert(Vec::from_iter(pairs.into_iter().map(|(_, at)| at)));
    }
    let order = match Vec::from_iter(orders).as_slice() {
        [] if named.values().flatten().all(|(place, at)| place == at) => Vec::from_iter(0..list.len()),
        [order] => order.clone(),
        _ => return None,
    };
    by_serial_id(list).is_none_or(|rival| rival == order).then(|| order.iter().map(|at| &list[*at]).collect())
}

/// The order of entries whose ids count from 0 or 1. Those may be places in the call, or the receiver's own row numbers.
fn by_serial_id(list: &[Node<'_>]) -> Option<Vec<usize>> {
    let serial =
        |(at, entry): (usize, &Node<'_>)| Some((entry.member("id")?.scalar_text()?.parse::<usize>().ok()?, at));
    let mut pairs = list.iter().enumerate().map(serial).collect::<Option<Vec<_>>>()?;
    pairs.sort_unstable();
    let first = pairs.first()?.0.min(1);
    pairs.into_iter().zip(first..).map(|((id, at), expected)| (id == expected).then_some(at)).collect()
}
