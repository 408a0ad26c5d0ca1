//! What erasure and retention need of a source: its drop folder, and its bookmark.

use super::bookmark::Bookmark;
use crate::Result;
use crate::drop_folder::Archive;
use crate::engine::Connector;
use crate::engine::catalog::Entry;
use crate::engine::documents::{Kept, from_text, to_text};
use crate::engine::erase::Remarks;
use crate::store::Expect;

impl Connector {
    pub(in crate::engine) async fn archive_of(&self, entry: &Entry) -> Result<Option<Archive>> {
        let Some(folder) = self.bare_layout(entry).and_then(|layout| layout.drop_folder) else { return Ok(None) };
        Ok(Some(Archive::new(folder, &self.bookmark(entry).await?.value.memory)))
    }

    /// Takes a person out of all but the position. A window whose place names them starts again.
    pub(in crate::engine) async fn forget_in_bookmark(&self, entry: &Entry, remarks: &Remarks) -> Result<()> {
        let Some(stored) = self.document::<Bookmark>(entry.key).await? else { return Ok(()) };
        let (before, person) = (to_text(&stored.value), &remarks.person);
        let mut bookmark = match remarks.wipe_in(&before, true) {
            Some(wiped) => from_text(Bookmark::KIND, &wiped)?,
            None => stored.value,
        };
        if bookmark.position.as_ref().is_some_and(|position| person.may_be_in(position)) {
            bookmark.position_is_erased = true;
        }
        bookmark = bookmark.under(entry);
        bookmark.unfinished.take_if(|pass| pass.resume.as_ref().is_some_and(|place| person.may_be_in(place)));
        bookmark.memory.retain(|_, value| !person.may_be_in(&value.to_string()));
        if let Some(archive) = self.archive_of(entry).await? {
            archive.update(&mut bookmark.memory).await;
        }
        if to_text(&bookmark) == before {
            return Ok(());
        }
        self.write_documents(vec![bookmark.write(entry.key, Expect::Revision(stored.revision))]).await
    }
}
