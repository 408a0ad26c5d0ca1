//! From a file to a lookup's rows, through the reader that payloads go through.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Display;

use bytes::Bytes;
use encoding_rs::Encoding;

use super::MOST_BYTES;
use super::spec::{FILE, Rows, TableSpec};
use crate::encoding::to_utf8;
use crate::json::{Case, Node};
use crate::model::{MappingSpec, PipelineSpec};
use crate::plugin::BuildContext;
use crate::splitter::{Items, Sink};
use crate::{Error, Result};

/// Every process holds them all, with the pipeline's settings.
const MOST_ROWS: usize = 100_000;
/// Where the reader's advice has one of these, it is about a pipeline.
const FOR_PIPELINES: [&str; 5] = ["format.columns", "format.kind", "format.missing", "discard", "send"];

/// The keys in an error are relative to the lookup.
pub(super) fn rows(table: &TableSpec, body: Bytes) -> Result<Rows> {
    if !cfg!(feature = "tables") {
        return Err(Error::setting(FILE, "this program reads no tables; build it with the `tables` feature"));
    }
    if body.len() > MOST_BYTES {
        return Err(fault(table, format_args!("it is over {} MiB; save only its two columns", MOST_BYTES >> 20)));
    }
    // Under a mapping, the reader lets the columns that nothing uses be untidy.
    let context = BuildContext::new(PipelineSpec::default().mapping(MappingSpec::default()));
    let reader = crate::builtin::plugins().splitters.build("csv", &table.format(), &context)?;
    let mut gathered = Gathered { table, row: 0, rows: BTreeMap::new() };
    let outcome = reader.split(&body, &mut Items(&mut gathered));
    outcome.map_err(|error| if error.problems().is_empty() { fault(table, reworded(error)) } else { error })?;
    if gathered.rows.is_empty() {
        return Err(fault(table, "it has no codes under its header; add a row for each"));
    }
    Ok(gathered.rows.into_iter().map(|(code, (value, _))| (code, value)).collect())
}

fn fault(table: &TableSpec, reason: impl Display) -> Error {
    Error::setting(FILE, format!("`{}`: {reason}", table.file))
}

/// The reader speaks of a payload, and of keys under `format` that here stand in the lookup.
fn reworded(reason: impl Display) -> String {
    let reason = reason.to_string().replace("the body", "the file");
    match reason.split_once("; ") {
        Some((cause, advice)) if FOR_PIPELINES.iter().any(|word| advice.contains(word)) => {
            format!("{cause}; correct it, so that it is a header and a row for each code")
        }
        _ => reason.replace("`format.", "`"),
    }
}

struct Gathered<'t> {
    table: &'t TableSpec,
    row: u32,
    /// Each code, with its value and the row that gave it.
    rows: BTreeMap<String, (String, u32)>,
}

impl Gathered<'_> {
    /// The cell in the column that the setting `key` names.
    fn cell<'r>(&self, row: &'r Node<'_>, key: &str, column: &str) -> Result<&'r str> {
        row.member_in(Case::Any, column.trim()).and_then(Node::scalar_text).ok_or_else(|| {
            let near = row.nearest_key([column]).unwrap_or_default();
            let file = &self.table.file;
            Error::setting(key, format!("`{file}` has no column `{column}`; the nearest is `{near}`"))
        })
    }
}

/// Faults name rows and quote no cell, since a table may be about people.
impl Sink for Gathered<'_> {
    fn at_row(&mut self, row: u32) {
        self.row = row;
    }

    fn record(&mut self, json: Bytes) -> Result<()> {
        let cells = Node::parse(str::from_utf8(&json).map_err(Error::invalid)?).map_err(Error::invalid)?;
        let Self { table, row, .. } = *self;
        let key = &table.key;
        let (code, value) = (self.cell(&cells, "key", key)?, self.cell(&cells, "value", &table.value)?);
        let wrong = match self.rows.entry(code.to_owned()) {
            _ if code.is_empty() && value.is_empty() => None,
            // Every record that gave no answer would get this value.
            _ if code.is_empty() => Some(format!("row {row} has no `{key}`; fill it in, or remove the row")),
            Entry::Occupied(known) => {
                let (known, first) = known.get();
                let hint = "remove one, or choose a `key` that tells them apart";
                (known != value).then(|| format!("rows {first} and {row} give one `{key}` different values; {hint}"))
            }
            Entry::Vacant(new) => {
                new.insert((value.to_owned(), row));
                (self.rows.len() > MOST_ROWS).then(|| format!("it has over {MOST_ROWS} codes; keep those in use"))
            }
        };
        wrong.map_or(Ok(()), |wrong| Err(fault(table, wrong)))
    }

    fn reject(&mut self, _: Bytes, reason: String) -> Result<()> {
        Err(fault(self.table, format_args!("row {}: {}", self.row, reworded(reason))))
    }

    fn envelope(&mut self, json: Bytes) -> Result<()> {
        self.record(json)
    }

    fn checked_envelope(&mut self, owner: &Bytes, json: &str, _: bool) -> Result<()> {
        self.record(owner.slice_ref(json.as_bytes()))
    }

    fn text(&self, body: &Bytes, usual: &'static Encoding) -> Result<Bytes> {
        to_utf8(body, usual)
    }

    fn is_later_part(&self) -> bool {
        false
    }

    #[cfg(feature = "tables")]
    fn room(&self) -> usize {
        usize::MAX
    }

    #[cfg(feature = "tables")]
    fn is_rejected_row(&self) -> bool {
        false
    }

    #[cfg(feature = "tables")]
    fn describe(&mut self, _: crate::model::Traits) {}
}
