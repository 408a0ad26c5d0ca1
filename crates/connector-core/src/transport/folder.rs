//! `folder`: files that are dropped in a directory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::fs;
use tokio::sync::Mutex;

use super::{Page, PageRequest, Parcel, Transport};
use crate::model::{Digest, Span};
use crate::plugin::BuildContext;
use crate::verifier::Verifier;
use crate::{Clock, Error, Failure, Result};

const DEFAULT_SETTLE: Duration = Duration::from_secs(2);
/// What programs call a file while they write it.
const UNFINISHED: &[&str] = &["crdownload", "filepart", "part", "partial", "swp", "tmp"];

/// Takes the files that are dropped in a folder on the server, and moves each to its subfolder `done`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FolderSettings {
    /// The folder. Give each pipeline its own.
    path: PathBuf,
    /// Take only files with these endings, such as csv. By default, all but hidden and unfinished files.
    #[serde(default)]
    extensions: Vec<String>,
    /// How long a file must stay unchanged to count as complete. 2s by default.
    settle: Option<Span>,
}

pub(super) struct Folder {
    path: PathBuf,
    extensions: Vec<String>,
    settle: Duration,
    limit: u64,
    clock: Arc<dyn Clock>,
    /// The files that the run has still to take, the oldest last.
    pending: Mutex<Vec<Sighting>>,
    verifier: Option<Arc<dyn Verifier>>,
}

/// A file as it was when we looked. Only sightings are compared, since a file server's clock may differ from ours.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sighting {
    modified: SystemTime,
    path: PathBuf,
    size: u64,
}

impl Sighting {
    /// `None` if it has gone, or is no plain file. A link could lead anywhere on the server.
    async fn of(path: PathBuf) -> io::Result<Option<Self>> {
        match fs::symlink_metadata(&path).await {
            Ok(file) if file.is_file() => Ok(Some(Self { modified: file.modified()?, path, size: file.len() })),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    async fn holds(&self) -> io::Result<bool> {
        Ok(Self::of(self.path.clone()).await?.as_ref() == Some(self))
    }

    fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Moves it to a subfolder, under a name that is free. One that has changed since stays, and is taken again.
    async fn put_away(&self, subfolder: &str) -> io::Result<()> {
        let folder = self.path.with_file_name(subfolder);
        fs::create_dir_all(&folder).await?;
        let mut target = folder.join(self.path.file_name().unwrap_or_default());
        for copy in 2_u64.. {
            if !fs::try_exists(&target).await? {
                break;
            }
            target = folder.join(format!("{copy}-{}", self.name()));
        }
        if self.holds().await? { fs::rename(&self.path, target).await } else { Ok(()) }
    }
}

impl Folder {
    pub(super) fn new(settings: FolderSettings, context: &BuildContext) -> Result<Self> {
        context.require_administrator()?;
        if settings.path.as_os_str().is_empty() {
            return Err(Error::setting("path", "this is empty; give the folder in which files are dropped"));
        }
        let settle = settings.settle.map_or(DEFAULT_SETTLE.min(context.timeout()), |settle| settle.0);
        if settle > context.timeout() {
            return Err(Error::setting("settle", "this is longer than the transport's `timeout`; raise that too"));
        }
        Ok(Self {
            path: settings.path,
            extensions: settings
                .extensions
                .iter()
                .map(|ending| ending.trim_start_matches(['*', '.']).to_lowercase())
                .collect(),
            settle,
            limit: context.limits().payload_bytes as u64,
            clock: context.clock(),
            pending: Mutex::default(),
            verifier: context.verifier(),
        })
    }

    fn wants(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let ends = |ending: &str| name.strip_suffix(ending).is_some_and(|stem| stem.ends_with('.'));
        let chosen = self.extensions.is_empty() || self.extensions.iter().any(|ending| ends(ending));
        chosen && !name.starts_with(['.', '~']) && !UNFINISHED.iter().any(|ending| ends(ending))
    }

    /// An empty file is one whose writer has not begun.
    async fn list(&self) -> io::Result<Vec<Sighting>> {
        let (mut entries, mut files) = (fs::read_dir(&self.path).await?, Vec::new());
        while let Some(entry) = entries.next_entry().await? {
            if self.wants(&entry.path()) {
                files.extend(Sighting::of(entry.path()).await?.filter(|file| file.size > 0));
            }
        }
        files.sort_unstable_by(|left, right| right.cmp(left));
        Ok(files)
    }

    /// `None` if the file is still changing.
    async fn take(&self, file: Sighting) -> io::Result<Option<Page>> {
        if !file.holds().await? {
            return Ok(None);
        }
        let mut parcel = Parcel { file_name: Some(file.name()), ..Parcel::new(file.path.to_string_lossy(), "") };
        let content = if file.size > self.limit {
            Err(format!("is over the limit of {} bytes; split it", self.limit))
        } else {
            match fs::read(&file.path).await {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    Err("may not be read; allow it".into())
                }
                content => Ok(content?),
            }
        };
        let subfolder = if content.is_ok() { "done" } else { "refused" };
        match content {
            Ok(content) => parcel.body = content.into(),
            Err(cause) => {
                // Stands for the content. It is no JSON, so that a replay cannot take it for a record.
                let stamp = Digest::of(format!("{:?}", file.modified));
                parcel.body = format!("{} ({} bytes, {stamp})", file.name(), file.size).into();
                parcel.content_type = Some("application/json".into());
                parcel.file_name = None;
                parcel.reject = Some(format!("the file, now in the subfolder `refused`, {cause}, and drop it again"));
            }
        }
        let unchanged = file.holds().await?;
        let put_away = async move {
            file.put_away(subfolder).await.map_err(|error| {
                Failure::blocked(format!(
                    "a stored file cannot be moved to `{subfolder}`: {error}; allow writing there"
                ))
            })
        };
        Ok(unchanged.then(|| Page::of([parcel]).more().when_stored(put_away)))
    }

    fn trouble(&self, error: &io::Error) -> Failure {
        let reason = format!("the folder {} cannot be read: {error}; check `path` and its rights", self.path.display());
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory => {
                Failure::blocked(reason)
            }
            _ => Failure::unavailable(reason),
        }
    }
}

#[async_trait]
impl Transport for Folder {
    fn verifier(&self) -> Option<&dyn Verifier> {
        self.verifier.as_deref()
    }

    fn fetches(&self) -> bool {
        true
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let mut pending = self.pending.lock().await;
        if request.resume.is_none() || pending.is_empty() {
            *pending = self.list().await.map_err(|error| self.trouble(&error))?;
            if !pending.is_empty() {
                self.clock.sleep(self.settle).await;
            }
        }
        while let Some(file) = pending.pop() {
            if let Some(mut page) = self.take(file).await.map_err(|error| self.trouble(&error))? {
                page.next.take_if(|_| pending.is_empty());
                return Ok(page);
            }
        }
        Ok(Page::default())
    }

    async fn check(&self) -> Result<String, Failure> {
        let files = self.list().await.map_err(|error| self.trouble(&error))?;
        Ok(format!("{} can be read; files waiting: {}", self.path.display(), files.len()))
    }
}
