//! The settings of a lookup that names a file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::Settings;
use crate::plugin::read_settings;
use crate::{Error, Result};

pub(super) const FILE: &str = "$table";
pub(super) const ROWS: &str = "rows";

/// Each code, with its value.
pub(super) type Rows = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TableSpec {
    #[serde(rename = "$table")]
    pub(super) file: String,
    /// The column of the codes.
    pub(super) key: String,
    /// The column of what they stand for.
    pub(super) value: String,
    encoding: Option<String>,
    separator: Option<String>,
    sheet: Option<String>,
    header_row: Option<u32>,
    multiline: Option<bool>,
    /// What was read from the file.
    pub(super) rows: Option<Rows>,
}

impl TableSpec {
    /// `None` for a lookup that names no file.
    pub(crate) fn parse(lookup: &Value) -> Result<Option<Self>> {
        lookup.get(FILE).map(|_| read_settings(lookup, &[])).transpose()
    }

    /// The file's name, and what was read from it.
    pub(crate) fn into_rows(self) -> Result<(String, Rows)> {
        match self.rows {
            Some(rows) if rows.is_empty() => Err(Error::setting(ROWS, "this is empty; remove it, to read the file")),
            Some(rows) => Ok((self.file, rows)),
            None => {
                let hint = "upload it in the Admin UI's editor, under Lookup tables, or use `connector apply` or `lookup::read_files`";
                let cause = format!("`{}` has not been read, and a server opens no file that settings name", self.file);
                Err(Error::setting(FILE, format!("{cause}; {hint}")))
            }
        }
    }

    /// The keys that it shares with a pipeline's `format`.
    pub(super) fn format(&self) -> Settings {
        let keys = [
            ("encoding", json!(self.encoding)),
            ("separator", json!(self.separator)),
            ("sheet", json!(self.sheet)),
            ("header_row", json!(self.header_row)),
            ("multiline", json!(self.multiline)),
        ];
        Settings(keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }
}
