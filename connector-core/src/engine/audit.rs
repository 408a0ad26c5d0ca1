//! Who changed or viewed what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Connector;
use super::catalog::Entry;
use super::logs::{LARGEST_PAGE, Loggable, Logged};
use crate::Result;
use crate::store::{Commit, LogEntry};

/// One act in the audit log. It holds no secret and no record content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditEntry {
    /// The name given to [`Connector::acting_as`], or `program`.
    pub actor: String,
    /// What was done, such as `edit` or `replay`.
    pub action: String,
    /// To what.
    pub detail: String,
}

impl Loggable for AuditEntry {
    const LOG: &str = "audit";
}

impl Connector {
    /// One page of the audit log, newest first: of one pipeline, or of all that this handle sees.
    pub async fn audit_log(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<AuditEntry>>> {
        self.log_page(slug, before, limit).await
    }

    /// The latest act for which the test holds: in one pipeline, or in all that this handle sees.
    pub(super) async fn latest_act(
        &self,
        slug: Option<&str>,
        test: impl Fn(&AuditEntry) -> bool,
    ) -> Result<Option<AuditEntry>> {
        let mut before = None;
        loop {
            let page = self.audit_log(slug, before, LARGEST_PAGE).await?;
            let Some(last) = page.last() else { return Ok(None) };
            before = Some(last.seq);
            if let Some(act) = page.into_iter().map(|logged| logged.what).find(&test) {
                return Ok(Some(act));
            }
        }
    }

    pub(super) fn actor(&self) -> &str {
        self.actor.as_deref().unwrap_or("program")
    }

    /// The entry to commit together with the act.
    pub(super) fn audit(&self, pipeline: Option<&Entry>, action: &str, detail: impl Into<String>) -> LogEntry {
        let act = AuditEntry { actor: self.actor().to_owned(), action: action.to_owned(), detail: detail.into() };
        match pipeline {
            Some(pipeline) => act.entry(pipeline, None, self.now()),
            None => LogEntry { tenant: self.tenant().map(str::to_owned), ..act.bare_entry(self.now()) },
        }
    }

    /// Commits an operator's act on `count` records together with its entry, unless there are none.
    pub(super) async fn commit_act(
        &self,
        pipeline: &Entry,
        action: &str,
        count: u64,
        mut commit: Commit,
    ) -> Result<u64> {
        if count > 0 {
            commit.entries.push(self.audit(Some(pipeline), action, format!("{count} records")));
            self.store().commit(&commit).await?;
            self.shared.wakes.wake(pipeline.key);
        }
        Ok(count)
    }

    /// Logs that a named actor is about to see record content. If that cannot be logged, nothing is shown.
    pub(super) async fn audit_view(&self, pipeline: &Entry, detail: impl Into<String>) -> Result<()> {
        if self.actor.is_some() {
            let entries = vec![self.audit(Some(pipeline), "view", detail)];
            self.store().commit(&Commit { entries, ..Commit::default() }).await?;
        }
        Ok(())
    }
}
