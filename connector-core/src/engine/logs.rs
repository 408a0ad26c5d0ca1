//! Typed values in the store's logs.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Connector;
use super::catalog::Entry;
use super::documents::{from_text, to_text};
use crate::Result;
use crate::model::Timestamp;
use crate::store::{LogEntry, LogQuery};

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
pub(super) trait Loggable: Serialize + DeserializeOwned {
    const LOG: &str;

    fn entry(&self, pipeline: &Entry, subject: Option<String>, at: Timestamp) -> LogEntry {
        let tenant = Some(pipeline.spec.tenant_name().to_owned());
        LogEntry { tenant, pipeline: Some(pipeline.key), subject, ..self.bare_entry(at) }
    }

    fn bare_entry(&self, at: Timestamp) -> LogEntry {
        LogEntry { log: Self::LOG.to_owned(), at, body: to_text(self), ..LogEntry::default() }
    }
}

/// The most items in one page of any list.
pub(super) const LARGEST_PAGE: usize = 1000;

impl Connector {
    /// One page of a log, newest first: of one pipeline, or of all that this handle sees.
    pub(super) async fn log_page<T: Loggable>(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<T>>> {
        let mut query = LogQuery { before, ..LogQuery::new(T::LOG, limit.min(LARGEST_PAGE)) };
        match slug {
            Some(slug) => query.pipeline = Some(self.entry(slug).await?.key),
            None => query.tenant = self.tenant().map(str::to_owned),
        }
        self.read_log(&query).await
    }

    /// The entries about one record, call or run of a pipeline, newest first.
    pub(super) async fn log_about<T: Loggable>(&self, pipeline: &Entry, subject: String) -> Result<Vec<Logged<T>>> {
        let (pipeline, subject) = (Some(pipeline.key), Some(subject));
        self.read_log(&LogQuery { pipeline, subject, ..LogQuery::new(T::LOG, LARGEST_PAGE) }).await
    }

    async fn read_log<T: Loggable>(&self, query: &LogQuery) -> Result<Vec<Logged<T>>> {
        let pipelines = self.recent_snapshot().await?;
        let decode = |entry: LogEntry| {
            let pipeline = entry.pipeline.and_then(|key| pipelines.by_key(key)).map(|it| it.spec.slug.clone());
            Ok(Logged { seq: entry.id, at: entry.at, pipeline, what: from_text(T::LOG, &entry.body)? })
        };
        self.store().entries(query).await?.into_iter().map(decode).collect()
    }
}
