//! Builds the tree with serde_json, one level at a time: `RawValue` is its only way to a number's text.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer as _, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error};

use super::Node;
use crate::model::Limits;

impl<'a> Node<'a> {
    /// Parses text that is nested no deeper than anything that we accept.
    pub(crate) fn parse(text: &'a str) -> Result<Self, Error> {
        Self::parse_within(text, Limits::DEEPEST)
    }

    /// Parses text that is nested at most `depth` deep. The error never quotes the text.
    pub(crate) fn parse_within(text: &'a str, depth: usize) -> Result<Self, Error> {
        if is_deeper_than(text, depth) {
            return Err(Error::custom(format_args!("it is nested more than {depth} deep")));
        }
        match text.trim_ascii_start().as_bytes().first() {
            Some(b'{' | b'[') => value(text.trim_ascii_start()),
            _ => value(serde_json::from_str::<&RawValue>(text)?.get()),
        }
    }
}

/// `text` is a container, or a scalar that serde_json has already checked.
fn value(text: &str) -> Result<Node<'_>, Error> {
    Ok(match text.as_bytes().first() {
        Some(b'{') => {
            let mut parser = Deserializer::from_str(text);
            let members = parser.deserialize_map(Members)?;
            parser.end()?;
            Node::Object(members)
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            Node::List(items.into_iter().map(|item| value(item.get())).collect::<Result<_, _>>()?)
        }
        Some(b'"') if text.contains('\\') => Node::Text(Cow::Owned(serde_json::from_str(text)?)),
        Some(b'"') => Node::Text(Cow::Borrowed(&text[1..text.len() - 1])),
        Some(b't') => Node::Bool(true),
        Some(b'f') => Node::Bool(false),
        Some(b'n') => Node::Null,
        _ => Node::Number(Cow::Borrowed(text)),
    })
}

struct Members;

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(Cow<'a, str>, Node<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((Key(key), raw)) = map.next_entry::<Key<'a>, &RawValue>()? {
            members.push((key, value(raw.get()).map_err(A::Error::custom)?));
        }
        Ok(members)
    }
}

/// Checked before parsing, because each level reads its text again.
fn is_deeper_than(text: &str, limit: usize) -> bool {
    if text.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() <= limit {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    text.bytes().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}
