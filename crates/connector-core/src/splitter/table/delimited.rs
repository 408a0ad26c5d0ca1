//! CSV and TSV.

use std::cmp::Reverse;

use bytes::Bytes;

use super::header::Header;
use super::lines::{Line, Lines};
use super::{SAMPLE, Table};
use crate::Result;
use crate::splitter::text::{MARK, lines, require_text, to_utf8};
use crate::splitter::{Items, unreadable};

/// What stands above the records of one text.
pub(in crate::splitter) struct Head {
    separator: u8,
    header: Header,
    /// Where the first record may start.
    pub(in crate::splitter) end: usize,
    rows: u32,
    /// Put before any rows of the text, it makes a text that is read in the same way.
    pub(in crate::splitter) bytes: Vec<u8>,
}

impl Head {
    /// `marked` says that the text is known to be UTF-8, whatever `encoding` says now or later.
    pub(in crate::splitter) fn find(table: &Table, text: &[u8], marked: bool, is_proven: bool) -> Result<Self> {
        require_text(text)?;
        // Excel's hint, which it does not count as a row.
        let (hinted, start) = match lines(text).next().map(|line| (line, line.len())) {
            Some(([b's', b'e', b'p', b'=', hint, b'\r' | b'\n', ..], length)) if can_separate(*hint) => {
                (Some(*hint), length)
            }
            _ => (None, 0),
        };
        let separator = table.separator.or(hinted).map_or_else(|| detect(table, &text[start..]), Ok)?;
        let (rows, ends): (Vec<_>, Vec<_>) =
            sample(table, &text[start..], separator).map(|line| (line.row, start + line.span.end)).unzip();
        let header = Header::find(table, &rows, is_proven)?;
        if let [name] = &header.names[..]
            && table.columns.is_empty()
            && SEPARATORS.iter().any(|other| name.as_bytes().contains(other))
        {
            return Err(unreadable(
                "the header is one cell that holds separators; correct `format.separator`, or list it in `format.columns`",
            ));
        }
        let end = ends[header.place];
        let mut bytes = hint_line(separator, marked);
        bytes.extend(&text[start..end]);
        Ok(Self { separator, rows: rows[header.place].number, header, end, bytes })
    }

    /// The length and the number of the whole rows that `text`, which more will follow, starts with.
    ///
    /// With `impatient`, a quote that is still open is taken for a mistake.
    pub(in crate::splitter) fn whole_rows(&self, text: &[u8], impatient: bool) -> (usize, u32) {
        let is_whole = |line: &Line<'_>| !line.met_end || impatient && line.span.end < text.len();
        Lines::new(text, self.separator)
            .take_while(is_whole)
            .last()
            .map_or((0, 0), |line| (line.span.end, line.row.number))
    }
}

pub(super) fn split(table: &Table, body: &Bytes, items: &mut Items<'_>) -> Result<()> {
    let text = to_utf8(body, table.encoding)?;
    if matches!(text.trim_ascii_start(), [b'{', b'"' | b'\r' | b'\n' | b' ', ..] | [b'[', b'{' | b'\r' | b'\n', ..]) {
        return Err(unreadable("the body is JSON, not a table; send it as application/json, or correct `format.kind`"));
    }
    let head = Head::find(table, &text, text.as_ptr() != body.as_ptr(), items.is_later_part())?;
    let records = &text[head.end..];
    for line in Lines::new(records, head.separator).filter(|line| !line.is_blank()) {
        items.at_row(head.rows.saturating_add(line.row.number));
        match head.header.record(&line.row) {
            Some(Ok(json)) => items.record(json)?,
            Some(Err(reason)) => items.reject([&head.bytes, &records[line.span]].concat(), reason)?,
            None => {}
        }
    }
    Ok(())
}

pub(super) fn hint_line(separator: u8, marked: bool) -> Vec<u8> {
    [if marked { MARK } else { &[] }, b"sep=", &[separator, b'\n']].concat()
}

pub(super) fn can_separate(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"\"\r\n\0".contains(&byte)
}

const SEPARATORS: [u8; 4] = *b",;\t|";

fn sample<'a>(table: &Table, text: &'a [u8], separator: u8) -> impl Iterator<Item = Line<'a>> {
    Lines::new(text, separator).filter(|line| !line.is_blank() && !table.is_above_header(&line.row)).take(SAMPLE)
}

/// The separator that divides the most rows, then the most evenly, then into the most cells.
fn detect(table: &Table, text: &[u8]) -> Result<u8> {
    let mut scores = SEPARATORS.map(|separator| {
        let widths: Vec<usize> = sample(table, text, separator).filter_map(|line| line.row.width).collect();
        let divided = || widths.iter().filter(|width| **width > 1);
        let even = divided().map(|width| (divided().filter(|other| *other == width).count(), *width)).max();
        (even.filter(|_| divided().count() * 2 > widths.len()).map(|even| (divided().count(), even)), separator)
    });
    scores.sort_by_key(|(score, _)| Reverse(*score));
    let is_tabbed =
        table.usual_separator == b'\t' && scores.iter().any(|(score, byte)| score.is_some() && *byte == b'\t');
    match scores {
        _ if is_tabbed => Ok(b'\t'),
        [(None, _), ..] => Ok(table.usual_separator),
        [(best, one), (next, other), ..] if best == next => Err(unreadable(format_args!(
            "both {:?} and {:?} could be the separator; set `format.separator`",
            char::from(one),
            char::from(other)
        ))),
        [(_, separator), ..] => Ok(separator),
    }
}
