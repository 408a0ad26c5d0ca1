//! Reading the logs, whose entries name their pipelines.

use super::Catalog;
use super::revision::PipelineRevision;
use crate::Result;
use crate::engine::access::{AuditEntry, Caller};
use crate::engine::base::{LARGEST_PAGE, Loggable, Logged, from_text};
use crate::model::PipelineKey;
use crate::store::{Commit, LogEntry, LogQuery};

impl Catalog {
    /// One page of a log, newest first: of one pipeline, or of all that the caller sees.
    pub(crate) async fn log_page<T: Loggable>(
        &self,
        caller: &Caller,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<T>>> {
        let mut query = LogQuery { before, ..LogQuery::new(T::LOG, limit.min(LARGEST_PAGE)) };
        match slug {
            Some(slug) => query.pipeline = Some(self.find(caller, slug).await?.key),
            None => query.tenant = caller.tenant().map(str::to_owned),
        }
        self.read_log(&query).await
    }

    /// The newest entries of a pipeline.
    pub(crate) async fn log_of<T: Loggable>(&self, key: PipelineKey, limit: usize) -> Result<Vec<Logged<T>>> {
        self.read_log(&LogQuery { pipeline: Some(key), ..LogQuery::new(T::LOG, limit) }).await
    }

    /// The entries about one record, call or run of a pipeline, newest first.
    pub(crate) async fn log_about<T: Loggable>(&self, key: PipelineKey, subject: String) -> Result<Vec<Logged<T>>> {
        let query = LogQuery { pipeline: Some(key), subject: Some(subject), ..LogQuery::new(T::LOG, LARGEST_PAGE) };
        self.read_log(&query).await
    }

    async fn read_log<T: Loggable>(&self, query: &LogQuery) -> Result<Vec<Logged<T>>> {
        let pipelines = self.recent_snapshot().await?;
        let decode = |entry: LogEntry| {
            let pipeline = entry.pipeline.and_then(|key| pipelines.by_key(key)).map(|it| it.spec.slug.clone());
            Ok(Logged { seq: entry.id, at: entry.at, pipeline, what: from_text(T::LOG, &entry.body)? })
        };
        self.base.store.entries(query).await?.into_iter().map(decode).collect()
    }

    /// The latest act for which the test holds: in one pipeline, or in all.
    pub(crate) async fn latest_act(
        &self,
        slug: Option<&str>,
        test: impl Fn(&AuditEntry) -> bool,
    ) -> Result<Option<AuditEntry>> {
        let mut before = None;
        loop {
            let page = self.log_page(&Caller::PROGRAM, slug, before, LARGEST_PAGE).await?;
            let Some(last) = page.last() else { return Ok(None) };
            before = Some(last.seq);
            if let Some(act) = page.into_iter().map(|logged| logged.what).find(&test) {
                return Ok(Some(act));
            }
        }
    }

    /// Logs that a named actor is about to see record content. If that cannot be logged, nothing is shown.
    pub(crate) async fn audit_view(&self, caller: &Caller, pipeline: &PipelineRevision, detail: &str) -> Result<()> {
        if caller.name().is_some() {
            let entry = pipeline.audit(caller, self.base.now(), "view", detail);
            self.base.commit(Commit::default().with_entry(entry)).await?;
        }
        Ok(())
    }
}
