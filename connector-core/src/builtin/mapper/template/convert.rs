//! Declared types. A conversion works on the text of a value, so it rounds nothing.

use super::dates::{Dates, Times};
use super::numbers::{self, NumberStyle};
use crate::json::Node;
use crate::model::Typed;
use crate::{Error, Result};

pub(super) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Date(Dates),
    DateTime(Times),
}

impl Type {
    /// Reads the settings `as`, `format` and `zone`.
    pub(super) fn parse(name: Option<&str>, formats: Option<&[&str]>, zone: Option<&str>) -> Result<Option<Self>> {
        Ok(Some(match name {
            Some("datetime") => Self::DateTime(Times::parse(formats, zone)?),
            _ if zone.is_some() => return Err(Error::setting("zone", "this describes a time; add `as: datetime`")),
            Some("date") => Self::Date(Dates::parse(formats)?),
            _ if formats.is_some() => {
                return Err(Error::setting("format", "this describes a date; add `as: date` or `as: datetime`"));
            }
            None => return Ok(None),
            Some("string") => Self::String,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number,
            Some("boolean") => Self::Boolean,
            Some(other) => {
                let message =
                    format!("`{other}` is not a type; use string, integer, number, boolean, date or datetime");
                return Err(Error::setting("as", message));
            }
        }))
    }

    /// The value of this type that the text stands for, or why there is none.
    pub(super) fn convert<'a>(&self, text: &'a str, style: NumberStyle) -> Result<Node<'a>, String> {
        let trimmed = text.trim();
        let is_cell = style == NumberStyle::Cell(Typed::Plain);
        match self {
            Self::String => Ok(Node::Text(text.into())),
            Self::Integer => Ok(Node::Number(numbers::integer(trimmed, style)?)),
            Self::Number => Ok(Node::Number(numbers::number(trimmed, style)?)),
            Self::Boolean => boolean(trimmed).map(Node::Bool).ok_or_else(|| {
                "is none of true, false, yes, no, 1 and 0; correct it, or translate it with `lookup`".into()
            }),
            Self::Date(dates) => dates.convert(trimmed, is_cell).map(Node::from),
            Self::DateTime(times) => times.convert(trimmed, is_cell).map(Node::from),
        }
    }
}

fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_one_of(["true", "yes", "1"]) { Some(true) } else { is_one_of(["false", "no", "0"]).then_some(false) }
}
