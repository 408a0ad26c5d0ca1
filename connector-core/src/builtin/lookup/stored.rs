//! Editing settings without their rows.

use serde_json::Value;

use super::find::{self, Found};
use super::spec::{FILE, ROWS};
use crate::model::PipelineSpec;

/// The rows of a pipeline's tables, set aside while a person edits the rest of it.
#[derive(Default)]
pub struct StoredRows(Vec<Table>);

prints!(Debug, StoredRows, |it, f| f.debug_list().entries(it.tables()).finish());

struct Table {
    /// The dotted key of its lookup.
    key: String,
    /// The other keys of that lookup.
    settings: Value,
    rows: Value,
}

impl StoredRows {
    /// Takes them out of the settings.
    pub fn take(spec: &mut PipelineSpec) -> Self {
        let take = |Found { key, settings }: Found<'_>| {
            let rows = settings.as_object_mut()?.remove(ROWS)?;
            Some(Table { key, settings: settings.clone(), rows })
        };
        Self(find::in_pipeline(spec).into_iter().filter_map(take).collect())
    }

    /// The file and the number of rows of each table.
    pub fn tables(&self) -> Vec<(&str, usize)> {
        let mut tables = Vec::from_iter(self.0.iter().map(|table| {
            (table.settings[FILE].as_str().unwrap_or_default(), table.rows.as_object().map_or(0, |rows| rows.len()))
        }));
        tables.sort_unstable();
        tables.dedup();
        tables
    }

    /// Gives them back to each lookup that still reads the same columns of the same file, wherever it now stands.
    pub fn restore(&self, spec: &mut PipelineSpec) {
        for Found { key, settings } in find::in_pipeline(spec) {
            let alike = self.0.iter().filter(|table| table.settings == *settings);
            if let Some(table) = alike.max_by_key(|table| table.key == key) {
                settings[ROWS] = table.rows.clone();
            }
        }
    }
}
