//! Appends records to a JSON Lines file.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use crate::deliverer::{Call, Deliverer, Reply};
use crate::plugin::BuildContext;
use crate::{Error, Failure, Result};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The file on the server to add records to, one a line. It is made if it is not there.
    path: PathBuf,
}

pub(super) struct JsonLines {
    path: PathBuf,
}

impl JsonLines {
    pub(super) fn new(Settings { path }: Settings, context: &BuildContext) -> Result<Self> {
        context.require_administrator()?;
        if path.file_name().is_none() {
            return Err(Error::setting("path", "this names no file; write it like out/households.jsonl"));
        }
        Ok(Self { path })
    }
}

#[async_trait]
impl Deliverer for JsonLines {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        let lines = call.records.iter().flat_map(|record| [record.value.as_str(), "\n"]).collect();
        let path = self.path.clone();
        spawn_blocking(move || append(&path, lines)).await.map_err(Failure::retry)??;
        Ok(Reply::delivered())
    }

    async fn check(&self) -> Result<String, Failure> {
        let path = self.path.clone();
        let opened = spawn_blocking(move || open(&path)).await.map_err(Failure::unavailable)?;
        opened.map_err(|error| cannot_open(&self.path, &error))?;
        Ok(format!("{} can be written to", self.path.display()))
    }
}

/// The file is opened for each call, so that it can be moved away at any time.
fn append(path: &Path, mut lines: String) -> Result<(), Failure> {
    let prepare = || {
        let mut file = open(path)?;
        file.lock()?;
        let length = file.seek(SeekFrom::End(0))?;
        let mut last = [b'\n'];
        if length > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        } else {
            sync_folder(path)?;
        }
        Ok((file, length, last))
    };
    let (mut file, length, last) = prepare().map_err(|error| cannot_open(path, &error))?;
    // An unfinished last line is ended and not cut off, because it may be somebody else's.
    if last != [b'\n'] {
        lines.insert(0, '\n');
    }
    file.write_all(lines.as_bytes()).and_then(|()| file.sync_data()).map_err(|error| {
        let reason = format!("writing to {} failed: {error}; check the disk", path.display());
        match file.set_len(length).and_then(|()| file.sync_data()) {
            Ok(()) => Failure::unavailable(reason),
            Err(_) => Failure::retry(reason),
        }
    })
}

fn open(path: &Path) -> io::Result<File> {
    fs::create_dir_all(folder_of(path))?;
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not an ordinary file"));
    }
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes the name of a new file survive a power cut. Only Unix needs or allows this.
fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
}

fn cannot_open(path: &Path, error: &io::Error) -> Failure {
    Failure::blocked(format!("{} cannot be opened: {error}; check `path` and its permissions", path.display()))
}
