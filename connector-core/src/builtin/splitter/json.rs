//! JSON and JSON Lines.

use bytes::Bytes;
use encoding_rs::UTF_8;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::encoding::{lines, require_text, without_bom};
use crate::json::raw;
use crate::splitter::{Decimal, Items, Splitter};
use crate::{Error, Result};

/// One JSON document, or one on each line.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JsonSettings {
    /// The mark before the decimals of numbers that are written as text.
    #[serde(rename = "decimal")]
    _decimal: Option<Decimal>,
}

/// Reads either form, since senders label them loosely. The label decides only for a body that is neither.
pub(super) struct JsonSplitter {
    labelled_lines: bool,
}

impl JsonSplitter {
    pub(super) const DOCUMENT: Self = Self { labelled_lines: false };
    pub(super) const LINES: Self = Self { labelled_lines: true };
}

impl Splitter for JsonSplitter {
    fn split(&self, body: &Bytes, items: &mut Items<'_>) -> Result<()> {
        let body = items.0.text(body, UTF_8)?;
        require_text(&body)?;
        let expects_lines = self.labelled_lines || items.0.is_later_part();
        let is_one_line = |text: &str| text.starts_with('{') && !text.contains(['\n', '\r']);
        match document(&body) {
            Ok(text) if expects_lines && is_one_line(text) => {}
            Ok(text) => return split_document(&body, text, items),
            Err(_) if looks_like_lines(&body) || expects_lines && !looks_like_document(&body) => {}
            Err(fault) => return Err(Error::invalid(fault)),
        }
        for (line, row) in lines(&body).zip(1..) {
            // Files that were joined end to end keep their byte order marks.
            let line = without_bom(line).trim_ascii();
            if !line.is_empty() {
                items.at_row(row);
                items.envelope(body.slice_ref(line))?;
            }
        }
        Ok(())
    }
}

/// The one JSON value that the body is, or why it is not one.
fn document(body: &[u8]) -> Result<&str, String> {
    let text = str::from_utf8(body).map_err(|error| {
        let line = lines(&body[..=error.valid_up_to()]).count();
        format!("the body is not UTF-8 at line {line}; save it as UTF-8")
    })?;
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => Ok(text.trim_ascii()),
        Err(error) if text.trim_start().starts_with(['{', '[']) => {
            Err(format!("the body is not JSON: {error}; correct it and send it again"))
        }
        Err(_) => Err("the body does not start with { or [, so it is not JSON; remove any comment or other text \
             before the JSON, or for a table set `format.kind` or send it as text/csv"
            .to_owned()),
    }
}

fn split_document(body: &Bytes, document: &str, items: &mut Items<'_>) -> Result<()> {
    if document.starts_with('[') {
        raw::children(document, |_, item| items.0.checked_envelope(body, item, false)).map_err(Error::invalid)?
    } else {
        items.0.checked_envelope(body, document, true)
    }
}

/// Whether the first line stands alone, or else half of the first ten do.
pub(super) fn looks_like_lines(body: &[u8]) -> bool {
    let stands_alone =
        |line: &[u8]| matches!(line.first(), Some(b'{' | b'[')) && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let first: Vec<&[u8]> = lines(body).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).take(10).collect();
    let [opening, _, ..] = first[..] else { return false };
    stands_alone(opening)
        || !opening.starts_with(b"[") && first.iter().filter(|line| stands_alone(line)).count() * 2 >= first.len()
}

/// Whether it opens as a list or an indented object does.
pub(super) fn looks_like_document(body: &[u8]) -> bool {
    matches!(lines(body.trim_ascii_start()).next().map(<[u8]>::trim_ascii), Some([b'[', ..] | b"{"))
}
