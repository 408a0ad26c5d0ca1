//! What is known of a window while it is read.

use std::fmt;

use chrono::{DateTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use super::calendar::Spelling;
use crate::model::Timestamp;
use crate::transport::Window;

/// One value, at its full precision.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Mark {
    Time(DateTime<Utc>),
    Sequence(i128),
    Opaque(String),
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::Sequence(number) => number.fmt(f),
            Self::Opaque(token) => f.write_str(token),
        }
    }
}

/// One reading of a window, which may take several runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scan {
    /// The position when the window was opened.
    pub(super) floor: Option<Mark>,
    pub(super) from: Option<Mark>,
    pub(super) to: Option<Mark>,
    /// What the source is asked from: `from`, until an ascending source is asked again.
    pub(super) asked: Option<Mark>,
    /// The source's clock when the window was opened.
    pub(super) clock: Option<Timestamp>,
    pub(super) highest: Option<Mark>,
    /// The highest value that does not lie in the future.
    pub(super) earned: Option<Mark>,
    #[serde(default)]
    pub(super) ceiling: Ceiling,
    pub(super) spelling: Option<Spelling>,
    /// The spelling is that of this window's first values, and not of an earlier one's.
    #[serde(default)]
    pub(super) spelling_is_fresh: bool,
    /// The last page held values from before those asked for, so asking again would bring the same page.
    pub(super) unfiltered: bool,
}

/// How far the position may go, whatever has been read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) enum Ceiling {
    #[default]
    Open,
    At(Option<Mark>),
}

impl Mark {
    pub(super) fn no_later_than(self, clock: Option<Timestamp>) -> Self {
        match (self, clock) {
            (Self::Time(time), Some(clock)) => Self::Time(time.min(clock.to_utc())),
            (other, _) => other,
        }
    }
}

impl Scan {
    /// Notes the source's clock. Only the first reading counts: no position lies beyond it.
    pub fn note_clock(&mut self, now: Timestamp) {
        self.clock.get_or_insert(now);
    }

    /// For a source whose position is its clock, whatever its records say.
    #[cfg(feature = "http")]
    pub(crate) fn reach_clock(&mut self) {
        self.earned = self.clock.map(|clock| Mark::Time(clock.to_utc()));
    }

    /// Takes the spelling that another has found, and looks no further.
    #[cfg(feature = "http")]
    pub(crate) fn adopt_spelling(&mut self, other: &Self) {
        self.spelling = other.spelling;
        self.spelling_is_fresh = true;
    }

    /// Whether it has seen a higher value than the other.
    #[cfg(feature = "http")]
    pub(crate) fn is_beyond(&self, other: &Self) -> bool {
        self.highest > other.highest
    }

    /// The window, with times in RFC 3339.
    pub fn window(&self) -> Window {
        Window::new(self.from.as_ref().map(Mark::to_string), self.to.as_ref().map(Mark::to_string))
    }
}
