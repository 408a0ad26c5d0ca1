//! Builds the tree with serde_json, one level at a time: `RawValue` is its only way to a number's text.

use std::borrow::Cow;

use serde::de::Error as _;
use serde_json::Error;
use serde_json::value::RawValue;

use super::Node;
use super::raw::children;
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
        let start = text.trim_start_matches([' ', '\t', '\r', '\n']);
        match start.as_bytes().first() {
            Some(b'{' | b'[') => value(start),
            _ => value(serde_json::from_str::<&RawValue>(text)?.get()),
        }
    }
}

/// `text` is a container, or a scalar that serde_json has already checked.
fn value(text: &str) -> Result<Node<'_>, Error> {
    Ok(match text.as_bytes().first() {
        Some(b'{') => {
            // A guess from the length saves most of the regrowing.
            let mut members = Vec::with_capacity((text.len() / 24).min(32));
            children(text, |key, text| value(text).map(|value| members.push((key.unwrap_or_default(), value))))??;
            Node::Object(members)
        }
        Some(b'[') => {
            let mut items = Vec::new();
            children(text, |_, text| value(text).map(|item| items.push(item)))??;
            Node::List(items)
        }
        Some(b'"') if text.contains('\\') => Node::Text(Cow::Owned(serde_json::from_str(text)?)),
        Some(b'"') => Node::Text(Cow::Borrowed(&text[1..text.len() - 1])),
        Some(b't') => Node::Bool(true),
        Some(b'f') => Node::Bool(false),
        Some(b'n') => Node::Null,
        _ => Node::Number(Cow::Borrowed(text)),
    })
}

/// Checked before parsing, because each level reads its text again.
fn is_deeper_than(text: &str, limit: usize) -> bool {
    if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(limit).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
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
