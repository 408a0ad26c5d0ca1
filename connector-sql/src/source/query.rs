//! The statements around a user's query, and the rows that they give.

use std::time::Duration;

use connector_core::transport::Window;
use connector_core::{Error, Failure, Result};
use serde_json::Value;

use super::settings::SqlSettings;

/// A row's values in the columns that order the rows.
pub(super) type SortKey = Vec<Value>;

pub(super) struct Query {
    pub(super) text: String,
    /// The names of the cursor, if there is one, and of the key.
    pub(super) names: Vec<String>,
    /// The cursor holds numbers.
    pub(super) is_numeric: bool,
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    pub(super) is_by_time: bool,
}

/// Asks for one page.
pub(super) struct PageQuery {
    /// The bounds on the cursor.
    pub(super) window: Window,
    pub(super) after: Option<SortKey>,
    pub(super) limit: u64,
    pub(super) timeout: Duration,
}

impl Query {
    pub(super) fn new(settings: &SqlSettings) -> Result<Self> {
        let text = settings.query.trim().trim_end_matches([';', ' ', '\n']).to_owned();
        if text.is_empty() {
            return Err(Error::setting("query", "this is empty; write it like SELECT * FROM households"));
        }
        let cursor = settings.cursor.as_ref();
        let mut names = Vec::new();
        for (key, name) in cursor.map(|it| ("cursor.path", &it.path)).into_iter().chain([("key", &settings.key)]) {
            if name.is_empty() || name.starts_with('$') || name.contains(['\'', '"', '\\', '\0']) {
                let hint = "give the bare name of a column; rename an odd one with AS in `query`";
                return Err(Error::setting(key, hint));
            }
            names.push(name.clone());
        }
        let is_numeric = cursor.is_some_and(|cursor| cursor.is_numeric());
        Ok(Self { text, names, is_numeric, is_by_time: cursor.is_some_and(|cursor| cursor.is_time()) })
    }

    /// The columns that order the rows, ready for a statement.
    pub(super) fn columns(&self) -> Vec<String> {
        self.names.iter().map(|name| format!("connector_source.\"{name}\"")).collect()
    }

    /// The line break ends a comment on the query's last line.
    pub(super) fn source(&self) -> String {
        format!("({}\n) AS connector_source", self.text)
    }

    /// Finds a row that has no place in the order, and so would never be read.
    pub(super) fn find_null_key(&self) -> String {
        format!("SELECT 1 FROM {} WHERE {} IS NULL LIMIT 1", self.source(), self.columns().join(" IS NULL OR "))
    }

    /// `after` are the placeholders of the sort key, if there is one.
    pub(super) fn page(&self, select: &str, mut conditions: Vec<String>, after: &[String], limit: u64) -> String {
        let order = self.columns().join(", ");
        if !after.is_empty() {
            conditions.push(format!("({order}) > ({})", after.join(", ")));
        }
        let filter = if conditions.is_empty() { "1 = 1".to_owned() } else { conditions.join(" AND ") };
        format!("SELECT {select} FROM {} WHERE {filter} ORDER BY {order} LIMIT {limit}", self.source())
    }
}

/// Gathers one page.
pub(super) struct Rows {
    body: String,
    sort_keys: Vec<SortKey>,
    /// The sort key of the first row that did not fit.
    next: Option<SortKey>,
    most_rows: usize,
    most_bytes: usize,
    pub(super) has_null_key: bool,
}

impl Rows {
    pub(super) fn new(most_rows: u32, most_bytes: usize) -> Self {
        let most_rows = most_rows as usize;
        Self { body: String::new(), sort_keys: Vec::new(), next: None, most_rows, most_bytes, has_null_key: false }
    }

    /// False if the page is full.
    pub(super) async fn offer(&mut self, sort_key: SortKey, row: &str) -> bool {
        let is_first = self.sort_keys.is_empty();
        if !is_first && (self.sort_keys.len() == self.most_rows || self.body.len() + row.len() > self.most_bytes) {
            self.next = Some(sort_key);
            return false;
        }
        connector_core::transport::make_room(row.len()).await;
        self.body.push(if is_first { '[' } else { ',' });
        self.body.push_str(row);
        self.sort_keys.push(sort_key);
        true
    }

    pub(super) fn require_order(&self, query: &Query) -> Result<(), Failure> {
        let sort_keys = || self.sort_keys.iter().chain(&self.next);
        let (cause, hint) = if self.has_null_key {
            let hint = "give it a value in `query`, as with COALESCE(updated_at, created_at)";
            (format!("a row is null in `{}`", query.names.join("` or `")), hint)
        } else if sort_keys().zip(sort_keys().skip(1)).any(|(row, next)| row == next) {
            let hint = "choose a `key` that tells all rows apart";
            (format!("two rows are alike in `{}`", query.names.join("` and `")), hint)
        } else {
            return Ok(());
        };
        Err(Failure::configuration(format!("{cause}, so one could be missed; {hint}")))
    }

    /// An infinite time is no fault, and earns no position.
    pub(super) fn cursor_values(&self) -> Vec<String> {
        let values = self.sort_keys.iter().filter_map(|sort_key| sort_key.first()).map(text_of);
        values.filter(|value| value.trim_start_matches('-') != "infinity").collect()
    }

    /// The page, unless it is empty, and its last sort key if more rows follow.
    pub(super) fn finish(mut self) -> (Option<String>, Option<SortKey>) {
        let last = self.sort_keys.pop();
        (last.is_some().then(|| self.body + "]"), self.next.and(last))
    }
}

pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
