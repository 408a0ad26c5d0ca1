//! Which sheet of a workbook holds the records.

use calamine::{DataRef, DataType as _, Reader as _, SheetType, SheetVisible};

use super::archive::damaged;
use super::search::missing;
use super::{MOST_COLUMNS, Row, SAMPLE, Table};
use crate::{Error, Result};

/// How many of `columns` a sheet has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    All,
    Some,
    None,
}

pub(super) type Workbook = calamine::Xlsx<std::io::Cursor<Vec<u8>>>;

pub(super) fn choose(table: &Table, workbook: &mut Workbook) -> Result<String> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(wanted) = &table.sheet {
        let found = sheets.iter().find(|sheet| sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase());
        return found.map(|sheet| sheet.name.clone()).ok_or_else(|| {
            let names: Vec<&str> = sheets.iter().take(20).map(|sheet| sheet.name.as_str()).collect();
            let hint = format!("set `format.sheet` to one of `{}`", names.join("`, `"));
            Error::invalid(format_args!("there is no sheet `{wanted}`; {hint}"))
        });
    }
    let mut filled = Vec::new();
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible).take(256) {
        filled.extend(fit(table, workbook, &sheet.name)?.map(|fit| (fit, sheet.name)));
    }
    filled.sort_by_key(|(fit, _)| *fit);
    match &filled[..] {
        [] => Err(Error::invalid("no visible sheet has data; fill one, or name a hidden one in `format.sheet`")),
        [(_, only)] | [(Fit::All, only), (Fit::None, _), ..] => Ok(only.clone()),
        [(_, one), (_, other), ..] => Err(Error::invalid(format_args!(
            "several sheets have data, such as `{one}` and `{other}`; set `format.sheet` to the one to read"
        ))),
    }
}

/// Goes by the rows in which a header is looked for. `None` if the sheet is empty.
fn fit(table: &Table, workbook: &mut Workbook, sheet: &str) -> Result<Option<Fit>> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut rows: Vec<Row<'_>> = Vec::new();
    while let Some(cell) = cells.next_cell().map_err(damaged)?.filter(|_| rows.len() <= SAMPLE) {
        let number = cell.get_position().0.saturating_add(1);
        let column = cell.get_position().1 as usize;
        let text = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::SharedString(text) => (*text).into(),
            other => other.as_string().unwrap_or_default().into(),
        };
        match rows.last_mut().filter(|row| row.number == number && row.cells.len() < MOST_COLUMNS) {
            Some(row) => row.cells.push((column, text)),
            None => rows.push(Row { number, cells: vec![(column, text)], ..Row::default() }),
        }
    }
    let wanted = table.columns.len();
    let lacks = Vec::from_iter(rows.iter().map(|row| missing(table, row)).filter(|lack| lack.len() < wanted));
    // A codebook lists all the names, one under another.
    let is_codebook = || !lacks[0].iter().any(|name| lacks.iter().all(|lack| lack.contains(name)));
    Ok(Some(match lacks.iter().map(Vec::len).min() {
        _ if rows.is_empty() => return Ok(None),
        Some(0) => Fit::All,
        Some(least) if least < wanted - 1 || !is_codebook() => Fit::Some,
        _ => Fit::None,
    }))
}
