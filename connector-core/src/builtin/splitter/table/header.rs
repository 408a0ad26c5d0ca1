//! The names of a table's columns, and the record that they make of a row.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::rows::is_figure;
use super::search::{is_same, missing};
use super::{MOST_COLUMNS, Row, Table, lost};
use crate::json::write_string;
use crate::model::{Columns, Traits, Typed};
use crate::splitter::{COPY, Items};
use crate::{Error, Result};

pub(super) struct Header {
    /// As written, for each column up to the last that has a name.
    pub(super) names: Vec<String>,
    /// For each of those, its key in a record. Empty for a column with no name.
    keys: Vec<String>,
    /// Each name that several columns have, with those.
    repeated: Vec<(String, Vec<usize>)>,
    /// The columns that have names, in the order of those.
    sorted: Vec<usize>,
    /// How many cells it has in a text file.
    width: Option<usize>,
    is_padded: bool,
    /// The column of the id.
    id: Option<usize>,
    /// Why no records can be made under it.
    fault: Option<String>,
}

/// What a row is, to go by the column names among its cells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RowKind {
    Data,
    /// That of another file, which was joined on.
    Header,
    /// A header whose id has another name, or else answers that are named like columns.
    Doubtful {
        is_reordered: bool,
    },
}

impl RowKind {
    /// In doubt, the rows under it had better miss their id than swap their values.
    fn is_heading(self) -> bool {
        matches!(self, Self::Header | Self::Doubtful { is_reordered: true })
    }
}

impl Header {
    pub(super) fn of(table: &Table, row: &Row<'_>) -> Self {
        let cells = &row.cells[..row.cells.partition_point(|(column, _)| *column < MOST_COLUMNS)];
        let mut names = vec![String::new(); cells.last().map_or(0, |(column, _)| column + 1)];
        let mut keys = names.clone();
        let mut alike = BTreeMap::<&str, Vec<usize>>::new();
        for (column, written) in cells {
            let name = table.columns.iter().find(|name| is_same(name, written)).map_or(written.trim(), String::as_str);
            (names[*column], keys[*column]) = (written.trim().to_owned(), name.to_owned());
            alike.entry(name).or_default().push(*column);
        }
        alike.retain(|name, columns| columns.len() > 1 && !name.is_empty());
        alike.values().flatten().for_each(|column| keys[*column] += &format!("{COPY}{})", column + 1));
        let repeated = alike.into_iter().map(|(name, columns)| (name.to_owned(), columns)).collect();
        let mut sorted = Vec::from_iter(cells.iter().map(|(column, _)| *column));
        sorted.sort_by(|left, right| compare(&names[*left], &names[*right]));
        let id = names.iter().position(|name| table.id_columns.iter().any(|id| is_same(id, name)));
        let header =
            Self { names, keys, repeated, sorted, width: row.width, is_padded: row.is_padded, id, fault: None };
        Self { fault: header.own_fault(table, row), ..header }
    }

    /// A table's first header, which stops the file if it has a fault.
    pub(super) fn checked(table: &Table, row: &Row<'_>) -> Result<Self> {
        let header = Self::of(table, row);
        let Some(fault) = &header.fault else { return Ok(header) };
        Err(Error::invalid(format_args!("the header, row {}, {fault}", row.number)))
    }

    fn own_fault(&self, table: &Table, row: &Row<'_>) -> Option<String> {
        let missing = missing(table, row);
        let is_used = |name: &String| !table.is_mapped || table.columns.contains(name);
        Some(if let Some(fault) = row.fault {
            format!("cannot be read: {fault}")
        } else if !missing.is_empty() {
            let hint = "correct the file, or `format.columns`, `header_row` or `separator`";
            format!("lacks `{}`; {hint}", missing.join("`, `"))
        } else if self.sorted.len() < row.cells.len() {
            format!("has over {MOST_COLUMNS} columns; remove some")
        } else {
            let (_, columns) = self.repeated.iter().find(|(name, _)| is_used(name))?;
            let hint = "rename it, map only the other columns, or set `format.header_row`";
            format!("repeats a name in column {}; {hint}", columns[1] + 1)
        })
    }

    /// The header of the rows under this row, if it is one.
    pub(super) fn next(&self, table: &Table, row: &Row<'_>) -> Option<Self> {
        self.kind_of(row).is_heading().then(|| Self::of(table, row))
    }

