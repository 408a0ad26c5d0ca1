//! The paths that a template reads, each from the top of the record.

use super::selector::Arity;
use super::{Missing, Source, Template};
use crate::json::{Hop, Path};
use crate::mapper::{Need, Read, Reads};

pub(super) fn of(template: &Template) -> Reads {
    let mut paths = Vec::new();
    gather(template, &mut vec![Some(Vec::new())], Need::Column, &mut paths);
    Reads { paths, spell: Path::spell, hint: "give the field `optional: true` or a `default`" }
}

/// `scopes` has the hops to what `$` stands for, where they are known, and those to the scopes around it.
fn gather(template: &Template, scopes: &mut Vec<Option<Vec<Hop>>>, need: Need, paths: &mut Vec<Read>) {
    let field = match template {
        Template::Constant(_) => return,
        Template::Object(members) => return members.iter().for_each(|(_, it)| gather(it, scopes, need, paths)),
        Template::List(items) => return items.iter().for_each(|item| gather(item, scopes, need, paths)),
        Template::Field(field) => field,
    };
    let need = match field.when_missing {
        _ if field.is_optional => Need::Optional,
        Missing::Default(_) => Need::Defaulted,
        Missing::Fail => Need::Column,
        Missing::Keep => need,
    };
    let (selector, item) = match &field.source {
        Source::Join { parts, .. } => return gather(parts, scopes, need, paths),
        Source::Path(selector) => (selector, None),
        Source::Each { list, item } => (list, Some(item)),
    };
    let (own, is_whole) = selector.path.hops();
    let start = scopes[scopes.len() - 1 - selector.scopes_out].as_deref();
    let mut hops = start.map(|start| [start, &own].concat());
    if let Some(hops) = hops.clone() {
        let is_at_top = hops.len() == own.len();
        let chooses = !is_whole || own.iter().any(|hop| hop.name().is_none());
        paths.push(Read {
            text: if is_at_top { selector.to_string() } else { Path::spell(&hops) },
            exact: (is_at_top && chooses).then(|| selector.path.clone()),
            takes_all: item.is_none() || !is_whole,
            hops,
            need,
            checked_from: 0,
        });
    }
    for hops in selector.path.compared().into_iter().filter_map(|own| Some([start?, &own].concat())) {
        let checked_from = hops.iter().rposition(|hop| *hop == Hop::Values).unwrap_or(0);
        paths.push(Read { text: Path::spell(&hops), hops, exact: None, takes_all: true, need, checked_from });
    }
    let Some(item) = item else { return };
    let list = hops.clone().unwrap_or_default();
    let first = paths.len();
    hops.iter_mut().filter(|_| selector.arity == Arity::One).for_each(|hops| hops.push(Hop::Items));
    scopes.push(hops.filter(|_| is_whole));
    gather(item, scopes, Need::Column, paths);
    scopes.pop();
    for read in paths[first..].iter_mut().filter(|read| read.hops.starts_with(&list)) {
        read.checked_from = read.checked_from.max(list.len());
    }
}
