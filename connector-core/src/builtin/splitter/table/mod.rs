//! CSV, TSV and xlsx: a header, and a record of text for each row under it.

mod archive;
mod cell;
pub(super) mod delimited;
mod header;
mod lines;
mod lost;
mod rows;
mod search;
mod sheets;
mod workbook;

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::encoding::is_zip;
use crate::json::Path;
use crate::model::{Limits, Paths, PipelineSpec, Scalar, Typed};
use crate::plugin::{BuildContext, Plugins};
use crate::splitter::{Decimal, Items, Notation, Splitter};
use crate::{Error, Result};

/// As in a spreadsheet.
const MOST_COLUMNS: usize = 16_384;
/// The rows, not counting blank ones, from which the separator and the header are told.
const SAMPLE: usize = 50;

/// A table with a header. The three kinds share their keys, so that one pipeline can take any of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TableSettings {
    /// The character between the cells of a text file, or `tab`. When absent: comma, semicolon, tab or bar, as the file has it.
    separator: Option<String>,
    /// The encoding of a text file that is not UTF-8 and has no byte order mark, such as windows-1252.
    encoding: Option<String>,
    /// The name of the sheet to read. Needed when several have data, unless only one has the `columns`.
    sheet: Option<String>,
    /// The number of the row that has the column names, as a spreadsheet shows it. The rows above it are left out.
    header_row: Option<u32>,
    /// The columns that must be there, in any letter case. Records use the spelling given here.
    #[serde(default)]
    columns: Vec<String>,
    /// Whether a quoted cell of a text file can span lines. When absent it can, unless its lines look like rows.
    multiline: Option<bool>,
    /// The mark before the decimals of numbers that are written as text.
    #[serde(rename = "decimal")]
    _decimal: Option<Decimal>,
    /// The cells that mean no answer, such as NA. They become null.
    #[serde(default, rename = "missing")]
    _missing: Vec<Scalar>,
}

pub(crate) struct Table {
    separator: Option<u8>,
    /// The separator that the kind suggests.
    usual_separator: u8,
    pub(super) encoding: &'static Encoding,
    sheet: Option<String>,
    header_row: Option<u32>,
    columns: Vec<String>,
    multiline: Option<bool>,
    notation: Notation,
    /// The columns that `id_path` names.
    id_columns: Vec<String>,
    /// With no mapping every column is sent, so none can go unused.
    is_mapped: bool,
    limits: Limits,
}

/// A row that is not blank.
#[derive(Default)]
struct Row<'a> {
    /// As a spreadsheet shows it.
    number: u32,
    /// The cells that are not empty, each with its column, from 0.
    cells: Vec<(usize, Cow<'a, str>)>,
    /// How many cells a text file has here, empty ones included.
    width: Option<usize>,
    fault: Option<&'static str>,
    /// The columns whose text we wrote from a date or a number.
    typed: Vec<(usize, Typed)>,
    /// A space follows one of its separators.
    is_padded: bool,
}

impl Row<'_> {
    fn cell(&self, column: usize) -> Option<&str> {
        self.cells.binary_search_by_key(&column, |(at, _)| *at).ok().map(|place| &*self.cells[place].1)
    }

    fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.iter().map(|(_, cell)| &**cell)
    }
}

pub(super) fn register(plugins: &mut Plugins) {
    for kind in crate::reader::format::TABLES {
        plugins.splitter(kind, move |settings, it: &BuildContext| Table::new(kind, settings, it.spec(), it.limits()));
    }
}

impl Table {
    pub(super) fn new(kind: &str, settings: TableSettings, spec: &PipelineSpec, limits: Limits) -> Result<Self> {
        let TableSettings { separator, encoding, sheet, header_row, columns, multiline, .. } = settings;
        let separator = match separator.as_deref().map(str::as_bytes) {
            None => None,
            Some(b"tab" | br"\t") => Some(b'\t'),
            Some(&[byte]) if delimited::can_separate(byte) => Some(byte),
            Some(_) => return Err(Error::setting("separator", "give one punctuation mark, such as \";\", or `tab`")),
        };
        let encoding = encoding.map_or(Some(UTF_8), |label| Encoding::for_label_no_replacement(label.as_bytes()));
        let encoding = encoding.ok_or_else(|| {
            Error::setting("encoding", "no such encoding; give a name such as utf-8, utf-16le or windows-1252")
        })?;
        if header_row == Some(0) {
            return Err(Error::setting("header_row", "rows are numbered from 1; give the header's own number"));
        }
        let id_paths = spec.id_path.iter().flat_map(Paths::as_slice).filter_map(|path| Path::parse("", path).ok());
        Ok(Self {
            separator,
            usual_separator: if kind == "tsv" { b'\t' } else { b',' },
            encoding,
            sheet,
            header_row,
            columns,
            multiline,
            notation: Notation::of(spec.format.as_ref()),
            id_columns: id_paths.filter_map(|path| path.steps()?.first()?.key.clone()).collect(),
            is_mapped: spec.mapping.is_some(),
            limits,
        })
    }

    /// Whether a row lies above the header that the settings name.
    fn is_above_header(&self, row: &Row<'_>) -> bool {
        self.header_row.is_some_and(|header| row.number < header)
    }
}

impl Splitter for Table {
    fn split(&self, body: &Bytes, items: &mut Items<'_>) -> Result<()> {
        // A workbook's rejected rows are kept as text, so the bytes decide and not the kind.
        if is_zip(body) { workbook::split(self, body, items) } else { delimited::split(self, body, items) }
    }
}
