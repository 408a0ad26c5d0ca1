//! The tables that templates name with `lookup: { $table: FILE, key: …, value: … }`.
//!
//! A table becomes part of the settings, as the lookup's `rows`, and so is stored with the mapping's version. These
//! functions put it there. Nothing else opens a file that settings name, and a lookup without `rows` is refused.
//!
//! ```
//! # #[cfg(feature = "tables")] {
//! use connector_core::model::MappingSpec;
//! use connector_core::{PipelineSpec, lookup};
//! use serde_json::json;
//!
//! let villages = json!({ "$table": "villages.csv", "key": "code", "value": "name" });
//! let template = json!({ "village": { "$path": "$.village", "lookup": villages } });
//! let mut spec = PipelineSpec::push("households").mapping(MappingSpec::template(template));
//!
//! lookup::read_uploads(&mut spec, &[("villages.csv", b"code,name\n007,Kisi\n")])?;
//! assert_eq!(json!(spec)["mapping"]["template"]["village"]["lookup"]["rows"], json!({ "007": "Kisi" }));
//! # }
//! # Ok::<(), connector_core::Error>(())
//! ```

mod find;
mod read;
mod spec;
mod stored;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use find::Found;
pub(super) use spec::TableSpec;
pub use stored::StoredRows;

use crate::error::Problems;
use crate::model::{PipelineSpec, PluginSpec};
use crate::{Error, Result};

/// The size of the largest file that a table is read from.
pub const MOST_BYTES: usize = 8 << 20;

/// Reads each table of a pipeline that has no `rows` yet. A relative path starts from `folder`.
///
/// It opens any path that the settings name, so use it only on settings whose author may read this machine's files.
pub fn read_files(spec: &mut PipelineSpec, folder: &Path) -> Result<()> {
    from_disk(find::in_pipeline(spec), folder).map_err(|error| error.in_pipeline(&spec.slug))
}

/// As [`read_files`], for a mapping that is to be registered as a profile.
pub fn read_profile_files(definition: &mut PluginSpec, folder: &Path) -> Result<()> {
    from_disk(find::in_mapping("", &definition.kind, &mut definition.settings), folder)
}

/// Reads tables from files that you hold, each with its name, in place of any `rows` that they had.
///
/// A file goes to the `$table` whose path ends in its name. If there is only one of each, the name is free.
pub fn read_uploads(spec: &mut PipelineSpec, files: &[(&str, &[u8])]) -> Result<()> {
    let tables = find::in_pipeline(spec);
    let mut paths = Vec::from_iter(tables.iter().map(|table| table.file().to_owned()));
    paths.sort_unstable();
    paths.dedup();
    let mut chosen = Vec::new();
    for (name, bytes) in files {
        let is_only = files.len() == 1 && paths.len() == 1;
        let mut named = paths.iter().filter(|path| is_only || path.rsplit(['/', '\\']).next() == Some(*name));
        let fault = match (named.next(), named.next()) {
            (Some(path), None) => {
                chosen.push((path, *bytes));
                continue;
            }
            (Some(one), Some(other)) => format!("`{name}` could be `{one}` or `{other}`; rename one of the two"),
            (None, _) => {
                format!("no `$table` names the file `{name}`; leave it out, rename it, or add a `lookup` for it")
            }
        };
        return Err(Error::setting("mapping", fault));
    }
    fill(tables, |table| {
        let bytes = chosen.iter().rfind(|(path, _)| **path == table.file).map(|(_, bytes)| bytes.to_vec());
        Ok(bytes)
    })
}

fn from_disk(tables: Vec<Found<'_>>, folder: &Path) -> Result<()> {
    fill(tables, |table| {
        if table.rows.is_some() {
            return Ok(None);
        }
        let path = folder.join(&table.file);
        let mut bytes = Vec::new();
        File::open(&path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(
            |error| {
                let hint = "check the path, which starts from the folder of the file that names it";
                Error::setting(spec::FILE, format!("{} cannot be read: {error}; {hint}", path.display()))
            },
        )?;
        Ok(Some(bytes))
    })
}

/// Gives each table the rows of its file, where `open` has one for it.
fn fill(tables: Vec<Found<'_>>, open: impl Fn(&TableSpec) -> Result<Option<Vec<u8>>>) -> Result<()> {
    let mut problems = Problems::default();
    for Found { key, settings } in tables {
        let rows = TableSpec::parse(settings).and_then(|table| {
            let Some(table) = table else { return Ok(None) };
            open(&table)?.map(|bytes| read::rows(&table, bytes.into())).transpose()
        });
        if let Some(rows) = problems.take(rows.map_err(|error| error.under(&key)))?.flatten() {
            settings[spec::ROWS] = rows.into_iter().collect();
        }
    }
    problems.finish()
}
