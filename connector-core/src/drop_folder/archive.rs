//! The copies that a drop folder keeps, which erasure and retention must reach too.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::fs;

use super::files::Watched;
use super::{DONE, REFUSED, WATCHED};
use crate::model::Timestamp;
use crate::transport::Memory;

pub(crate) struct Archive {
    pub(crate) folder: PathBuf,
    watched: Watched,
}

impl Archive {
    pub(crate) fn new(folder: PathBuf, memory: &Memory) -> Self {
        Self { folder, watched: memory.get(WATCHED).and_then(|it| Watched::deserialize(it).ok()).unwrap_or_default() }
    }

    /// The files of which all is stored, and those that hold records which are not.
    pub(crate) async fn files(&mut self) -> io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        fs::metadata(&self.folder).await?;
        let done = self.folder.join(DONE);
        let grown = HashSet::<_>::from_iter(self.watched.changed_in(&done).await?.into_iter().map(|file| file.path));
        let (mut waiting, stored): (Vec<_>, _) =
            list(&done, true).await?.into_iter().partition(|path| grown.contains(path));
        waiting.extend(list(&self.folder, false).await?);
        waiting.extend(list(&self.folder.join(REFUSED), false).await?);
        Ok((stored, waiting))
    }

    /// Deletes the stored files that were put away before this moment, and returns how many they were.
    pub(crate) async fn expire(&mut self, before: Timestamp) -> io::Result<u64> {
        let mut deleted = 0;
        for path in self.files().await?.0 {
            if put_away_at(&fs::symlink_metadata(&path).await?)? < before {
                fs::remove_file(path).await?;
                deleted += 1;
            }
        }
        Ok(deleted)
    }

    /// Forgets the files that have gone, since what is kept of each is a digest of its name.
    pub(crate) async fn update(mut self, memory: &mut Memory) {
        if let (Ok(_), Some(kept)) = (self.watched.changed_in(&self.folder.join(DONE)).await, memory.get_mut(WATCHED)) {
            *kept = serde_json::to_value(&self.watched).unwrap_or_default();
        }
    }
}

/// Its plain files, and with `deep` those of its subfolders. A link could lead anywhere on the server.
async fn list(folder: &Path, deep: bool) -> io::Result<Vec<PathBuf>> {
    let mut folders = vec![folder.to_owned()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        let mut entries = match fs::read_dir(folder).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries?,
        };
        while let Some(entry) = entries.next_entry().await? {
            let kind = entry.file_type().await?;
            files.extend(kind.is_file().then(|| entry.path()));
            folders.extend((deep && kind.is_dir()).then(|| entry.path()));
        }
    }
    Ok(files)
}

/// A move sets the time of the last change of status. The time of writing is the sender's, and may be long past.
#[cfg(unix)]
fn put_away_at(file: &std::fs::Metadata) -> io::Result<Timestamp> {
    use std::os::unix::fs::MetadataExt;

    Ok(Timestamp::from_micros(file.ctime().saturating_mul(1_000_000).saturating_add(file.ctime_nsec() / 1000)))
}

#[cfg(not(unix))]
fn put_away_at(file: &std::fs::Metadata) -> io::Result<Timestamp> {
    Ok(file.created()?.max(file.modified()?).into())
}
