//! What erasure and retention need of a source: its drop folder, and its bookmark.

use super::mentions::Mentions;
use crate::Result;
use crate::drop_folder::Archive;
use crate::engine::admin::AdminService;
use crate::engine::base::{DocumentType, from_text, to_text};
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::Bookmark;
use crate::store::{Commit, Expect};

impl AdminService<'_> {
    pub(crate) async fn archive_of(&self, pipeline: &PipelineRevision) -> Result<Option<Archive>> {
        let Some(folder) = self.catalog.bare_layout(pipeline).and_then(|layout| layout.drop_folder) else {
            return Ok(None);
        };
        Ok(Some(Archive::new(folder, &self.intake.bookmark(pipeline).await?.value.memory)))
    }

    /// Takes a person out of all but the position. A window whose place names them starts again.
    pub(super) async fn forget_in_bookmark(&self, pipeline: &PipelineRevision, mentions: &Mentions) -> Result<()> {
        let Some(stored) = self.base.document::<Bookmark>(pipeline.key).await? else { return Ok(()) };
        let before = to_text(&stored.value);
        let person = &mentions.person;
        let mut bookmark = match mentions.wipe_in(&before, true) {
            Some(wiped) => from_text(Bookmark::KIND, &wiped)?,
            None => stored.value,
        };
        if bookmark.position.as_ref().is_some_and(|position| person.may_be_in(position)) {
            bookmark.position_is_erased = true;
        }
        bookmark = bookmark.under(pipeline);
        bookmark.unfinished.take_if(|pass| pass.resume.as_ref().is_some_and(|place| person.may_be_in(place)));
        bookmark.memory.retain(|_, value| !person.may_be_in(&value.to_string()));
        if let Some(archive) = self.archive_of(pipeline).await? {
            archive.update(&mut bookmark.memory).await;
        }
        if to_text(&bookmark) == before {
            return Ok(());
        }
        self.base.commit(Commit::of([bookmark.write(pipeline.key, Expect::Revision(stored.revision))])).await
    }
}
