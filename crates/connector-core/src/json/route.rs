use jsonpath_rust::parser::model::{Segment, Selector};
use serde_json::Error;

use super::Path;
use super::path::{Form, Step, step};
use super::raw::children;

/// As much of a path as can be followed over text alone: names, indexes and `*`.
#[derive(Debug, Clone)]
pub(crate) struct Route {
    /// `None` stands for `*`.
    hops: Vec<Option<Step>>,
    /// Whether this is the whole path.
    pub(crate) is_whole: bool,
    /// Whether the path goes on with a filter.
    pub(crate) ends_at_filter: bool,
}

impl Route {
    pub(crate) fn of(path: &Path) -> Self {
        match &path.form {
            Form::Steps(steps) => {
                Self { hops: steps.iter().cloned().map(Some).collect(), is_whole: true, ends_at_filter: false }
            }
            Form::Query(query) => {
                let hop = |segment: &Segment| match segment {
                    Segment::Selector(Selector::Wildcard) => Some(None),
                    _ => step(segment).map(Some),
                };
                let hops: Vec<_> = query.segments.iter().map_while(hop).collect();
                let next = query.segments.get(hops.len());
                let ends_at_filter = matches!(next, Some(Segment::Selector(Selector::Filter(_))));
                Self { is_whole: next.is_none(), ends_at_filter, hops }
            }
        }
    }

    /// Calls `visit` with the text at the route's end, or with `None` for each branch that stops short of it.
    ///
    /// `value` is valid JSON. The outer error is a key that is not Unicode. A repeated key is followed each time.
    pub(crate) fn follow<'a, E>(
        &self,
        value: &'a str,
        visit: &mut dyn FnMut(Option<&'a str>) -> Result<(), E>,
    ) -> Result<Result<(), E>, Error> {
        split(follow(&self.hops, value, visit))
    }

    /// Whether it has a `*`.
    pub(crate) fn branches(&self) -> bool {
        self.hops.iter().any(Option::is_none)
    }
}

enum Halt<E> {
    Text(Error),
    Visitor(E),
}

fn split<E>(outcome: Result<(), Halt<E>>) -> Result<Result<(), E>, Error> {
    match outcome {
        Ok(()) => Ok(Ok(())),
        Err(Halt::Visitor(error)) => Ok(Err(error)),
        Err(Halt::Text(error)) => Err(error),
    }
}

fn follow<'a, E>(
    hops: &[Option<Step>],
    value: &'a str,
    visit: &mut dyn FnMut(Option<&'a str>) -> Result<(), E>,
) -> Result<(), Halt<E>> {
    let Some((hop, rest)) = hops.split_first() else { return visit(Some(value)).map_err(Halt::Visitor) };
    if !value.starts_with(['{', '[']) {
        return visit(None).map_err(Halt::Visitor);
    }
    let place = hop.as_ref().filter(|_| value.starts_with('[')).and_then(|step| place(step, value));
    let (mut nth, mut found) = (0, hop.is_none());
    children(value, |key, child| {
        let taken = hop.as_ref().is_none_or(|step| match key {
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
