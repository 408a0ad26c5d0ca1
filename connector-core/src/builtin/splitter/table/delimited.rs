//! CSV and TSV.

use std::cmp::Reverse;

use bytes::Bytes;

use super::header::Header;
use super::lines::{Line, Lines};
use super::search::header_in;
use super::{SAMPLE, Table};
use crate::encoding::{BOM, lines, require_text};
use crate::model::Columns;
use crate::splitter::Items;
use crate::{Error, Result};

/// What stands above the records of one text.
pub(crate) struct Head {
    separator: u8,
    header: Header,
    /// Where the first record may start.
    pub(crate) end: usize,
    rows: u32,
    marked: bool,
    /// Put before any rows of the text, it makes a text that is read in the same way.
    pub(crate) bytes: Vec<u8>,
}

impl Head {
    /// `marked` says that the text is known to be UTF-8, whatever `encoding` says now or later.
    pub(crate) fn find(table: &Table, text: &[u8], marked: bool, is_proven: bool) -> Result<Self> {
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
        let place = header_in(table, &rows, is_proven)?;
        let header = Header::checked(table, &rows[place])?;
        if let [name] = &header.names[..]
            && table.columns.is_empty()
            && SEPARATORS.iter().any(|other| name.as_bytes().contains(other))
        {
            let hint = "correct `format.separator`, or list it in `format.columns`";
            return Err(Error::invalid(format!("the header is one cell that holds separators; {hint}")));
        }
        let end = ends[place];
        let mut bytes = above_header(separator, marked, 1);
        bytes.extend(&text[start..end]);
        Ok(Self { separator, rows: rows[place].number, marked, header, end, bytes })
    }

    /// The length and the number of the whole rows that `text`, which more will follow, starts with.
    ///
    /// With `ends_open_quote`, a quote that is still open is taken for a mistake.
    pub(crate) fn whole_rows(&mut self, table: &Table, text: &[u8], ends_open_quote: bool) -> (usize, u32) {
        let is_whole = |line: &Line<'_>| !line.met_end || ends_open_quote && line.span.end < text.len();
        Lines::new(text, self.separator, table.multiline).take_while(is_whole).fold((0, 0), |_, line| {
            if let Some(next) = self.header.next(table, &line.row) {
                self.replace(next, &text[line.span.clone()]);
            }
            (line.span.end, line.row.number)
        })
    }

    /// Puts a later header in the row of the first, so that `header_row` and the rows' numbers still hold.
    fn replace(&mut self, header: Header, line: &[u8]) {
        self.bytes = [&above_header(self.separator, self.marked, self.rows), line].concat();
        self.header = header;
    }
}

pub(super) fn split(table: &Table, body: &Bytes, items: &mut Items<'_>) -> Result<()> {
    let text = items.0.text(body, table.encoding)?;
    if matches!(text.trim_ascii_start(), [b'{', b'"' | b'\r' | b'\n' | b' ', ..] | [b'[', b'{' | b'\r' | b'\n', ..]) {
        let hint = "send it as application/json, or correct `format.kind`";
        return Err(Error::invalid(format!("the body is JSON, not a table; {hint}")));
    }
    let is_proven = items.0.is_later_part() || items.0.is_rejected_row();
    let mut head = Head::find(table, &text, text.as_ptr() != body.as_ptr(), is_proven)?;
    let records = &text[head.end..];
    let columns = if b";\t".contains(&head.separator) { Columns::Semicolons } else { Columns::Csv };
    for line in Lines::new(records, head.separator, table.multiline).filter(|line| !line.is_blank()) {
        let written = &records[line.span];
        items.at_row(head.rows.saturating_add(line.row.number));
        let alone = || [&head.bytes, written].concat();
        if let Some(next) = head.header.emit(table, &line.row, columns, items, alone)? {
            head.replace(next, written);
        }
    }
    Ok(())
}

/// The start of a text whose header is to be the row of this number.
pub(super) fn above_header(separator: u8, marked: bool, number: u32) -> Vec<u8> {
    [if marked { BOM } else { &[] }, b"sep=", &[separator], &b"\n".repeat(number as usize)].concat()
}

pub(super) fn can_separate(byte: u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric() && !b"\"\r\n\0".contains(&byte)
}

const SEPARATORS: [u8; 4] = *b",;\t|";

fn sample<'a>(table: &Table, text: &'a [u8], separator: u8) -> impl Iterator<Item = Line<'a>> {
    let filled = Lines::new(text, separator, table.multiline).filter(|line| !line.is_blank());
    filled.filter(|line| !table.is_above_header(&line.row)).take(SAMPLE)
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
        [(best, one), (next, other), ..] if best == next => Err(Error::invalid(format_args!(
            "both {:?} and {:?} could be the separator; set `format.separator`",
            char::from(one),
            char::from(other)
        ))),
        [(_, separator), ..] => Ok(separator),
    }
}
