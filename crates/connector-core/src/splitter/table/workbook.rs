//! xlsx.

use std::io::{self, Cursor, Read as _};

use calamine::{DataRef, Reader as _, SheetType, SheetVisible, Xlsx};
use zip::ZipArchive;

use super::delimited::hint_line;
use super::header::{Header, missing};
use super::{MOST_COLUMNS, Row, SAMPLE, Table, cell};
use crate::splitter::{Items, unreadable};
use crate::{Error, Result};

/// A workbook may unpack to this many times the payload limit. Its sheets are read as a stream.
const GROWTH: u64 = 8;
/// Any other part is held in memory, and may unpack to this many times the limit.
const PART_GROWTH: u64 = 2;
/// A style takes a hundred times more memory than text.
const MOST_STYLE_BYTES: u64 = 4 << 20;
const MOST_ROWS: u32 = 1 << 20;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub(super) fn split(table: &Table, body: &[u8], items: &mut Items<'_>) -> Result<()> {
    check_size(body, table.limits.payload_bytes as u64)?;
    let mut workbook = Xlsx::new(Cursor::new(body)).map_err(damaged)?;
    let sheet = choose_sheet(table, &mut workbook)?;
    let mut sample = Vec::new();
    let mut header = None;
    let mut take = |row: Option<Row<'_>>| {
        let is_last = row.is_none();
        match (&header, row) {
            (Some(header), Some(row)) => return hand_on(table, header, &row, items),
            (Some(_), None) => return Ok(()),
            (None, row) => sample.extend(row.filter(|row| !table.is_above_header(row)).map(owned)),
        }
        if is_last || sample.len() == SAMPLE {
            let found = Header::find(table, &sample, false)?;
            let header = header.insert((sample[found.place].number, found));
            sample[header.1.place + 1..].iter().try_for_each(|row| hand_on(table, header, row, items))?;
        }
        Ok(())
    };
    let has_empty_cells = read_rows(table, &mut workbook, &sheet, |row| take(Some(row)))?;
    if has_empty_cells {
        require_results(&mut workbook, &sheet)?;
    }
    take(None)
}

/// Unpacks to nowhere first, because the sizes that an archive declares may be false.
fn check_size(body: &[u8], limit: u64) -> Result<()> {
    let mut archive = ZipArchive::new(Cursor::new(body)).map_err(damaged)?;
    let mut left = limit.saturating_mul(GROWTH);
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let most = left.min(match String::from_utf8_lossy(part.name_raw()).to_ascii_lowercase() {
            name if name.contains("styles") => MOST_STYLE_BYTES,
            name if name.contains("worksheets") && !name.contains("strings") => left,
            _ => limit.saturating_mul(PART_GROWTH),
        });
        let size = io::copy(&mut part.take(most.saturating_add(1)), &mut io::sink()).map_err(damaged)?;
        if size > most {
            return Err(unreadable("the workbook unpacks to more than the limit; save the sheet as CSV"));
        }
        left -= size;
    }
    Ok(())
}

fn choose_sheet(table: &Table, workbook: &mut Workbook<'_>) -> Result<String> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(wanted) = &table.sheet {
        let found = sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let names: Vec<&str> = sheets.iter().take(20).map(|sheet| sheet.name.as_str()).collect();
            unreadable(format_args!(
                "there is no sheet `{wanted}`; set `format.sheet` to one of `{}`",
                names.join("`, `")
            ))
        });
    }
    let mut filled = Vec::new();
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible).take(256) {
        let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            if *cell.get_value() != DataRef::Empty {
                filled.push(sheet.name);
                break;
            }
        }
    }
    if filled.len() > 1 && !table.columns.is_empty() {
        let mut fitting = Vec::new();
        for sheet in &filled {
            fitting.extend(has_columns(table, workbook, sheet)?.then(|| sheet.clone()));
        }
        filled = if fitting.is_empty() { filled } else { fitting };
    }
    match &filled[..] {
        [] => Err(unreadable("no visible sheet has data; fill one, or name a hidden one in `format.sheet`")),
        [only] => Ok(only.clone()),
        [one, other, ..] => Err(unreadable(format_args!(
            "several sheets have data, such as `{one}` and `{other}`; set `format.sheet` to the one to read"
        ))),
    }
}

