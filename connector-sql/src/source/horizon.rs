//! How far a position may go while transactions are open.
//!
//! A row takes its cursor value before it is committed, so it can appear behind rows that were already read. A look
//! notes the highest value, and then what is open. Once all of that has ended, no row up to that value is still to come.

use connector_core::model::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Look {
    /// `None` if the query had no rows.
    pub(super) highest: Option<String>,
    /// The database's clock.
    pub(super) at: Timestamp,
    pub(super) open: Open,
}

/// The transactions that were open at one moment.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Open {
    /// Their virtual ids.
    pub(super) here: Vec<String>,
    /// On a standby, the primary's have ids from the first of these up to, but not including, the second.
    pub(super) upstream: Option<(i64, i64)>,
}

impl Open {
    pub(super) fn has_ended_by(&self, later: &Self) -> bool {
        let upstream = self.upstream.zip(later.upstream);
        upstream.is_none_or(|((_, next), (oldest, _))| oldest >= next)
            && !self.here.iter().any(|id| later.here.contains(id))
    }
}

/// What a new look makes of the one that an earlier run left waiting.
pub(super) struct Horizon {
    /// Every row up to this look's highest value can now be read.
    pub(super) settled: Option<Look>,
    pub(super) waiting: Option<Look>,
}

impl Horizon {
    /// The earlier look is kept until it settles, so that the position moves even if something is always open.
    pub(super) fn new(earlier: Option<Look>, look: Look, still_open: &Open) -> Self {
        match earlier {
            _ if look.open.has_ended_by(still_open) => Self { settled: Some(look), waiting: None },
            Some(earlier) if !earlier.open.has_ended_by(still_open) => Self { settled: None, waiting: Some(earlier) },
            settled => Self { settled, waiting: Some(look) },
        }
    }
}
