//! From YAML text to a value and the line of each key.
//!
//! It works on the parser's events, because only they tell `007` from `7` and give lines without quoting the source.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StructureStyle};

use super::{MOST_PROBLEMS, problem, scalar};
use crate::{Error, Problem, Result};

const DEEPEST: usize = 100;
/// Bounds the keys and values once every alias is written out.
const MOST_BYTES: usize = 64 << 20;

/// The line of each dotted key.
#[derive(Debug, Clone, Default)]
pub(super) struct Lines(HashMap<String, usize>);

impl Lines {
    /// The line of this key, or else of the nearest key above it.
    pub(super) fn of(&self, mut key: &str) -> usize {
        loop {
            match (self.0.get(key), key.rsplit_once('.')) {
                (Some(line), _) => return *line,
                (None, Some((parent, _))) => key = parent,
                (None, None) => return 1,
            }
        }
    }
}

pub(super) fn parse(text: &str) -> Result<(Value, Lines)> {
    let mut events = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| not_yaml(text, &error))?;
        if event.is_node() || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
            events.push((event, span));
        }
    }
    let anchors = events.iter().enumerate().filter_map(|(at, (event, _))| Some((event.anchor_id()?, at))).collect();
    let mut builder = Builder { events: &events, anchors, at: 0, bytes: 0, lines: Lines::default(), problems: vec![] };
    let mut document = Value::Null;
    while builder.at < events.len() {
        let line = builder.line();
        match builder.value("", 0).map_err(|fatal| Error::settings(vec![fatal]))? {
            Value::Null => {}
            value if document.is_null() => document = value,
            _ => builder.complain("", line, "a second document starts here; put all under one `pipelines:`"),
        }
    }
    if builder.problems.is_empty() {
        return Ok((document, builder.lines));
    }
    Err(Error::settings(builder.problems).map_problems(|problem| name_pipeline(problem, &document)))
}

fn not_yaml(text: &str, error: &ScanError) -> Error {
    let line = error.marker().line();
    let column = error.marker().col() + 1;
    // The parser may point at a neighbour of the wrong line. JSON may be indented with tabs.
    let is_wrong = |line: &str| line.trim_start_matches(' ').starts_with(['\t', '\u{a0}']) || line.contains(":\u{a0}");
    let wrong = text.lines().zip(1..).skip(line.saturating_sub(2)).take(3).find(|(text, _)| is_wrong(text));
    let (line, message) = match wrong.filter(|_| !text.trim_start().starts_with('{')) {
        Some((_, line)) => {
            (line, "this line is indented with a tab, or holds a no-break space; use plain spaces".into())
        }
        None => {
            let hint = "check the indentation, and put quotes around a value that holds any of : # [ ] { } , * & !";
            (line, format!("this is not YAML or JSON at column {column}: {}; {hint}", error.info()))
        }
    };
    Error::settings(vec![Problem { line: Some(line), ..problem("", message) }])
}

/// Makes a key that starts `pipelines.N.` relative to that pipeline.
fn name_pipeline(problem: &mut Problem, document: &Value) {
    let Some(inside) = problem.key.strip_prefix("pipelines.") else { return };
    let (nth, key) = inside.split_once('.').unwrap_or((inside, ""));
    let slug = nth.parse::<usize>().ok().and_then(|nth| document["pipelines"][nth]["slug"].as_str());
    (problem.pipeline, problem.key) = (slug.map(str::to_owned), key.to_owned());
}

struct Builder<'e> {
    events: &'e [(Event<'e>, Span)],
    /// Where each anchored value starts.
    anchors: HashMap<usize, usize>,
    at: usize,
    bytes: usize,
    lines: Lines,
    problems: Vec<Problem>,
}

