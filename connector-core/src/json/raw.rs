//! Looks into JSON text without building a tree, so that each part keeps its own bytes and its own faults.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error};

/// Calls `visit` with the key and the text of each member of an object, or with each item of a list.
///
/// The outer error is the text's. After an error from `visit`, the rest is only checked.
pub(crate) fn children<'a, E>(
    container: &'a str,
    mut visit: impl FnMut(Option<Cow<'a, str>>, &'a str) -> Result<(), E>,
) -> Result<Result<(), E>, Error> {
    let mut outcome = Ok(());
    let mut parser = Deserializer::from_str(container);
    parser.deserialize_any(Children(|key, child| {
        if outcome.is_ok() {
            outcome = visit(key, child);
        }
    }))?;
    parser.end()?;
    Ok(outcome)
}

/// Whether the text of an object or a list holds nothing.
pub(crate) fn is_empty(container: &str) -> bool {
    container.get(1..).is_some_and(|inside| inside.trim_ascii_start().len() == 1)
}

/// What a value is, for messages that must not quote it.
pub(crate) fn describe(value: &str) -> &'static str {
    match value.as_bytes().first() {
        Some(b'{') => "an object",
        Some(b'[') => "a list",
        Some(b'"') => "text",
        Some(b't' | b'f') => "a boolean",
        Some(b'n') => "null",
        _ => "a number",
    }
}

/// The parser's complaint without its place, so that equal causes read the same.
pub(crate) fn cause(error: &Error) -> String {
    error.to_string().split(" at line ").next().unwrap_or_default().to_owned()
}

struct Children<F>(F);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a, F: FnMut(Option<Cow<'a, str>>, &'a str)> Visitor<'a> for Children<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key<'a>, &RawValue>()? {
            (self.0)(Some(key), value.get());
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> Result<(), A::Error> {
        while let Some(item) = list.next_element::<&RawValue>()? {
            (self.0)(None, item.get());
        }
        Ok(())
    }
}
