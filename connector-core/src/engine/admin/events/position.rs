use std::str::FromStr;

use crate::Error;
use crate::model::{Timestamp, serde_as_text};

/// A place among the events. Keep it as its text. A later one compares as greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The entry of the log, and how many of its events have been had.
    pub(super) entry: i64,
    pub(super) events: usize,
    /// When that entry was written, which tells it from one that has its id in another database.
    pub(super) at: Timestamp,
}

impl Position {
    /// Before the first event. It is the default.
    pub const START: Self = Self { entry: 0, events: 0, at: Timestamp::from_micros(0) };
    /// After all that have happened when the stream is opened.
    pub const NOW: Self = Self { entry: i64::MAX, ..Self::START };

    /// The entry to read after, and how many events of the next to pass over.
    pub(crate) fn cursor(self) -> (i64, usize) {
        ((self.entry - 1).max(0), self.events)
    }
}

prints!(Display, Position, |it, f| write!(f, "{}.{}.{}", it.entry, it.events, it.at.as_micros()));

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || {
            let [entry, events, at] = Vec::from_iter(text.split('.')).try_into().ok()?;
            let entry = entry.parse().ok().filter(|entry| *entry >= 0)?;
            Some(Self { entry, events: events.parse().ok()?, at: Timestamp::from_micros(at.parse().ok()?) })
        };
        read().ok_or_else(|| Error::invalid("that is not a position; give the text of an event's own"))
    }
}

serde_as_text!(Position);
