//! Finding a person in a drop folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::search::Search;
use crate::Result;
use crate::engine::admin::AdminService;
use crate::model::{Digest, Origin};

/// A piece starts this far before the end of the last, so that no id falls between two.
const OVERLAP: usize = 8 << 10;

impl AdminService<'_> {
    pub(super) async fn search_files(&self, mut search: Search) -> Result<Search> {
        let Some(mut archive) = self.archive_of(&search.pipeline).await? else { return Ok(search) };
        let listed = archive.files().await;
        let limit = self.base.limits.payload_bytes;
        let mut room = self.base.memory.reading.room();
        room.resize(limit).await?;
        search.files.clear();
        search
            .busy_with(move |search| {
                if let Err(error) = listed.and_then(|(stored, waiting)| search.see_files(stored, waiting, limit)) {
                    search.note_folder_error(&archive.folder, &error);
                }
            })
            .await
    }

    pub(super) async fn delete_files(&self, search: Search) -> Result<Search> {
        let mut search = self.search_files(search).await?;
        for path in std::mem::take(&mut search.files) {
            if let Err(error) = tokio::fs::remove_file(&path).await.or_else(unless_gone) {
                search.note_folder_error(path.parent().unwrap_or(&path), &error);
            }
        }
        Ok(search)
    }
}

/// A fetch or retention may have moved it since it was listed.
fn unless_gone<T: Default>(error: io::Error) -> io::Result<T> {
    if error.kind() == io::ErrorKind::NotFound { Ok(T::default()) } else { Err(error) }
}

impl Search {
    fn see_files(&mut self, stored: Vec<PathBuf>, waiting: Vec<PathBuf>, limit: usize) -> io::Result<()> {
        let mut trouble = Ok(());
        let mut holding = |files: Vec<PathBuf>| {
            let mut holds =
                |path: &PathBuf| self.is_in_file(path, limit).or_else(unless_gone).map_err(|it| trouble = Err(it));
            Vec::from_iter(files.into_iter().filter(|path| holds(path) == Ok(true)))
        };
        let stored = holding(stored);
        let waiting = holding(waiting);
        (self.holdings.files, self.holdings.waiting_files) = (stored.len() as u64, waiting.len() as u64);
        self.files = stored;
        trouble
    }

    /// One over the limit is read in pieces.
    fn is_in_file(&self, path: &Path, limit: usize) -> io::Result<bool> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if self.person.may_be_in(&name) {
            return Ok(true);
        }
        let origin = Origin { file_name: Some(name), ..Origin::default() };
        let mut file = File::open(path)?;
        let mut piece = Vec::new();
        while file.by_ref().take(limit as u64).read_to_end(&mut piece)? > 0 {
            let rest = piece[piece.len().saturating_sub(OVERLAP)..].to_vec();
            let body = Bytes::from(std::mem::replace(&mut piece, rest));
            if self.digests.contains(&Digest::of(&body)) || self.is_in_body(&body, &origin) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn note_folder_error(&mut self, folder: &Path, error: &io::Error) {
        let hint = "erase the id again where that folder can be read and written";
        self.holdings.folder_error =
            Some(format!("The files in {} were not all reached ({error}); {hint}", folder.display()));
    }
}
