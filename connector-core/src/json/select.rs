//! What a JSONPath selects in a tree.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::query::{Inner, Operand, Pattern, Segment, Selector, Test, regex};
use super::{Case, Node};

#[derive(Clone, Copy)]
pub(super) struct Search<'n, 'a> {
    pub(super) root: &'n Node<'a>,
    pub(super) case: Case,
    /// Where a path could mean two things, it selects both. That is the safe side for a removal.
    pub(super) is_broad: bool,
}

impl<'n, 'a> Search<'n, 'a> {
    pub(super) fn run(self, segments: &[Segment], start: &'n Node<'a>) -> Vec<&'n Node<'a>> {
        segments.iter().fold(vec![start], |nodes, segment| {
            let mut found = Vec::new();
            nodes.into_iter().for_each(|node| self.segment(segment, node, &mut found));
            found
        })
    }

    fn segment(self, segment: &Segment, node: &'n Node<'a>, found: &mut Vec<&'n Node<'a>>) {
        for selector in &segment.selectors {
            self.select(selector, node, found);
        }
        if segment.descends {
            node.children().for_each(|child| self.segment(segment, child, found));
        }
    }

    fn select(self, selector: &Selector, node: &'n Node<'a>, found: &mut Vec<&'n Node<'a>>) {
        let items = if let Node::List(items) = node { &items[..] } else { &[] };
        match selector {
            Selector::Name(name) if self.is_broad => {
                found.extend(node.members().iter().filter(|(key, _)| self.case.matches(name, key)).map(|(_, it)| it))
            }
            Selector::Name(name) => found.extend(node.member_in(self.case, name)),
            Selector::Index(index) => found.extend(place(*index, items.len()).map(|place| &items[place])),
            Selector::Slice(start, end, step) => slice(items, *start, *end, *step, found),
            Selector::Wildcard => found.extend(node.children()),
            Selector::Repeats => {
                found.extend(node.repeats());
                found.extend(node.members().iter().filter(|_| self.is_broad).map(|(_, value)| value));
            }
            Selector::Filter(test) => {
                found.extend(node.children().filter(|child| Self { is_broad: false, ..self }.holds(test, child)))
            }
        }
    }

    pub(super) fn holds(self, test: &Test, node: &'n Node<'a>) -> bool {
        match test {
            Test::Any(tests) => tests.iter().any(|test| self.holds(test, node)),
            Test::All(tests) => tests.iter().all(|test| self.holds(test, node)),
            Test::Not(test) => !self.holds(test, node),
            Test::Exists(path) => !self.inner(path, node).is_empty(),
            Test::Compare(operands, orders) => {
                let order = match (self.value(&operands[0], node), self.value(&operands[1], node)) {
                    (Some(left), Some(right)) => left.compare(&right),
                    (None, None) => Some(Ordering::Equal),
                    _ => None,
                };
                order.is_some_and(|order| orders.contains(&order))
            }
            Test::Search { text, pattern, is_whole } => {
                let text = self.value(text, node);
                let Some(Node::Text(text)) = text.as_deref() else { return false };
                match pattern {
                    Pattern::Fixed(pattern) => pattern.is_match(text),
                    Pattern::Found(pattern) => match self.value(pattern, node).as_deref() {
                        Some(Node::Text(pattern)) => regex(pattern, *is_whole).is_some_and(|it| it.is_match(text)),
                        _ => false,
                    },
                }
            }
        }
    }

    pub(super) fn inner(self, path: &Inner, node: &'n Node<'a>) -> Vec<&'n Node<'a>> {
        self.run(&path.segments, if path.from_root { self.root } else { node })
    }

    fn value(self, operand: &Operand, node: &'n Node<'a>) -> Option<Cow<'n, Node<'a>>> {
        let count = match operand {
            Operand::Literal(value) => return Some(Cow::Owned(value.clone())),
            Operand::Value(path) => {
                return <[_; 1]>::try_from(self.inner(path, node)).ok().map(|[it]| Cow::Borrowed(it));
            }
            Operand::Count(path) => self.inner(path, node).len(),
            Operand::Length(of) => match &*self.value(of, node)? {
                Node::Text(text) => text.chars().count(),
                container @ (Node::List(_) | Node::Object(_)) => container.children().count(),
                _ => return None,
            },
        };
        Some(Cow::Owned(Node::Number(count.to_string().into())))
    }
}

fn slice<'n, T>(items: &'n [T], start: Option<i64>, end: Option<i64>, step: i64, found: &mut Vec<&'n T>) {
    let length = items.len() as i64;
    // Going down, a bound stands for the gap after its item.
    let gap =
        |bound: i64| (if bound < 0 { bound + length } else { bound } + i64::from(step < 0)).clamp(0, length) as usize;
    let (low, high) = if step < 0 { (end, start) } else { (start, end) };
    let within = items.get(low.map_or(0, gap)..high.map_or(items.len(), gap)).unwrap_or_default();
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    match step {
        0 => {}
        1.. => found.extend(within.iter().step_by(stride)),
        _ => found.extend(within.iter().rev().step_by(stride)),
    }
}

pub(super) fn place(index: i64, length: usize) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { length.checked_sub(distance) } else { (distance < length).then_some(distance) }
}
