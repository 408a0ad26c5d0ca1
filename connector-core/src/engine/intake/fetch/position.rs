//! An operator's changes to a position.

use super::bookmark::{Bookmark, Reset};
use crate::engine::access::Caller;
use crate::engine::base::DocumentType;
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::IntakeService;
use crate::model::{RecordId, Timestamp};
use crate::store::{Commit, Expect, LogEntry};
use crate::task::retry_on_conflict;
use crate::{Error, Result};

impl IntakeService {
    pub(crate) async fn reset(&self, caller: &Caller, slug: &str, resend: bool) -> Result<()> {
        let pipeline = self.catalog.find(caller, slug).await?;
        if pipeline.spec.follows().is_some() {
            return self.follow_anew(caller, &pipeline, resend).await;
        }
        let (pipeline, _) = self.source(caller, slug).await?;
        let up_to = RecordId::new(pipeline.key, self.base.moment_of(pipeline.key).await?.records);
        let before = self.bookmark(&pipeline).await?.value.position_to_log();
        let detail = format!(
            "{} → nothing{}",
            before.as_deref().unwrap_or("nothing"),
            if resend { ", with resend" } else { "" }
        );
        let entry = pipeline.audit(caller, self.base.now(), "reset", detail);
        self.reposition(&pipeline, entry, |bookmark| {
            bookmark.move_to(None);
            bookmark.reset = Some(Reset { up_to, resend });
        })
        .await
    }

    pub(crate) async fn set_position(&self, caller: &Caller, slug: &str, position: &str) -> Result<String> {
        let (pipeline, parts) = self.source(caller, slug).await?;
        let position = parts.parse_position(position)?;
        if position.parse::<Timestamp>().is_ok_and(|time| time > self.base.now()) {
            let message =
                format!("{position} lies in the future, so all until then would be skipped; give a past time");
            return Err(Error::invalid(message));
        }
        let before = self.bookmark(&pipeline).await?.value.position_to_log();
        let detail = format!("{} → {position}", before.as_deref().unwrap_or("nothing"));
        let entry = pipeline.audit(caller, self.base.now(), "set position", detail);
        self.reposition(&pipeline, entry, |bookmark| {
            bookmark.move_to(Some(position.clone()));
            // Or the next run would be a full re-read.
            bookmark.read_in_full_at = Some(self.base.now());
        })
        .await?;
        Ok(position)
    }

    async fn reposition(&self, pipeline: &PipelineRevision, act: LogEntry, set: impl Fn(&mut Bookmark)) -> Result<()> {
        retry_on_conflict(|| async {
            let mut bookmark = self.bookmark(pipeline).await?;
            bookmark.value.unfinished = None;
            set(&mut bookmark.value);
            let write = bookmark.value.write(pipeline.key, Expect::Revision(bookmark.revision));
            self.base.commit(Commit::of([write]).with_entry(act.clone())).await
        })
        .await
    }
}
