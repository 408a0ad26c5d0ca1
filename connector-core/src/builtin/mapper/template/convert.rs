//! Declared types. A conversion works on the text of a value, so it rounds nothing.

use std::fmt::Write as _;

use chrono::format::{Item, Numeric, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, NaiveDate};

use super::numbers::{self, NumberStyle};
use crate::encoding::is_digits;
use crate::json::Node;
use crate::model::Typed;
use crate::{Error, Result};

pub(super) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Date(DateFormat),
}

impl Type {
    /// Reads the settings `as` and `format`.
    pub(super) fn parse(name: Option<&str>, format: Option<&str>) -> Result<Option<Self>> {
        Ok(Some(match (name, format) {
            (Some("date"), format) => Self::Date(DateFormat::parse(format.unwrap_or("%Y-%m-%d"))?),
            (_, Some(_)) => return Err(Error::setting("format", "this describes a date; add `as: date`")),
            (None, None) => return Ok(None),
            (Some("string"), None) => Self::String,
            (Some("integer"), None) => Self::Integer,
            (Some("number"), None) => Self::Number,
            (Some("boolean"), None) => Self::Boolean,
            (Some(other), None) => {
                let message = format!("`{other}` is not a type; use string, integer, number, boolean or date");
                return Err(Error::setting("as", message));
            }
        }))
    }

    /// The value of this type that the text stands for, or why there is none.
    pub(super) fn convert<'a>(&self, text: &'a str, style: NumberStyle) -> Result<Node<'a>, String> {
        let trimmed = text.trim();
        match self {
            Self::String => Ok(Node::Text(text.into())),
            Self::Integer => Ok(Node::Number(numbers::integer(trimmed, style)?)),
            Self::Number => Ok(Node::Number(numbers::number(trimmed, style)?)),
            Self::Boolean => boolean(trimmed).map(Node::Bool).ok_or_else(|| {
                "is none of true, false, yes, no, 1 and 0; correct it, or translate it with `lookup`".into()
            }),
            Self::Date(format) => (trimmed.get(..10).filter(|_| style == NumberStyle::Cell(Typed::Plain)))
                .and_then(|iso| iso.parse().ok())
                .or_else(|| format.read(trimmed))
                .map(|date| date.to_string().into())
                .ok_or_else(|| format!("is not a date in the format `{}`; correct it, or the `format`", format.text)),
        }
    }
}

fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_one_of(["true", "yes", "1"]) { Some(true) } else { is_one_of(["false", "no", "0"]).then_some(false) }
}

pub(super) struct DateFormat {
    text: String,
    items: Vec<Item<'static>>,
    /// The length of a date with every field padded.
    full_length: usize,
}

impl DateFormat {
    fn parse(text: &str) -> Result<Self> {
        let wrong =
            |cause: &str| Error::setting("format", format!("`{text}` {cause}; write it like %d/%m/%Y, for 31/12/2026"));
        let items = StrftimeItems::new(text).parse_to_owned().map_err(|_| wrong("is not a date format"))?;
        if items.iter().any(|item| matches!(item, Item::Numeric(Numeric::YearMod100 | Numeric::IsoYearMod100, _))) {
            return Err(wrong("has a two-digit year, whose century would be a guess"));
        }
        // A format is usable if it can read what it writes.
        let moment = DateTime::UNIX_EPOCH;
        let mut sample = String::new();
        let written = write!(sample, "{}", moment.format_with_items(items.iter()));
        let format = Self { text: text.to_owned(), items, full_length: sample.len() };
        if written.is_err() || format.read(&sample) != Some(moment.date_naive()) {
            return Err(wrong("does not give a year, a month and a day"));
        }
        Ok(format)
    }

    /// The date as written. A time or a zone beside it is read, and left out.
    fn read(&self, text: &str) -> Option<NaiveDate> {
        // With no separators, 2026111 could be January or November.
        if is_digits(text) && text.len() != self.full_length {
            return None;
        }
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, self.items.iter()).ok()?;
        // chrono would take 1/2/26 for the year 26.
        parsed.to_naive_date().ok().filter(|date| (1000..=9999).contains(&date.year()))
    }
}
