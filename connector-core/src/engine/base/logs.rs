//! Typed values in the store's logs.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::documents::to_text;
use crate::model::Timestamp;
use crate::store::LogEntry;

/// One entry of a log, such as a run, a call or an audited act.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
#[schemars(rename = "Logged{T}")]
pub struct Logged<T> {
    /// Its place in the log. Pass the last one of a page as `before` to get the next page.
    pub seq: i64,
    /// When it was written.
    pub at: Timestamp,
    /// The slug of the pipeline that it is about.
    pub pipeline: Option<String>,
    /// What happened.
    #[serde(flatten)]
    pub what: T,
}

/// A type that is kept as JSON in the entries of one log.
pub(crate) trait Loggable: Serialize + DeserializeOwned {
    const LOG: &str;

    fn entry(&self, at: Timestamp) -> LogEntry {
        LogEntry { log: Self::LOG.to_owned(), at, body: to_text(self), ..LogEntry::default() }
    }
}

/// The most items in one page of any list.
pub(crate) const LARGEST_PAGE: usize = 1000;
