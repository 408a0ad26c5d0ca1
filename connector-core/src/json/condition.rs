//! A JSONPath filter expression, held against a whole record.

use std::borrow::Cow;

use super::path::hops_of;
use super::query::{self, Inner, Operand, Segment, Selector, Test};
use super::select::Search;
use super::{Case, Hop, Node, Path};
use crate::{Error, Result};

/// Such as `@.consent == 'yes'`.
pub(crate) struct Condition {
    test: Test,
    /// The paths that it compares with some text, so that any text there is an answer.
    textual: Vec<Vec<Hop>>,
}

/// What a condition makes of a record.
pub(crate) struct Answer {
    pub(crate) holds: bool,
    /// The path on whose finding nothing that rests.
    pub(crate) missed: Option<String>,
}

impl Condition {
    /// Parses the value of the setting `key`.
    pub(crate) fn parse(key: &str, text: &str) -> Result<Self> {
        let segments = query::parse(&format!("$[?{}]", text.trim())).unwrap_or_default();
        let test = match (&segments[..], segments.first().and_then(Segment::only)) {
            ([_], Some(Selector::Filter(test))) if !paths_in(test).is_empty() => test.clone(),
            _ => {
                let hint = "write it like @.consent == 'yes' or @['post-code'] != null, and join several with && or ||";
                return Err(Error::setting(key, format!("`{text}` is no filter on the record's fields; {hint}")));
            }
        };
        let textual = paths_in(&test).into_iter().filter(|(_, usage)| *usage == Usage::Text).map(|it| it.0).collect();
        Ok(Self { test, textual })
    }

    /// The paths that it reads.
    pub(crate) fn paths(&self) -> Vec<Vec<Hop>> {
        paths_in(&self.test).into_iter().map(|(hops, _)| hops).collect()
    }

    /// The paths of which it asks whether they are there.
    pub(crate) fn optional_paths(&self) -> Vec<Vec<Hop>> {
        paths_in(&self.test).into_iter().filter(|(_, usage)| *usage == Usage::Presence).map(|it| it.0).collect()
    }

    /// The error says which value is not of the type that it is compared with.
    pub(crate) fn answer(&self, record: &Node<'_>, case: Case) -> Result<Answer, String> {
        self.answer_to(&self.test, Search { root: record, case, is_broad: false })
    }

    fn answer_to(&self, test: &Test, search: Search<'_, '_>) -> Result<Answer, String> {
        let (tests, deciding) = match test {
            Test::Any(tests) => (tests, true),
            Test::All(tests) => (tests, false),
            Test::Not(test) => return self.answer_to(test, search).map(|it| Answer { holds: !it.holds, ..it }),
            single => return self.answer_to_one(single, search),
        };
        let mut all = Answer { holds: !deciding, missed: None };
        let mut misfit = None;
        for test in tests {
            match self.answer_to(test, search) {
                Ok(Answer { holds, missed: None }) if holds == deciding => return Ok(Answer { holds, missed: None }),
                Ok(Answer { holds, missed }) => {
                    all = Answer {
                        holds: if holds == deciding { holds } else { all.holds },
                        missed: all.missed.or(missed),
                    };
                }
                Err(reason) => misfit = misfit.or(Some(reason)),
            }
        }
        misfit.map_or(Ok(all), Err)
    }

    fn answer_to_one(&self, test: &Test, search: Search<'_, '_>) -> Result<Answer, String> {
        let mut compared = operands_of(test).into_iter().filter_map(path_of);
        let missed = compared.find(|path| search.inner(path, search.root).is_empty() && !meets_null(path, search));
        let missed = missed.map(|path| spell(&hops_of(&path.segments)));
        if let Test::Compare(operands, orders) = test
            && let [Operand::Value(path), Operand::Literal(literal)] | [Operand::Literal(literal), Operand::Value(path)] =
                &**operands
            && let [found] = search.inner(path, search.root)[..]
        {
            let Some(value) = read_as(found, literal) else {
                let hops = hops_of(&path.segments);
                if self.textual.contains(&hops) {
                    return Ok(Answer { holds: false, missed });
                }
                let (path, wanted) = (spell(&hops), literal.describe());
                return Err(format!("`{path}` holds {} that cannot be read as {wanted}", found.describe()));
            };
            let is_reversed = matches!(operands[0], Operand::Literal(_));
            let order = value.compare(literal).map(|order| if is_reversed { order.reverse() } else { order });
            return Ok(Answer { holds: order.is_some_and(|order| orders.contains(&order)), missed });
        }
        Ok(Answer { holds: search.holds(test, search.root), missed })
    }
}

/// Writes a path as a filter does.
pub(crate) fn spell(hops: &[Hop]) -> String {
    Path::spell(hops).replacen('$', "@", 1)
}

/// A value in the type of the literal that it is compared with, since tables and entity lists have only text.
fn read_as<'n>(value: &'n Node<'n>, literal: &Node<'_>) -> Option<Cow<'n, Node<'n>>> {
    Some(Cow::Owned(match (value, literal) {
        (Node::Text(text), Node::Number(_) | Node::Bool(_)) if text.trim().is_empty() => Node::Null,
        (Node::Text(text), Node::Number(_)) => {
            let digits = text.trim().trim_start_matches('-').replacen('.', "", 1);
            let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            return is_number.then(|| Cow::Owned(Node::Number(text.trim().into())));
        }
        (Node::Text(text) | Node::Number(text), Node::Bool(_)) => match text.trim().to_lowercase().as_str() {
            "true" | "1" => Node::Bool(true),
            "false" | "0" => Node::Bool(false),
            _ => return None,
        },
        (Node::Bool(value), Node::Number(_)) => Node::Number(u8::from(*value).to_string().into()),
        (Node::Number(_) | Node::Bool(_), Node::Text(_)) => value.scalar_text()?.into(),
        _ => return Some(Cow::Borrowed(value)),
    }))
}

/// A group that is null has answered for all that is in it.
fn meets_null(path: &Inner, search: Search<'_, '_>) -> bool {
    (1..path.segments.len()).any(|end| matches!(search.run(&path.segments[..end], search.root)[..], [Node::Null]))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Usage {
    Presence,
    Text,
    Other,
}

fn paths_in(test: &Test) -> Vec<(Vec<Hop>, Usage)> {
    match test {
        Test::Any(tests) | Test::All(tests) => tests.iter().flat_map(paths_in).collect(),
        Test::Not(test) => paths_in(test),
        Test::Exists(path) => vec![(hops_of(&path.segments), Usage::Presence)],
        _ => {
            let operands = operands_of(test);
            let is_textual = operands.iter().any(|operand| matches!(operand, Operand::Literal(Node::Text(_))));
            let usage = |operand: &Operand| match operand {
                Operand::Count(path) => Some((hops_of(&path.segments), Usage::Presence)),
                _ => Some((hops_of(&path_of(operand)?.segments), if is_textual { Usage::Text } else { Usage::Other })),
            };
            operands.into_iter().filter_map(usage).collect()
        }
    }
}

fn operands_of(test: &Test) -> Vec<&Operand> {
    match test {
        Test::Compare(operands, _) => operands.iter().collect(),
        Test::Search { text, .. } => vec![text],
        _ => Vec::new(),
    }
}

/// The path that must find a value.
fn path_of(operand: &Operand) -> Option<&Inner> {
    match operand {
        Operand::Value(path) => Some(path),
        Operand::Length(of) => path_of(of),
        Operand::Literal(_) | Operand::Count(_) => None,
    }
}
