//! Which row is the header.

use super::rows::is_figure;
use super::{Row, Table};
use crate::json::Case;
use crate::{Error, Result};

/// The header's place in the sample.
///
/// Only the rows down to the header choose it, so every part of a file gets the same. Later rows can only refuse it.
/// `is_proven` says that an earlier part has had that chance.
pub(super) fn header_in(table: &Table, sample: &[Row<'_>], is_proven: bool) -> Result<usize> {
    let first = sample.first().ok_or_else(|| match table.header_row {
        Some(number) => Error::invalid(format_args!("the table ends above row {number}; correct `format.header_row`")),
        None => Error::invalid("the table is empty; it needs a header, and a row for each record"),
    })?;
    match table.header_row {
        Some(number) if number != first.number => {
            Err(Error::invalid(format_args!("row {number} is blank; correct `format.header_row`")))
        }
        Some(_) => Ok(0),
        None if table.columns.is_empty() => below_titles(table, sample, is_proven),
        None => by_columns(table, sample, is_proven),
    }
}

fn by_columns(table: &Table, sample: &[Row<'_>], is_proven: bool) -> Result<usize> {
    let place = (0..sample.len()).min_by_key(|place| missing(table, &sample[*place]).len()).unwrap_or(0);
    let header = &sample[place];
    let below = &sample[place + 1..];
    let is_like_data = |row: &&Row<'_>| {
        let filled = row.cells.len();
        let is_as_full = !is_proven && below.len() > 2 && most(below, |other| other.cells.len() <= filled);
        let has_id = row.texts().next().is_some_and(|first| first.contains(char::is_numeric) && !first.contains(' '));
        filled > 1 && (filled * 3 > header.cells.len() * 2 || is_as_full || has_id) && !row.is_layout()
    };
    match sample[..place].iter().find(is_like_data) {
        Some(row) if missing(table, header).is_empty() => Err(Error::invalid(format_args!(
            "row {} looks like data, but the header is row {}; move the header up, \
             or set `format.header_row` to leave out the rows above it",
            row.number, header.number
        ))),
        _ => Ok(place),
    }
}

/// The first row of several cells, if it plainly is a header.
fn below_titles(table: &Table, sample: &[Row<'_>], is_proven: bool) -> Result<usize> {
    let place = sample.iter().position(|row| row.cells.len() > 1).unwrap_or(0);
    let header = &sample[place];
    let below = &sample[place + 1..];
    // R and pandas number the rows in a first column that has no name.
    let is_unnamed = |column: usize, cell: &str| header.cell(column).is_none() && !(column == 0 && is_figure(cell));
    let heads_ids = |column: usize, name: &str| {
        let first_id = below.first().and_then(|row| row.cell(column));
        table.id_columns.iter().any(|id| is_same(id, name)) && first_id.is_some_and(|id| id != name)
    };
    if is_proven {
        Ok(place)
    } else if header.texts().any(is_figure) {
        Err(unsure(header, "it holds a number or a date"))
    } else if most(below, |row| row.cells.iter().any(|(column, cell)| is_unnamed(*column, cell)))
        && !header.cells.iter().any(|(column, name)| heads_ids(*column, name))
    {
        Err(unsure(header, "it has no name for a column that the rows under it fill"))
    } else if place > 0 && (below.is_empty() || most(below, |row| row.width == Some(1))) {
        Err(unsure(header, "the rows around it have one cell each"))
    } else {
        Ok(place)
    }
}

fn most(rows: &[Row<'_>], test: impl Fn(&Row<'_>) -> bool) -> bool {
    rows.iter().filter(|row| test(row)).count() * 2 > rows.len()
}

fn unsure(row: &Row<'_>, because: &str) -> Error {
    let hint = "set `format.header_row` to the row of the column names";
    Error::invalid(format_args!("row {} may not be the header, because {because}; {hint}", row.number))
}

/// Those of `columns` that the row lacks.
pub(super) fn missing<'t>(table: &'t Table, row: &Row<'_>) -> Vec<&'t str> {
    table.columns.iter().map(String::as_str).filter(|name| !row.texts().any(|cell| is_same(name, cell))).collect()
}

pub(super) fn is_same(name: &str, cell: &str) -> bool {
    Case::Any.matches(name.trim(), cell.trim())
}
