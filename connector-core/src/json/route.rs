use serde_json::Error;

use super::Path;
use super::path::Step;
use super::query::{Segment, Selector};
use super::raw::{children, is_empty};

/// As much of a path as can be followed over text alone: names, indexes and `*`.
#[derive(Debug, Clone)]
pub(crate) struct Route {
    turns: Vec<Turn>,
    /// Whether this is the whole path.
    pub(crate) is_whole: bool,
    /// Whether the path goes on with a filter.
    pub(crate) ends_at_filter: bool,
}

#[derive(Debug, Clone)]
enum Turn {
    Step(Step),
    Wildcard,
    Repeats,
}

impl Route {
    pub(crate) fn of(path: &Path) -> Self {
        let turn = |segment: &Segment| match segment.only()? {
            Selector::Wildcard => Some(Turn::Wildcard),
            Selector::Repeats => Some(Turn::Repeats),
            _ => segment.step().map(Turn::Step),
        };
        let turns: Vec<_> = match path.steps() {
            Some(steps) => steps.iter().cloned().map(Turn::Step).collect(),
            None => path.segments.iter().map_while(turn).collect(),
        };
        let next = path.segments.get(turns.len());
        Self { is_whole: next.is_none(), ends_at_filter: next.is_some_and(Segment::is_filter), turns }
    }

    /// Calls `visit` with the text at the route's end, or with `None` for each branch that stops short of it.
    ///
    /// `value` is valid JSON. The outer error is a key that is not Unicode. A repeated key is followed each time.
    pub(crate) fn follow<'a, E>(
        &self,
        value: &'a str,
        visit: &mut dyn FnMut(Option<&'a str>) -> Result<(), E>,
    ) -> Result<Result<(), E>, Error> {
        match follow(&self.turns, value, visit) {
            Ok(()) => Ok(Ok(())),
            Err(Halt::Visitor(error)) => Ok(Err(error)),
            Err(Halt::Text(error)) => Err(error),
        }
    }

    /// Whether it has a `*`.
    pub(crate) fn branches(&self) -> bool {
        self.turns.iter().any(|turn| !matches!(turn, Turn::Step(_)))
    }
}

enum Halt<E> {
    Text(Error),
    Visitor(E),
}

fn follow<'a, E>(
    turns: &[Turn],
    value: &'a str,
    visit: &mut dyn FnMut(Option<&'a str>) -> Result<(), E>,
) -> Result<(), Halt<E>> {
    let Some((turn, rest)) = turns.split_first() else { return visit(Some(value)).map_err(Halt::Visitor) };
    if !value.starts_with(['{', '[']) {
        return visit(None).map_err(Halt::Visitor);
    }
    let step = match turn {
        Turn::Step(step) => Some(step),
        Turn::Repeats if value.starts_with('{') && !is_empty(value) => return follow(rest, value, visit),
        Turn::Repeats | Turn::Wildcard => None,
    };
    let place = step.filter(|_| value.starts_with('[')).and_then(|step| place(step, value));
    let mut nth = 0;
    let mut found = step.is_none();
    children(value, |key, child| {
        let taken = step.is_none_or(|step| match key {
            Some(key) => step.key.as_deref() == Some(&key),
            None => place == Some(nth),
        });
        nth += 1;
        found |= taken;
        if taken { follow(rest, child, visit) } else { Ok(()) }
    })
    .map_err(Halt::Text)??;
    if found { Ok(()) } else { visit(None).map_err(Halt::Visitor) }
}

fn place(step: &Step, list: &str) -> Option<usize> {
    let length =
        if step.index? < 0 { serde_json::from_str::<Vec<serde::de::IgnoredAny>>(list).ok()?.len() } else { usize::MAX };
    step.place(length)
}
