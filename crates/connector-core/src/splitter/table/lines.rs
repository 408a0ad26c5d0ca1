//! The rows of delimited text, through csv-core, with the check of quotes that it leaves out.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::{MOST_COLUMNS, Row};
use crate::splitter::text::{MARK, lines};

const BAD_QUOTES: &str =
    "a quote in the row is not closed, or has text after it; close it, and double a quote inside a cell";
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
    parser: Reader,
    /// Bytes that may still be read a second time after a bad quote. It keeps the work linear.
    patience: usize,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a [u8], separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { text, at: 0, number: 0, separator, parser, patience: text.len().saturating_mul(4) }
    }

    /// Reads cells up to the end of the row.
    fn read_row(&mut self) -> Row<'a> {
        let mut row = Row::default();
        let mut column = 0;
        self.parser.reset();
        if self.text[self.at..].starts_with(MARK) {
            self.at += MARK.len();
        }
        loop {
            // The parser would not see a quote that follows a space.
            let is_padding = |byte: &&u8| **byte == b' ' && self.separator != b' ';
            self.at += self.text[self.at..].iter().take_while(is_padding).count();
            let (written, is_last) = self.read_field();
            match cell(written) {
                Ok(cell) if cell.is_empty() => {}
                Ok(cell) if row.cells.len() <= MOST_COLUMNS => row.cells.push((column, cell)),
                Ok(_) => {}
                Err(fault) => row.fault = row.fault.filter(|first| *first == BAD_QUOTES).or(Some(fault)),
            }
            column += 1;
            if is_last {
                return Row { width: Some(column), ..row };
            }
        }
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
            if let Some(left) = self.patience.checked_sub(self.at.saturating_sub(end)) {
                (self.at, self.patience) = (end, left);
            }
        }
        Some(Line { row, span: start..self.at, met_end })
    }
}

/// Spaces around a cell are layout, unless they are inside its quotes.
fn cell(written: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let text = |bytes| str::from_utf8(bytes).map_err(|_| NOT_UTF8);
    let Some(opened) = written.strip_prefix(b"\"") else { return text(written.trim_ascii()).map(Cow::from) };
    let inner = opened.trim_ascii_end().strip_suffix(b"\"").ok_or(BAD_QUOTES)?;
    if !inner.contains(&b'"') {
        return text(inner).map(Cow::from);
    }
    if inner.chunk_by(|left, right| left == right).any(|run| run[0] == b'"' && run.len() % 2 == 1) {
        return Err(BAD_QUOTES);
    }
    Ok(text(inner)?.replace("\"\"", "\"").into())
}
