//! The rows of delimited text, through csv-core, with the check of quotes that it leaves out.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::{MOST_COLUMNS, Row};
use crate::encoding::{lines, without_bom};

const BAD_QUOTES: &str =
    "a quote in the row is not closed, or has text after it; close it, and double a quote inside a cell";
const FOLDED: &str = "a quoted cell holds what look like other rows, as two stray quotes make; remove them, \
                      or say in `format.multiline` whether cells span lines";
const NO_BREAK: &[u8] = "\u{a0}".as_bytes();
const NOT_UTF8: &str = "the text is not UTF-8; save it as CSV UTF-8, or set `format.encoding`, such as to windows-1252";

/// A row, which may be blank, and where it lies.
pub(super) struct Line<'a> {
    pub(super) row: Row<'a>,
    /// With its ending.
    pub(super) span: Range<usize>,
    /// The parser came to the end of the text, so more text might change the row.
    pub(super) met_end: bool,
}

impl Line<'_> {
    pub(super) fn is_blank(&self) -> bool {
        self.row.cells.is_empty() && self.row.fault.is_none()
    }
}

pub(super) struct Lines<'a> {
    text: &'a [u8],
    at: usize,
    number: u32,
    separator: u8,
    multiline: Option<bool>,
    parser: Reader,
    /// Bytes that may still be read a second time after a bad quote. It keeps the work linear.
    reread_budget: usize,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a [u8], separator: u8, multiline: Option<bool>) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { text, at: 0, number: 0, separator, multiline, parser, reread_budget: text.len().saturating_mul(4) }
    }

    /// Reads cells up to the end of the row.
    fn read_row(&mut self) -> Row<'a> {
        let mut row = Row::default();
        let mut column = 0;
        let mut is_padded = false;
        let start = self.at;
        self.parser.reset();
        self.at = self.text.len() - without_bom(&self.text[self.at..]).len();
        loop {
            // The parser would not see a quote that follows a space.
            let spaces: &[&[u8]] = if self.separator == b' ' { &[NO_BREAK] } else { &[b" ", NO_BREAK] };
            let unpadded = self.at;
            while let Some(space) = spaces.iter().find(|space| self.text[self.at..].starts_with(space)) {
                self.at += space.len();
            }
            is_padded |= self.at > unpadded;
            let (written, is_last) = self.read_field();
            match unquoted(written).map(unwrapped) {
                Ok(cell) if cell.is_empty() => {}
                Ok(cell) if row.cells.len() <= MOST_COLUMNS => row.cells.push((column, cell)),
                Ok(_) => {}
                Err(fault) => row.fault = row.fault.filter(|first| *first == BAD_QUOTES).or(Some(fault)),
            }
            column += 1;
            if is_last {
                break;
            }
        }
        if row.fault != Some(BAD_QUOTES) && lines(&self.text[start..self.at]).nth(1).is_some() {
            let is_fold = |(at, cell): &(usize, Cow<'_, str>)| self.is_fold(cell, *at, column - 1 - at, is_padded);
            row.fault = match self.multiline {
                Some(false) => Some(BAD_QUOTES),
                None if row.cells.iter().any(is_fold) => Some(FOLDED),
                _ => row.fault,
            };
        }
        Row { width: Some(column), is_padded, ..row }
    }

    /// Whether the lines of a cell, with so many cells before and after it, would be whole rows without its quotes.
    fn is_fold(&self, cell: &str, before: usize, after: usize, is_padded: bool) -> bool {
        // In prose, a space follows a comma.
        let may_be_prose = !is_padded && self.separator == b',';
        let separators = |line: &[u8]| {
            let found = memchr::memchr_iter(self.separator, line);
            found.filter(|at| !may_be_prose || line.get(at + 1) != Some(&b' ')).count()
        };
        let mut counts = Vec::from_iter(lines(cell.as_bytes()).map(separators));
        counts.extend(cell.ends_with(['\r', '\n']).then_some(0));
        let [first, between @ .., last] = &counts[..] else { return false };
        (*first, *last) == (after, before) || between.iter().any(|count| *count >= (before + after).max(1))
    }

    /// A field as it is written, and whether it ends the row.
    fn read_field(&mut self) -> (&'a [u8], bool) {
        let start = self.at;
        // The parser would pass over a blank line, which has a number too.
        if let Some(b'\r' | b'\n') = self.text.get(start) {
            self.at += 1;
            return (&[], true);
        }
        let mut unquoted = [0; 128];
        while self.at < self.text.len() {
            let (result, read, _) = self.parser.read_field(&self.text[self.at..], &mut unquoted);
            self.at += read;
            if let ReadFieldResult::Field { record_end } = result {
                return (&self.text[start..self.at - 1], record_end);
            }
        }
        (&self.text[start..], true)
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let start = self.at;
        self.text.get(start)?;
        self.number = self.number.saturating_add(1);
        let row = Row { number: self.number, ..self.read_row() };
        let met_end = self.at == self.text.len();
        if self.text[self.at - 1..].starts_with(b"\r\n") {
            self.at += 1;
        }
        // An open quote swallows the lines after it. They are read again, so that it costs only its own.
        if row.fault == Some(BAD_QUOTES) {
            let end = start + lines(&self.text[start..]).next().map_or(0, <[u8]>::len);
            if let Some(left) = self.reread_budget.checked_sub(self.at.saturating_sub(end)) {
                (self.at, self.reread_budget) = (end, left);
            }
        }
        Some(Line { row, span: start..self.at, met_end })
    }
}

/// `="0012"` is how a program keeps a spreadsheet from dropping the zeros.
pub(super) fn unwrapped(cell: Cow<'_, str>) -> Cow<'_, str> {
    let wrapped = cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"'));
    let text = wrapped.filter(|text| !text.replace("\"\"", "").contains('"')).map(|text| text.replace("\"\"", "\""));
    text.map_or(cell, Cow::from)
}

/// Spaces around a cell are layout, unless they are inside its quotes.
fn unquoted(written: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let text = |bytes| str::from_utf8(bytes).map_err(|_| NOT_UTF8);
    let Some(opened) = written.strip_prefix(b"\"") else { return text(written).map(|text| text.trim().into()) };
    let (inner, after) = opened.split_at(memchr::memrchr(b'"', opened).ok_or(BAD_QUOTES)?);
    if !text(&after[1..]).is_ok_and(|after| after.trim().is_empty()) {
        return Err(BAD_QUOTES);
    }
    if !inner.contains(&b'"') {
        return text(inner).map(Cow::from);
    }
    if inner.chunk_by(|left, right| left == right).any(|run| run[0] == b'"' && run.len() % 2 == 1) {
        return Err(BAD_QUOTES);
    }
    Ok(text(inner)?.replace("\"\"", "\"").into())
}