impl Builder<'_> {
    /// Reads the value that starts at the present event. An error ends the reading.
    fn value(&mut self, path: &str, depth: usize) -> Result<Value, Problem> {
        let line = self.line();
        let events = self.events;
        let event = events.get(self.at).map(|(event, _)| event);
        self.at += 1;
        self.bytes += 128 + path.len() + event.and_then(Event::scalar).map_or(0, |(text, _)| text.len());
        if depth > DEEPEST || self.bytes > MOST_BYTES {
            let message =
                format!("the manifest is too large, or nested over {DEEPEST} deep; check its aliases, or split it");
            return Err(Problem { line: Some(line), ..problem("", message) });
        }
        let tag = event.and_then(Event::tag);
        if tag.is_some_and(|tag| !tag.is_yaml_core_schema_tag("str")) {
            self.complain(path, line, "a value that starts with ! is a YAML tag; put it in quotes");
        }
        match event {
            Some(Event::Scalar { value, style: ScalarStyle::Plain { .. }, anchor_id, .. }) if tag.is_none() => {
                if *anchor_id > 0 && self.is_implied(self.at - 1) {
                    self.complain(path, line, "a value that starts with & is a YAML anchor; put it in quotes");
                }
                Ok(scalar::plain(value, path).unwrap_or_else(|fault| {
                    self.complain(path, line, fault);
                    Value::Null
                }))
            }
            Some(Event::Scalar { value, .. }) => Ok(value.as_ref().into()),
            Some(Event::Alias { anchor_id, .. }) => {
                let start = self.anchors.get(anchor_id).copied().unwrap_or(events.len());
                let next = std::mem::replace(&mut self.at, start);
                let value = self.value(path, depth + 1);
                self.at = next;
                value
            }
            Some(Event::SequenceStart { .. }) => {
                let mut items = Vec::new();
                while !self.take_end() {
                    let path = self.enter(path, &items.len().to_string(), self.line());
                    items.push(self.value(&path, depth + 1)?);
                }
                Ok(items.into())
            }
            Some(Event::MappingStart { style, .. }) => self.mapping(path, depth, *style == StructureStyle::Flow),
            _ => Ok(Value::Null),
        }
    }

    fn mapping(&mut self, path: &str, depth: usize, in_braces: bool) -> Result<Value, Problem> {
        let mut members = Map::new();
        let mut merged = Vec::new();
        let events = self.events;
        while !self.take_end() {
            let line = self.line();
            // A key is always the text that was written.
            let Some((key, style)) = events[self.at].0.scalar() else {
                let message = "a key must be plain text; put quotes around a value that starts with { or [";
                return Err(Problem { line: Some(line), ..problem("", message) });
            };
            self.at += 1;
            if in_braces && self.is_implied(self.at) {
                // It is not named: it may be the rest of a password.
                let message = "a key has no value; put a space after each colon, and quote a value with a comma";
                self.complain(path, line, message);
                self.at += 1;
            } else if key == "<<" && matches!(style, ScalarStyle::Plain { .. }) {
                match self.value(path, depth + 1)? {
                    Value::Array(several) => merged.extend(several.into_iter().map(|one| (line, one))),
                    one => merged.push((line, one)),
                }
            } else {
                let path = self.enter(path, key, line);
                if members.insert(key.to_owned(), self.value(&path, depth + 1)?).is_some() {
                    self.complain(&path, line, "this key is given twice; remove one");
                }
            }
        }
        for (line, defaults) in merged {
            match defaults {
                Value::Object(defaults) => defaults.into_iter().for_each(|(key, value)| {
                    members.entry(key).or_insert(value);
                }),
                _ => self.complain(path, line, "`<<` merges a set of keys; give it an alias of one"),
            }
        }
        Ok(members.into())
    }

    /// Notes the line of a key, and returns its path.
    fn enter(&mut self, parent: &str, key: &str, line: usize) -> String {
        let path = if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") };
        self.lines.0.insert(path.clone(), line);
        path
    }

    /// Whether the event is a value that nobody wrote.
    fn is_implied(&self, at: usize) -> bool {
        self.events.get(at).is_some_and(|(event, span)| {
            matches!(event.scalar(), Some((text, ScalarStyle::Plain { .. })) if text.is_empty() || span.is_empty())
        })
    }

    fn take_end(&mut self) -> bool {
        let is_end = self.events.get(self.at).is_none_or(|(event, _)| !event.is_node());
        self.at += usize::from(is_end);
        is_end
    }

    fn line(&self) -> usize {
        self.events.get(self.at).map_or(1, |(_, span)| span.start.line())
    }

    fn complain(&mut self, key: &str, line: usize, message: &str) {
        if self.problems.len() < MOST_PROBLEMS {
            self.problems.push(Problem { line: Some(line), ..problem(key, message) });
        }
    }
}
