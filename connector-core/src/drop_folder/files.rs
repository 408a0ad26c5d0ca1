//! Files as they are seen, and as they were when they were taken.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tokio::fs;

use crate::model::Digest;

/// It is saved with every file, so it must stay small.
const MOST_WATCHED: usize = 1000;

/// A file as it was when we looked. Only such states are compared, since a file server's clock may differ from ours.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileState {
    modified: SystemTime,
    pub(crate) path: PathBuf,
    pub(crate) size: u64,
}

impl FileState {
    /// `None` if it has gone, or is no plain file. A link could lead anywhere on the server.
    pub(crate) async fn of(path: PathBuf) -> io::Result<Option<Self>> {
        match fs::symlink_metadata(&path).await {
            Ok(file) if file.is_file() => Ok(Some(Self { modified: file.modified()?, path, size: file.len() })),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    pub(crate) async fn holds(&self) -> io::Result<bool> {
        Ok(Self::of(self.path.clone()).await?.as_ref() == Some(self))
    }

    pub(crate) fn name(&self) -> String {
        name_of(&self.path)
    }

    pub(crate) fn stamp(&self) -> i64 {
        Digest::of(format!("{} {:?}", self.size, self.modified)).short()
    }

    /// Where it can go in this folder, under a name that is free.
    pub(crate) async fn place_in(&self, folder: &Path) -> PathBuf {
        let mut target = folder.join(self.path.file_name().unwrap_or_default());
        for copy in 2_u64.. {
            // A folder that cannot be looked into fails the move.
            if target == self.path || !fs::try_exists(&target).await.unwrap_or(false) {
                break;
            }
            target = folder.join(format!("{copy}-{}", self.name()));
        }
        target
    }

    /// One that has changed since stays, and is taken again.
    pub(crate) async fn move_to(&self, target: &Path) -> io::Result<()> {
        fs::create_dir_all(target.parent().unwrap_or(target)).await?;
        if self.holds().await? { fs::rename(&self.path, target).await } else { Ok(()) }
    }

    /// Likewise.
    pub(crate) async fn delete(&self) -> io::Result<()> {
        if self.holds().await? { fs::remove_file(&self.path).await } else { Ok(()) }
    }
}

/// The files that were last taken, oldest first. A writer that had only paused goes on writing where its file was moved.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Watched(Vec<Taken>);

/// Short digests of a file's name, its stamp and its content, and its size.
#[derive(Serialize, Deserialize)]
struct Taken(i64, i64, i64, usize);

impl Watched {
    /// Notes that a file now lies at `path`, and says how much of its start was taken from there before.
    pub(crate) fn note(&mut self, path: &Path, file: &FileState, content: &[u8]) -> usize {
        let taken = Taken(key(path), file.stamp(), Digest::of(content).short(), content.len());
        let before = self.0.extract_if(.., |Taken(name, ..)| *name == taken.0).last().filter(|_| path == file.path);
        self.0.push(taken);
        self.0.drain(..self.0.len().saturating_sub(MOST_WATCHED));
        let is_start =
            |Taken(.., digest, size): &Taken| content.get(..*size).is_some_and(|it| Digest::of(it).short() == *digest);
        before.filter(is_start).map_or(0, |Taken(.., size)| size)
    }

    /// Those that have changed in this folder. Those that have left it are forgotten.
    pub(crate) async fn changed_in(&mut self, folder: &Path) -> io::Result<Vec<FileState>> {
        let mut stamps = HashMap::<_, _>::from_iter(self.0.iter().map(|Taken(name, stamp, ..)| (*name, *stamp)));
        let mut changed = Vec::new();
        if !stamps.is_empty() && fs::metadata(folder).await.is_ok_and(|found| found.is_dir()) {
            let mut entries = fs::read_dir(folder).await?;
            while let Some(entry) = entries.next_entry().await? {
                if let Some(stamp) = stamps.remove(&key(&entry.path())) {
                    changed.extend(FileState::of(entry.path()).await?.filter(|file| file.stamp() != stamp));
                }
            }
            self.0.retain(|Taken(name, ..)| !stamps.contains_key(name));
        }
        Ok(changed)
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn key(path: &Path) -> i64 {
    Digest::of(name_of(path)).short()
}