    fn kind_of(&self, row: &Row<'_>) -> RowKind {
        let mut named = Vec::from_iter(row.texts().filter_map(|cell| self.column_named(cell)));
        named.sort_unstable();
        named.dedup();
        let copies: usize = self.repeated.iter().map(|(_, columns)| columns.len() - 1).sum();
        let has_most = named.len() > 1 && named.len() * 2 > self.sorted.len() - copies;
        let has = |name: &String| self.column_named(name).is_some_and(|column| named.contains(&column));
        let is_own = |column: usize, cell: &str| self.names.get(column).is_some_and(|name| is_same(name, cell));
        // Nobody has the id `id`.
        let is_plain = match self.id {
            Some(id) if has(&self.names[id]) => {
                named.len() > 1 || row.cells.len() > 1 && row.cell(id).is_some_and(|cell| is_own(id, cell))
            }
            _ => has_most && self.names.iter().find(|name| !name.is_empty()).is_some_and(has),
        };
        let mut others = row.texts().filter(|cell| self.column_named(cell).is_none());
        if is_plain && !others.clone().any(is_figure) {
            RowKind::Header
        } else if has_most && !others.any(|cell| cell.contains(char::is_numeric)) {
            let is_moved =
                |(column, cell): &(usize, Cow<'_, str>)| self.column_named(cell).is_some() && !is_own(*column, cell);
            RowKind::Doubtful { is_reordered: row.cells.iter().any(is_moved) }
        } else {
            RowKind::Data
        }
    }

    fn column_named(&self, cell: &str) -> Option<usize> {
        let place = self.sorted.binary_search_by(|column| compare(&self.names[*column], cell.trim()));
        place.ok().map(|place| self.sorted[place])
    }

    /// Hands on a row, and returns what [`next`](Self::next) would. `alone` gives a reject as a file of its own.
    pub(super) fn emit(
        &self,
        table: &Table,
        row: &Row<'_>,
        columns: Columns,
        items: &mut Items<'_>,
        alone: impl FnOnce() -> Vec<u8>,
    ) -> Result<Option<Self>> {
        let kind = self.kind_of(row);
        if kind != RowKind::Header && !row.is_layout() {
            items.0.describe(Traits { typed: self.typed(row), ..Traits::of(columns) });
            match self.fault_of(table, row, kind) {
                Some(reason) => items.reject(alone(), reason)?,
                None => items.record(self.json(row))?,
            }
        }
        Ok(kind.is_heading().then(|| Self::of(table, row)))
    }

    fn typed(&self, row: &Row<'_>) -> Vec<(String, Typed)> {
        let typed = |(column, key, _): (usize, Cow<'_, str>, &str)| {
            let place = row.typed.binary_search_by_key(&column, |(at, _)| *at).ok()?;
            Some((key.into_owned(), row.typed[place].1))
        };
        if row.typed.is_empty() { Vec::new() } else { self.cells_of(row).filter_map(typed).collect() }
    }

    fn fault_of(&self, table: &Table, row: &Row<'_>, kind: RowKind) -> Option<String> {
        if let Some(fault) = &self.fault {
            return Some(format!("the later header that the row is under {fault}"));
        }
        // In a row that is laid out like the header, no separator has pushed a cell aside.
        let is_aligned = table.is_mapped && (row.width, row.is_padded) == (self.width, self.is_padded);
        let fault = row.fault.or(if row.is_total() {
            Some("the row is a total, not a record; discard it, and leave it out of the file")
        } else if !is_aligned && row.cells.last().is_some_and(|(column, _)| *column >= self.keys.len()) {
            Some("the row has more cells than the header; name every column, and put quotes around a cell that holds the separator")
        } else if row.width.is_some_and(|width| width < self.keys.len()) {
            Some("the row has fewer cells than the header; give it a separator for each column, and see that the file is whole")
        } else if kind != RowKind::Data {
            Some("the row looks like a header with another name for the id; discard it, and leave it out of the file")
        } else {
            None
        });
        fault.map(str::to_owned).or_else(|| {
            row.cells.iter().find_map(|(column, cell)| {
                let fault = lost::fault_of(cell).filter(|_| !table.notation.is_missing(cell))?;
                let name = self.names.get(*column).filter(|name| !name.is_empty()).map(|name| format!(", `{name}`,"));
                Some(format!("the cell in column {}{} {fault}", letters(*column), name.unwrap_or_default()))
            })
        })
    }

    /// The column, the key and the text of each field of a row's record.
    fn cells_of<'s>(&'s self, row: &'s Row<'_>) -> impl Iterator<Item = (usize, Cow<'s, str>, &'s str)> {
        let mut cells = row.cells.iter().peekable();
        let width = row.cells.last().map_or(0, |(column, _)| column + 1).max(self.keys.len());
        let own = (0..width).filter_map(move |column| {
            let cell = cells.next_if(|(at, _)| *at == column).map(|(_, cell)| &**cell);
            match self.keys.get(column).filter(|key| !key.is_empty()) {
                Some(key) => Some((column, key.into(), cell.unwrap_or_default())),
                None => cell.map(|cell| (column, format!("column_{}", column + 1).into(), cell)),
            }
        });
        // Where columns of one name agree, the name is not in doubt.
        let agreed = self.repeated.iter().filter_map(|(name, columns)| {
            let cell = row.cell(columns[0]);
            let agree = columns.iter().all(|column| row.cell(*column) == cell);
            agree.then(|| (columns[0], name.into(), cell.unwrap_or_default()))
        });
        own.chain(agreed)
    }

    fn json(&self, row: &Row<'_>) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.keys.len() * 32);
        for (_, key, cell) in self.cells_of(row) {
            json.push(if json.is_empty() { b'{' } else { b',' });
            write_string(&mut json, &key);
            json.push(b':');
            write_string(&mut json, cell);
        }
        json.push(b'}');
        json
    }
}

/// An order in which a name is quick to find in any letter case, since every cell is looked for.
fn compare(left: &str, right: &str) -> Ordering {
    let letters = |name| str::chars(name).flat_map(char::to_lowercase);
    left.len().cmp(&right.len()).then_with(|| letters(left).cmp(letters(right)))
}

/// As a spreadsheet heads the column.
fn letters(column: usize) -> String {
    let before = if column < 26 { String::new() } else { letters(column / 26 - 1) };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}
