//! xlsx.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Cursor;

use calamine::{DataRef, DataType as _, Reader as _, Xlsx};

use super::archive::{Archive, damaged};
use super::cell::{Cell, Style};
use super::delimited::above_header;
use super::header::Header;
use super::search::header_in;
use super::sheets::{self, Workbook};
use super::{MOST_COLUMNS, Row, SAMPLE, Table, lost};
use crate::model::Columns;
use crate::splitter::Items;
use crate::{Error, Result};

const MOST_ROWS: u32 = 1 << 20;

pub(super) fn split(table: &Table, body: &[u8], items: &mut Items<'_>) -> Result<()> {
    let limit = table.limits.payload_bytes as u64;
    let Archive { bytes, asks_to_calculate } = Archive::open(body, limit, items.0.room() as u64)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheet = sheets::choose(table, &mut workbook)?;
    let uncalculated = uncalculated(&mut workbook, &sheet, asks_to_calculate)?;
    let mut records = Records { table, sample: Vec::new(), header: None };
    read_rows(table, &mut workbook, &sheet, &uncalculated, |row| records.take(row, items))?;
    records.find_header(items)
}

/// Makes records of rows, once enough have come to find the header.
struct Records<'t> {
    table: &'t Table,
    sample: Vec<Row<'static>>,
    /// With the number of the first header's row.
    header: Option<(u32, Header)>,
}

impl Records<'_> {
    fn take(&mut self, row: Row<'_>, items: &mut Items<'_>) -> Result<()> {
        let table = self.table;
        let Some((number, header)) = &mut self.header else {
            self.sample.extend(Some(row).filter(|row| !table.is_above_header(row)).map(owned));
            return if self.sample.len() < SAMPLE { Ok(()) } else { self.find_header(items) };
        };
        items.at_row(row.number);
        let alone = || as_text(table, *number, header, &row);
        if let Some(next) = header.emit(table, &row, Columns::Workbook, items, alone)? {
            *header = next;
        }
        Ok(())
    }

    fn find_header(&mut self, items: &mut Items<'_>) -> Result<()> {
        if self.header.is_some() {
            return Ok(());
        }
        let sample = std::mem::take(&mut self.sample);
        let place = header_in(self.table, &sample, false)?;
        self.header = Some((sample[place].number, Header::checked(self.table, &sample[place])?));
        sample.into_iter().skip(place + 1).try_for_each(|row| self.take(row, items))
    }
}

/// The formulas that a program wrote and nothing has calculated. Such a program leaves them empty, or saves a 0.
fn uncalculated(workbook: &mut Workbook, sheet: &str, asks_to_calculate: bool) -> Result<HashSet<(u32, u32)>> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut found = HashSet::new();
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let is_zero = || cell.value.get_float().or(cell.value.get_datetime().map(|it| it.as_f64())) == Some(0.0);
        // An array formula stands only in the first of its cells.
        let is_formula =
            cell.formula.is_some() || is_zero() && found.contains(&(cell.pos.0.wrapping_sub(1), cell.pos.1));
        if is_formula && (cell.value == DataRef::Empty || asks_to_calculate && is_zero()) {
            found.insert(cell.pos);
        }
    }
    Ok(found)
}

/// Visits each row that has a cell of its own.
fn read_rows(
    table: &Table,
    workbook: &mut Workbook,
    sheet: &str,
    uncalculated: &HashSet<(u32, u32)>,
    mut visit: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<()> {
    let merged = workbook.merge_cells_by_sheet_name(sheet).map_err(damaged)?;
    let last_lines = HashMap::<_, _>::from_iter(merged.iter().map(|area| (area.start, area.end.0)));
    let is_1904 = workbook.has_1904_epoch();
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut styles = HashMap::new();
    let mut last = None;
    let mut bytes = 0;
    // By column, the cells of the row in hand, each with the last line that it spans.
    let mut open = BTreeMap::<usize, (u32, Cell<'_>)>::new();
    let mut line_in_hand = None;
    while let Some((found, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let place @ (line, column) = found.get_position();
        if last.replace(place) >= Some(place) || line >= MOST_ROWS || column as usize >= MOST_COLUMNS {
            return Err(damaged(()));
        }
        let format = || cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let cell = match uncalculated.contains(&place) {
            true => Cell::text(lost::UNCALCULATED),
            false => Cell::of(found.get_value(), styles.entry(style).or_insert_with(|| Style::of(format())), is_1904),
        };
        let is_covered = open.get(&(column as usize)).is_some_and(|(last_line, _)| *last_line >= line);
        if cell.text.is_empty() || is_covered {
            continue;
        }
        if let Some(done) = line_in_hand.replace(line).filter(|done| *done != line) {
            visit(row_of(done, &mut open, line))?;
            bytes = open.values().map(|(_, cell)| cell.text.len()).sum();
        }
        // Cells share their text, so a small workbook can spell out a vast row.
        bytes += cell.text.len();
        if bytes > table.limits.record_bytes {
            return Err(Error::invalid(format!("row {} is over the limit for a record; make it smaller", line + 1)));
        }
        open.insert(column as usize, (last_lines.get(&place).map_or(line, |last| line.max(*last)), cell));
    }
    line_in_hand.map_or(Ok(()), |done| visit(row_of(done, &mut open, MOST_ROWS)))
}

/// Takes the open cells as a row, and leaves those that are merged down to the line `next`.
fn row_of<'a>(line: u32, open: &mut BTreeMap<usize, (u32, Cell<'a>)>, next: u32) -> Row<'a> {
    let mut row = Row { number: line + 1, ..Row::default() };
    open.retain(|column, (last_line, cell)| {
        let stays = *last_line >= next;
        row.cells.push((*column, if stays { cell.text.clone() } else { std::mem::take(&mut cell.text) }));
        row.typed.extend(cell.typed.map(|typed| (*column, typed)));
        stays
    });
    row
}

/// The header and one row as CSV, which a replay reads with the same settings.
fn as_text(table: &Table, header_row: u32, header: &Header, row: &Row<'_>) -> Vec<u8> {
    let separator = table.separator.unwrap_or(b',');
    let width = header.names.len().max(row.cells.last().map_or(0, |(column, _)| column + 1));
    let line = |cell: &dyn Fn(usize) -> Option<String>| {
        let quoted = (0..width).map(|column| format!("\"{}\"", cell(column).unwrap_or_default().replace('"', "\"\"")));
        Vec::from_iter(quoted).join(&char::from(separator).to_string()) + "\n"
    };
    let lines =
        line(&|column| header.names.get(column).cloned()) + &line(&|column| row.cell(column).map(str::to_owned));
    [above_header(separator, true, header_row), lines.into_bytes()].concat()
}

fn owned(row: Row<'_>) -> Row<'static> {
    let cells = row.cells.into_iter().map(|(column, cell)| (column, Cow::Owned(cell.into_owned()))).collect();
    Row { number: row.number, cells, typed: row.typed, ..Row::default() }
}
