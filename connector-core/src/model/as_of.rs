use std::str::FromStr;

use super::serde_as_text;
use crate::Error;

/// A moment in one pipeline's history, by its own counters and not by a clock. It ties an act to what was seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AsOf {
    /// How many records the pipeline had.
    pub records: u64,
    /// How many changes had been made to them.
    pub changes: u64,
}

prints!(Display, AsOf, |it, f| write!(f, "{}-{}", it.records, it.changes));

impl FromStr for AsOf {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = |(records, changes): (&str, &str)| {
            Some(Self { records: records.parse().ok()?, changes: changes.parse().ok()? })
        };
        text.split_once('-').and_then(read).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not an `as_of`; copy one from a status, a trace or a dry run"))
        })
    }
}

serde_as_text!(AsOf);
