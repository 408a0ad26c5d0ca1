//! The paths that an expression reads, each from the top of the record.

use jpx_core::ast::Ast;
use serde_json::Value;

use crate::json::{Case, Hop, Node, is_plain_name};
use crate::mapper::{Need, Read, Reads};

/// Where a value lies in the record.
#[derive(Clone, Default)]
struct Place {
    hops: Vec<Hop>,
    /// The expression allows for the absence of so many of them.
    excused: usize,
}

pub(super) fn of(ast: &Ast) -> Reads {
    let mut reads = Reads { paths: Vec::new(), spell, hint: "put it inside `not_null(…)` if it may be absent" };
    consume(ast, Some(Place::default()), &mut reads.paths);
    reads
}

/// Notes all that a part of the expression reads, where its result is used whole.
fn consume(ast: &Ast, from: Option<Place>, paths: &mut Vec<Read>) {
    note(locate(ast, from, paths), paths);
}

fn note(place: Option<Place>, paths: &mut Vec<Read>) {
    paths.extend(place.map(|Place { hops, excused }| Read {
        text: spell(&hops),
        hops,
        exact: None,
        takes_all: true,
        need: Need::Column,
        checked_from: excused,
    }));
}

fn below(place: Option<Place>, hop: Hop) -> Option<Place> {
    place.map(|place| Place { hops: [place.hops, vec![hop]].concat(), ..place })
}

/// Where the result of a part lies, if it is a part of the record.
fn locate(ast: &Ast, from: Option<Place>, paths: &mut Vec<Read>) -> Option<Place> {
    let parts: Vec<&Ast> = match ast {
        Ast::Identity { .. } | Ast::Slice { .. } => return from,
        Ast::Field { name, .. } => return below(from, Hop::Name(name.clone())),
        Ast::Index { .. } => return below(from, Hop::Items),
        Ast::Flatten { node, .. } => return below(locate(node, from, paths), Hop::Items),
        Ast::ObjectValues { node, .. } => return below(locate(node, from, paths), Hop::Values),
        Ast::Subexpr { lhs, rhs, .. } => return locate(rhs, locate(lhs, from, paths), paths),
        // A list of values is placed where each of them lies, since one value counts as a repeat of one.
        Ast::Projection { lhs, rhs, .. } => return locate(rhs, below(locate(lhs, from, paths), Hop::Items), paths),
        Ast::Condition { predicate, then, .. } => {
            consume(predicate, from.clone(), paths);
            return locate(then, from, paths);
        }
        Ast::Or { lhs, rhs, .. } => return first_of([&**lhs, rhs].into_iter(), from, paths),
        Ast::Function { name, args, .. } => match (name.as_str(), &args[..]) {
            ("not_null", _) => return first_of(args.iter(), from, paths),
            (name, [Ast::Expref { ast, .. }, list] | [list, Ast::Expref { ast, .. }]) => {
                let item = below(locate(list, from, paths), Hop::Items);
                consume(ast, item.clone(), paths);
                return item.filter(|_| name != "map");
            }
            _ => args.iter().collect(),
        },
        Ast::Comparison { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => vec![lhs, rhs],
        Ast::Not { node, .. } => vec![node],
        Ast::MultiList { elements, .. } => elements.iter().collect(),
        Ast::MultiHash { elements, .. } => elements.iter().map(|pair| &pair.value).collect(),
        _ => return None,
    };
    parts.into_iter().for_each(|part| consume(part, from.clone(), paths));
    None
}

/// Each of several choices may be absent. What follows them is held against the first.
fn first_of<'a>(choices: impl Iterator<Item = &'a Ast>, from: Option<Place>, paths: &mut Vec<Read>) -> Option<Place> {
    let places = Vec::from_iter(choices.map(|choice| locate(choice, from.clone(), paths)));
    let mut excused = places.into_iter().map(|place| place.map(|it| Place { excused: it.hops.len(), ..it }));
    let first = excused.next().flatten();
    excused.for_each(|other| note(other, paths));
    first
}

fn spell(hops: &[Hop]) -> String {
    let mut hops = hops.to_vec();
    hops.dedup_by(|left, right| (&*left, &*right) == (&Hop::Items, &Hop::Items));
    let spelt = hops.iter().map(|hop| match hop {
        Hop::Name(name) if is_plain_name(name) => format!(".{name}"),
        Hop::Name(name) => format!(".{}", Value::from(name.as_str())),
        Hop::Items => "[*]".to_owned(),
        Hop::Values => ".*".to_owned(),
    });
    String::from_iter(spelt).trim_start_matches('.').to_owned()
}

/// Spells each column on a path as the path does, since the evaluator heeds letter case.
pub(super) fn respell(node: &mut Node<'_>, hops: &[Hop], reads: &Reads) {
    match (hops.split_first(), &mut *node) {
        (Some((Hop::Name(name), rest)), _) => {
            if let (None, Some(alike)) = (node.member(name), node.member_in(Case::Any, name).cloned())
                && let Node::Object(members) = node
            {
                let is_read = |key: &str| reads.paths.iter().flat_map(|it| &it.hops).any(|hop| hop.name() == Some(key));
                members.retain(|(key, _)| !Case::Any.matches(name, key) || is_read(key));
                members.push((name.clone().into(), alike));
            }
            node.member_mut(name).into_iter().for_each(|child| respell(child, rest, reads));
        }
        (Some((_, rest)), Node::List(items)) => items.iter_mut().for_each(|item| respell(item, rest, reads)),
        (Some((Hop::Items, rest)), _) => respell(node, rest, reads),
        _ => {}
    }
}
