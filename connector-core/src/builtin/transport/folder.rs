//! `folder`: files that are dropped in a directory.

use std::io;
use std::io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::fs;
use tokio::sync::Mutex;

use crate::drop_folder::{DONE, FileState, REFUSED, WATCHED, Watched};
use crate::model::Span;
use crate::plugin::BuildContext;
use crate::transport::{Layout, Page, PageRequest, Parcel, Transport, make_room};
use crate::verifier::Verifier;
use crate::{Clock, Error, Failure, Result};

/// An NFS client may show a file's old size for this long, and an upload over a poor line stalls as long.
const DEFAULT_SETTLE: Duration = Duration::from_secs(60);
/// A page may take ten times the `timeout`, and waiting is given half of that.
const TIMEOUTS_TO_SETTLE: u32 = 5;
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
    /// How long a file must stay unchanged to count as complete. 60s by default.
    settle: Option<Span>,
}

pub(super) struct Folder {
    path: PathBuf,
    extensions: Vec<String>,
    settle: Duration,
    limit: u64,
    clock: Arc<dyn Clock>,
    /// The files that the run has still to take, the oldest last.
    pending: Mutex<Vec<FileState>>,
    verifier: Option<Arc<dyn Verifier>>,
}

impl Folder {
    pub(super) fn new(settings: FolderSettings, context: &BuildContext) -> Result<Self> {
        context.require_administrator()?;
        if settings.path.as_os_str().is_empty() {
            return Err(Error::setting("path", "this is empty; give the folder in which files are dropped"));
        }
        let settle = settings.settle.map_or(DEFAULT_SETTLE, |settle| settle.0);
        if settle / TIMEOUTS_TO_SETTLE > context.timeout() {
            let cause = format!("{} is over {TIMEOUTS_TO_SETTLE} times the transport's `timeout`", Span(settle));
            return Err(Error::setting("settle", format!("{cause}; lower the one or raise the other")));
        }
        let is_reread = context.spec().transport.reread_every.is_some();
        context.refuse_idle("reread_every", is_reread, "a folder has no cursor")?;
        let endings = settings.extensions.iter().map(|ending| ending.trim_start_matches(['*', '.']));
        Ok(Self {
            path: settings.path,
            extensions: endings.map(str::to_lowercase).collect(),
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
    async fn list(&self, watched: &mut Watched) -> io::Result<Vec<FileState>> {
        let mut entries = fs::read_dir(&self.path).await?;
        let mut files = watched.changed_in(&self.path.join(DONE)).await?;
        while let Some(entry) = entries.next_entry().await? {
            if self.wants(&entry.path()) {
                files.extend(FileState::of(entry.path()).await?);
            }
        }
        files.retain(|file| file.size > 0);
        files.sort_unstable_by(|left, right| right.cmp(left));
        Ok(files)
    }

    /// `None` if the file is still changing.
    async fn take(&self, file: FileState, watched: &mut Watched) -> io::Result<Option<Page>> {
        if !file.holds().await? {
            return Ok(None);
        }
        let mut parcel = Parcel { file_name: Some(file.name()), ..Parcel::new(file.path.to_string_lossy(), "") };
        let content = if file.size > self.limit {
            Err(format!("is over the limit of {} bytes; split it", self.limit))
        } else {
            make_room(file.size as usize).await;
            match fs::read(&file.path).await {
                Err(error) if error.kind() == PermissionDenied => Err("may not be read; allow it".into()),
                content => Ok(content?),
            }
        };
        let subfolder = if content.is_ok() { DONE } else { REFUSED };
        let target = file.place_in(&self.path.join(subfolder)).await;
        match content {
            Ok(content) => parcel.body = content.into(),
            Err(cause) => {
                // Stands for the content. It is no JSON, so that a replay cannot take it for a record.
                parcel.body = format!("{} ({} bytes, {:x})", file.name(), file.size, file.stamp()).into();
                parcel.content_type = Some("application/json".into());
                parcel.file_name = None;
                parcel.reject = Some(format!("the file, now in the subfolder `refused`, {cause}, and drop it again"));
            }
        }
        if !file.holds().await? {
            return Ok(None);
        }
        if subfolder == DONE {
            // What it said then must not undo what later files have said.
            parcel.stored_before = watched.note(&target, &file, &parcel.body);
        }
        let taken = file.clone();
        let undeleted =
            |error| Failure::blocked(format!("a file with an erased id cannot be deleted: {error}; allow it"));
        let delete = async move { taken.delete().await.map_err(undeleted) };
        let unmoved = move |error| {
            Failure::blocked(format!("a stored file cannot be moved to `{subfolder}`: {error}; allow writing there"))
        };
        let put_away = async move { file.move_to(&target).await.map_err(unmoved) };
        let mut page = Page::of([parcel]).more().when_stored(put_away);
        page.when_erased = (subfolder == DONE).then(|| Box::pin(delete) as _);
        Ok(Some(page))
    }

    fn trouble(&self, error: &io::Error) -> Failure {
        let reason = format!("the folder {} cannot be read: {error}; check `path` and its rights", self.path.display());
        match error.kind() {
            NotFound | PermissionDenied | NotADirectory => Failure::blocked(reason),
            _ => Failure::unavailable(reason),
        }
    }
}

#[async_trait]
impl Transport for Folder {
    fn verifier(&self) -> Option<&dyn Verifier> {
        self.verifier.as_deref()
    }

    fn layout(&self) -> Layout {
        Layout { drop_folder: Some(self.path.clone()), ..Layout::default() }
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let mut pending = self.pending.lock().await;
        let mut watched: Watched = request.recall(WATCHED).unwrap_or_default();
        if request.resume.is_none() || pending.is_empty() {
            *pending = self.list(&mut watched).await.map_err(|error| self.trouble(&error))?;
            if !pending.is_empty() {
                self.clock.sleep(self.settle).await;
            }
        }
        let mut taken = None;
        while taken.is_none()
            && let Some(file) = pending.pop()
        {
            taken = self.take(file, &mut watched).await.map_err(|error| self.trouble(&error))?;
        }
        let mut page = taken.unwrap_or_default();
        page.next.take_if(|_| pending.is_empty());
        page.remember(WATCHED, &watched);
        Ok(page)
    }

    async fn check(&self) -> Result<String, Failure> {
        let files = self.list(&mut Watched::default()).await.map_err(|error| self.trouble(&error))?;
        Ok(format!("{} can be read; files waiting: {}", self.path.display(), files.len()))
    }
}
