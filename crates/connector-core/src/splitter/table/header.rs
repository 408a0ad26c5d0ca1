//! Finding the header, and making a record of a row.

use std::collections::HashSet;

use super::{MOST_COLUMNS, Row, Table};
use crate::splitter::unreadable;
use crate::{Error, Result};

pub(super) struct Header {
    /// Its place in the sample.
    pub(super) place: usize,
    /// As written, for each column up to the last that has a name.
    pub(super) names: Vec<String>,
    /// For each of those, the text `"key":`. `None` for a column with no name.
    keys: Vec<Option<String>>,
}

impl Header {
    /// Only the rows down to the header choose it, so every part of a file gets the same. Later rows can only refuse it.
    ///
    /// `is_proven` says that an earlier part has had that chance.
    pub(super) fn find(table: &Table, sample: &[Row<'_>], is_proven: bool) -> Result<Self> {
        let first = sample.first().ok_or_else(|| match table.header_row {
            Some(number) => unreadable(format_args!("the table ends above row {number}; correct `format.header_row`")),
            None => unreadable("the table is empty; it needs a header, and a row for each record"),
        })?;
        let place = match table.header_row {
            Some(number) if number != first.number => {
                return Err(unreadable(format_args!("row {number} is blank; correct `format.header_row`")));
            }
            Some(_) => 0,
            None if table.columns.is_empty() => below_titles(sample, is_proven)?,
            None => (0..sample.len()).min_by_key(|place| missing(table, &sample[*place]).len()).unwrap_or(0),
        };
        let row = &sample[place];
        if let Some(fault) = row.fault {
            return Err(unreadable(format_args!("the header, row {}, cannot be read: {fault}", row.number)));
        }
        let missing = missing(table, row);
        if !missing.is_empty() {
            return Err(unreadable(format_args!(
                "the header, row {}, lacks `{}`; correct the file, or `format.columns`, `header_row` or `separator`",
                row.number,
                missing.join("`, `")
            )));
        }
        Self::of(table, row, place)
    }

    fn of(table: &Table, row: &Row<'_>, place: usize) -> Result<Self> {
        let count = row.cells.last().map_or(0, |(column, _)| column + 1);
        if count > MOST_COLUMNS {
            return Err(unreadable(format_args!("the table has over {MOST_COLUMNS} columns; remove some")));
        }
        let mut header = Self { place, names: vec![String::new(); count], keys: vec![None; count] };
        let mut seen = HashSet::new();
        for (column, written) in &row.cells {
            let name = table.columns.iter().find(|name| is_same(name, written)).map_or(written.trim(), String::as_str);
            if !seen.insert(name) {
                return Err(unreadable(format_args!(
                    "column {} of the header, row {}, repeats a name; rename it, or set `format.header_row`",
                    column + 1,
                    row.number
                )));
            }
            header.names[*column] = written.to_string();
            header.keys[*column] = Some(format!("{}:", serde_json::Value::from(name)));
        }
        Ok(header)
    }

    /// The row as a JSON object, or why it is a reject. `None` for the header again, as where files were joined.
    pub(super) fn record(&self, row: &Row<'_>) -> Option<Result<Vec<u8>, &'static str>> {
        let named = self.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        if row.cells.len() > 1
            && named.map(|(at, name)| (at, name.as_str())).eq(row.cells.iter().map(|(at, cell)| (*at, &**cell)))
        {
            return None;
        }
        Some(self.fault_of(row).map_or_else(|| Ok(self.json(row)), Err))
    }

    fn fault_of(&self, row: &Row<'_>) -> Option<&'static str> {
        let overflows = row.cells.last().is_some_and(|(column, _)| *column >= self.keys.len());
        row.fault.or(if is_total(row) {
            Some("the row is a total, not a record; discard it, and leave it out of the file")
        } else if overflows {
            Some("the row has more cells than the header; name every column, and put quotes around a cell that holds the separator")
        } else if row.width.is_some_and(|width| width < self.keys.len()) {
            Some("the row has fewer cells than the header; give it a separator for each column, and see that the file is whole")
        } else {
            None
        })
    }

    fn json(&self, row: &Row<'_>) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.keys.len() * 32);
        let mut cells = row.cells.iter().peekable();
        for (column, key) in self.keys.iter().enumerate() {
            let cell = cells.next_if(|(at, _)| *at == column).map_or("", |(_, cell)| cell);
            if key.is_none() && cell.is_empty() {
                continue;
            }
            json.push(if json.is_empty() { b'{' } else { b',' });
            match key {
                Some(key) => json.extend(key.as_bytes()),
                None => json.extend(format!("\"column_{}\":", column + 1).as_bytes()),
            }
            serde_json::to_writer(&mut json, cell).expect("writing to memory cannot fail");
        }
        json.push(b'}');
        json
    }
}

/// The first row of several cells, if it plainly is a header.
fn below_titles(sample: &[Row<'_>], is_proven: bool) -> Result<usize> {
    let place = sample.iter().position(|row| row.cells.len() > 1).unwrap_or(0);
    let (header, below) = (&sample[place], &sample[place + 1..]);
    let most = |test: &dyn Fn(&Row<'_>) -> bool| below.iter().filter(|row| test(row)).count() * 2 > below.len();
    let named: HashSet<usize> = header.cells.iter().map(|(column, _)| *column).collect();
    if is_proven {
        Ok(place)
    } else if header.cells.iter().any(|(_, name)| is_figure(name)) {
        Err(unsure(header, "it holds a number or a date"))
    } else if most(&|row| row.cells.iter().any(|(column, _)| !named.contains(column))) {
        Err(unsure(header, "it has no name for a column that the rows under it fill"))
    } else if place > 0 && (below.is_empty() || most(&|row| row.width == Some(1))) {
        Err(unsure(header, "the rows around it have one cell each"))
    } else {
        Ok(place)
    }
}

fn unsure(row: &Row<'_>, because: &str) -> Error {
    unreadable(format_args!(
        "row {} may not be the header, because {because}; set `format.header_row` to the row of the column names",
        row.number
    ))
}

pub(super) fn missing<'t>(table: &'t Table, row: &Row<'_>) -> Vec<&'t str> {
    let is_absent = |name: &&str| !row.cells.iter().any(|(_, cell)| is_same(name, cell));
    table.columns.iter().map(String::as_str).filter(is_absent).collect()
}

fn is_same(name: &str, cell: &str) -> bool {
    name.trim().chars().flat_map(char::to_lowercase).eq(cell.trim().chars().flat_map(char::to_lowercase))
}

fn is_figure(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && !cell.contains(|c: char| c.is_alphabetic() && c != 'T')
        && !cell.starts_with(['T', '_'])
}

fn is_total(row: &Row<'_>) -> bool {
    let Some(((_, label), sums)) = row.cells.split_first() else { return false };
    ["total", "totals", "grand total", "subtotal"]
        .iter()
        .any(|word| label.trim_end_matches(':').eq_ignore_ascii_case(word))
        && !sums.is_empty()
        && sums.iter().all(|(_, cell)| is_figure(cell))
}
