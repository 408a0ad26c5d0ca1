//! How far a position may go while transactions are open.
//!
//! A row takes its cursor value before it is committed, so it can appear behind rows that were already read. A
//! watermark notes the highest value, then what is open. Once that has all ended, no row up to the value can appear.

use connector_core::model::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Watermark {
    /// `None` if the query had no rows.
    pub(super) highest: Option<String>,
    /// The database's clock.
    pub(super) at: Timestamp,
    pub(super) open: OpenTransactions,
}

/// The transactions that were open at one moment.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenTransactions {
    /// Their virtual ids.
    pub(super) here: Vec<String>,
    /// On a standby, the primary's have ids from the first of these up to, but not including, the second.
    pub(super) upstream: Option<(i64, i64)>,
}

impl OpenTransactions {
    pub(super) fn has_ended_by(&self, later: &Self) -> bool {
        let upstream = self.upstream.zip(later.upstream);
        upstream.is_none_or(|((_, next), (oldest, _))| oldest >= next)
            && !self.here.iter().any(|id| later.here.contains(id))
    }
}

impl Watermark {
    /// Returns the watermark up to which every row can now be read, and the one to leave for a later run.
    ///
    /// The `earlier` one is kept until it is complete, so that the position moves even if something is always open.
    pub(super) fn follow(self, earlier: Option<Self>, still_open: &OpenTransactions) -> (Option<Self>, Option<Self>) {
        match earlier {
            _ if self.open.has_ended_by(still_open) => (Some(self), None),
            Some(earlier) if !earlier.open.has_ended_by(still_open) => (None, Some(earlier)),
            complete => (complete, Some(self)),
        }
    }
}
