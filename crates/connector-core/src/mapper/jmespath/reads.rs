//! The paths that an expression reads, each from the top of the record.

use jpx_core::ast::Ast;
use serde_json::Value;

use crate::json::{Case, Hop, Node, is_plain_name};
use crate::mapper::reads::{Need, Read, Reads};

/// The hops to a value, if it is a part of the record.
type Place = Option<Vec<Hop>>;

pub(super) fn of(ast: &Ast) -> Reads {
    let mut reads = Reads { paths: Vec::new(), spell, excuse: "put it inside `not_null(…)` if it may be absent" };
    consume(ast, Some(Vec::new()), Need::Column, &mut reads.paths);
    reads
}

/// Notes all that a part of the expression reads, where its result is used whole.
fn consume(ast: &Ast, from: Place, need: Need, paths: &mut Vec<Read>) {
    if let Some(hops) = locate(ast, from, need, paths) {
        paths.push(Read { text: spell(&hops), hops, exact: None, takes_all: true, need, checked_from: 0 });
    }
}

/// Where the result of a part lies.
fn locate(ast: &Ast, from: Place, need: Need, paths: &mut Vec<Read>) -> Place {
    let below = |place: Place, hop| place.map(|hops| [hops, vec![hop]].concat());
    let (parts, need): (Vec<&Ast>, _) = match ast {
        Ast::Identity { .. } | Ast::Slice { .. } => return from,
        Ast::Field { name, .. } => return below(from, Hop::Name(name.clone())),
        Ast::Index { .. } => return below(from, Hop::Items),
        Ast::Flatten { node, .. } => return locate(node, from, need, paths),
        Ast::ObjectValues { node, .. } => return below(locate(node, from, need, paths), Hop::Values),
        Ast::Subexpr { lhs, rhs, .. } => {
            let left = locate(lhs, from, need, paths);
            return locate(rhs, left, need, paths);
        }
        Ast::Projection { lhs, rhs, .. } => {
            let item = below(locate(lhs, from, need, paths), Hop::Items);
            consume(rhs, item, need, paths);
            return None;
        }
        Ast::Condition { predicate, then, .. } => {
            consume(predicate, from.clone(), need, paths);
            return locate(then, from, need, paths);
        }
        Ast::Or { lhs, rhs, .. } => (vec![lhs, rhs], Need::Optional),
        Ast::Function { name, args, .. } => {
            (args.iter().collect(), if name == "not_null" { Need::Optional } else { need })
        }
        Ast::Comparison { lhs, rhs, .. } | Ast::And { lhs, rhs, .. } => (vec![lhs, rhs], need),
        Ast::Not { node, .. } => (vec![node], need),
        Ast::MultiList { elements, .. } => (elements.iter().collect(), need),
        Ast::MultiHash { elements, .. } => (elements.iter().map(|pair| &pair.value).collect(), need),
        _ => return None,
    };
    parts.into_iter().for_each(|part| consume(part, from.clone(), need, paths));
    None
}

fn spell(hops: &[Hop]) -> String {
    let spelt = hops.iter().map(|hop| match hop {
        Hop::Name(name) if is_plain_name(name) => format!(".{name}"),
        Hop::Name(name) => format!(".{}", Value::from(name.as_str())),
        Hop::Items => "[*]".to_owned(),
        Hop::Values => ".*".to_owned(),
    });
    String::from_iter(spelt).trim_start_matches('.').to_owned()
}

/// Adds each column on a path under the path's spelling too, since the evaluator heeds letter case.
pub(super) fn respell(node: &mut Node<'_>, hops: &[Hop]) {
    match (hops.split_first(), &mut *node) {
        (Some((Hop::Name(name), rest)), _) => {
            if let (None, Some(alike)) = (node.member(name), node.member_in(Case::Any, name)) {
                node.set(name.clone(), alike.clone());
            }
            node.member_mut(name).into_iter().for_each(|child| respell(child, rest));
        }
        (Some((_, rest)), Node::List(items)) => items.iter_mut().for_each(|item| respell(item, rest)),
        _ => {}
    }
}
