//! An operator's changes to a position.

use super::bookmark::{Bookmark, Reset};
use crate::engine::Connector;
use crate::engine::catalog::Entry;
use crate::engine::documents::Kept;
use crate::model::{RecordId, Timestamp};
use crate::store::{Commit, Expect};
use crate::task::Tries;
use crate::{Error, ErrorKind, Result};

impl Connector {
    /// Has the next run collect the source's whole history again, and stops a run in progress.
    ///
    /// An unchanged record is then delivered again if it went under another mapping version, sender, register or
    /// target; with `resend`, in any case.
    pub async fn reset(&self, slug: &str, resend: bool) -> Result<()> {
        let (entry, _) = self.source(slug).await?;
        let up_to = RecordId::new(entry.key, self.moment_of(entry.key).await?.records);
        let detail = if resend { "with resend" } else { "" };
        self.move_bookmark(&entry, "reset", detail, |bookmark| {
            bookmark.move_to(None);
            bookmark.reset = Some(Reset { up_to, resend });
        })
        .await
    }

    /// Has the next run start from this position, less the overlap, and stops a run in progress.
    ///
    /// Returns the position as it was saved. A time in the future is refused.
    pub async fn set_position(&self, slug: &str, position: &str) -> Result<String> {
        let (entry, parts) = self.source(slug).await?;
        let position = parts.parse_position(position)?;
        if position.parse::<Timestamp>().is_ok_and(|time| time > self.now()) {
            let message =
                format!("{position} lies in the future, so all until then would be skipped; give a past time");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        self.move_bookmark(&entry, "set position", &position, |bookmark| {
            bookmark.move_to(Some(position.clone()));
            // Or the next run would be a full re-read.
            bookmark.read_in_full_at = Some(self.now());
        })
        .await?;
        Ok(position)
    }

    async fn move_bookmark(
        &self,
        entry: &Entry,
        act: &str,
        detail: &str,
        change: impl Fn(&mut Bookmark),
    ) -> Result<()> {
        let mut tries = Tries::default();
        loop {
            let mut bookmark = self.bookmark(entry).await?;
            let guard = Expect::Revision(bookmark.revision);
            bookmark.value.unfinished = None;
            change(&mut bookmark.value);
            let (documents, entries) =
                (vec![bookmark.value.write(entry.key, guard)], vec![self.audit(Some(entry), act, detail)]);
            let written = self.store().commit(&Commit { documents, entries, ..Commit::default() }).await;
            if tries.settle(written).await?.is_some() {
                return Ok(());
            }
        }
    }
}