/// Whether one of the rows in which a header is looked for has all of `columns`.
fn has_columns(table: &Table, workbook: &mut Workbook<'_>, sheet: &str) -> Result<bool> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut rows: Vec<Row<'_>> = Vec::new();
    while let Some(cell) = cells.next_cell().map_err(damaged)?.filter(|_| rows.len() <= SAMPLE) {
        let (number, column) = (cell.get_position().0.saturating_add(1), cell.get_position().1 as usize);
        let Some(text) = cell::text(cell.get_value(), "").filter(|text| !text.is_empty()) else { continue };
        match rows.last_mut().filter(|row| row.number == number && row.cells.len() < MOST_COLUMNS) {
            Some(row) => row.cells.push((column, text)),
            None => rows.push(Row { number, cells: vec![(column, text)], ..Row::default() }),
        }
    }
    Ok(rows.iter().any(|row| missing(table, row).is_empty()))
}

/// Returns whether any cell was written without a value.
fn read_rows(
    table: &Table,
    workbook: &mut Workbook<'_>,
    sheet: &str,
    mut visit: impl FnMut(Row<'_>) -> Result<()>,
) -> Result<bool> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut row, mut bytes, mut last, mut has_empty_cells) = (Row::default(), 0, None, false);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let (line, column) = cell.get_position();
        if last.replace((line, column)) >= Some((line, column)) || line >= MOST_ROWS || column as usize >= MOST_COLUMNS
        {
            return Err(damaged(()));
        }
        has_empty_cells |= *cell.get_value() == DataRef::Empty;
        let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let text = cell::text(cell.get_value(), format.map_or("", |format| &format.format_code)).ok_or_else(|| {
            at_cell((line, column), "is a number of over 15 digits, and a spreadsheet keeps only 15; enter it as text")
        })?;
        if text.is_empty() {
            continue;
        }
        if row.number != line + 1 {
            let done = std::mem::replace(&mut row, Row { number: line + 1, ..Row::default() });
            bytes = 0;
            if !done.cells.is_empty() {
                visit(done)?;
            }
        }
        // Cells share their text, so a small workbook can spell out a vast row.
        bytes += text.len();
        if bytes > table.limits.record_bytes {
            return Err(at_cell((line, column), "takes its row past the limit for a record; make the row smaller"));
        }
        row.cells.push((column as usize, text));
    }
    if !row.cells.is_empty() {
        visit(row)?;
    }
    Ok(has_empty_cells)
}

/// A formula that a program wrote has no result yet, and would pass for an empty cell.
fn require_results(workbook: &mut Workbook<'_>, sheet: &str) -> Result<()> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(at_cell(
                cell.pos,
                "is a formula with no result; open the workbook in a spreadsheet and save it",
            ));
        }
    }
    Ok(())
}

fn hand_on(table: &Table, (number, header): &(u32, Header), row: &Row<'_>, items: &mut Items<'_>) -> Result<()> {
    items.at_row(row.number);
    match header.record(row) {
        Some(Ok(json)) => items.record(json),
        Some(Err(reason)) => items.reject(as_text(table, *number, header, row), reason),
        None => Ok(()),
    }
}

/// The header and one row as CSV, which a replay reads with the same settings.
fn as_text(table: &Table, header_row: u32, header: &Header, row: &Row<'_>) -> Vec<u8> {
    let separator = table.separator.unwrap_or(b',');
    let mut cells = vec![""; header.names.len().max(row.cells.last().map_or(0, |(column, _)| column + 1))];
    row.cells.iter().for_each(|(column, cell)| cells[*column] = cell);
    let mut text = hint_line(separator, true);
    text.resize(text.len() + header_row as usize - 1, b'\n');
    for line in [header.names.iter().map(String::as_str).collect(), cells] {
        let quoted: Vec<String> = line.iter().map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect();
        text.extend(quoted.join(&char::from(separator).to_string()).bytes().chain(*b"\n"));
    }
    text
}

fn owned(row: Row<'_>) -> Row<'static> {
    let cells = row.cells.into_iter().map(|(column, cell)| (column, cell.into_owned().into())).collect();
    Row { number: row.number, cells, ..Row::default() }
}

fn at_cell((line, column): (u32, u32), fault: &str) -> Error {
    unreadable(format_args!("the cell in row {}, column {} {fault}", line.saturating_add(1), column.saturating_add(1)))
}

/// The reader's own message is left out, because it may quote a cell.
fn damaged<E>(_: E) -> Error {
    unreadable("the body is not an xlsx workbook, or is damaged; save it again as .xlsx or CSV")
}
