//! Submissions whose files have yet to be uploaded. An upload moves no time, so they have to be asked for again.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::rows::Row;
use crate::model::{Digest, Timestamp};

/// So many keep a filter well within the length that servers allow.
const DATES_A_REQUEST: usize = 40;

/// By the date of submission and a short digest of the id, how many files each had. Any Central can filter by date.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Awaited(BTreeMap<Timestamp, BTreeMap<i64, u64>>);

impl Awaited {
    /// Notes a row that was read with this many files, or `None` if no more are of use.
    pub(super) fn note(&mut self, row: &Row<'_>, files: Option<u64>) {
        let Some(date) = row.submitted_at else { return };
        let same_date = self.0.entry(date).or_default();
        match files.filter(|files| *files < row.files_expected) {
            Some(files) => same_date.insert(key(row), files),
            None => same_date.remove(&key(row)),
        };
        if same_date.is_empty() {
            self.0.remove(&date);
        }
    }

    /// Whether it is awaited, and Central now holds other files for it.
    pub(super) fn has_news(&self, row: &Row<'_>) -> bool {
        let files = row.submitted_at.and_then(|date| self.0.get(&date)?.get(&key(row)));
        files.is_some_and(|files| *files != row.files_present)
    }

    /// The dates to ask for next.
    pub(super) fn dates_after(&self, after: Option<Timestamp>) -> Vec<Timestamp> {
        let later = self.0.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        later.map(|(date, _)| *date).take(DATES_A_REQUEST).collect()
    }

    /// Forgets those of these dates that are not among the rows, as they were deleted or are no longer taken.
    pub(super) fn keep_only(&mut self, dates: &[Timestamp], rows: &[Row<'_>]) {
        let found = Vec::from_iter(rows.iter().map(key));
        self.0.retain(|date, same_date| {
            same_date.retain(|key, _| !dates.contains(date) || found.contains(key));
            !same_date.is_empty()
        });
    }
}

fn key(row: &Row<'_>) -> i64 {
    Digest::of(&row.id).short()
}
