//! Key files: `master.key`, and after rotations `master-2.key` and so on.
//!
//! A file is never changed or removed, so neither a crash nor a race loses a key, and an old backup still opens.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::Secret;
use crate::{Error, Result};

/// The files of one kind of key.
#[derive(Clone)]
pub(crate) struct KeyFiles {
    folder: PathBuf,
    stem: &'static str,
    extension: &'static str,
}

impl KeyFiles {
    pub(crate) fn new(folder: PathBuf, (stem, extension): (&'static str, &'static str)) -> Self {
        Self { folder, stem, extension }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Each file with its text, the newest first.
    pub(crate) async fn read(&self) -> Result<Vec<(PathBuf, Secret)>> {
        self.on_disk("read", |files| {
            let paths = files.numbers()?.into_iter().map(|number| files.path(number));
            paths.map(|path| fs::read_to_string(&path).map(|text| (path, text.into()))).collect()
        })
        .await
    }

    /// Writes the first key, unless another process has just done so.
    pub(crate) async fn write_first(&self, text: Secret) -> Result<()> {
        self.on_disk("written", move |files| files.create(1, &text).map(drop)).await
    }

    pub(crate) async fn write_next(&self, text: Secret) -> Result<()> {
        self.on_disk("written", move |files| {
            let mut number = files.numbers()?.first().map_or(1, |newest| u64::from(*newest) + 1);
            while !files.create(number, &text)? {
                number += 1;
            }
            Ok(())
        })
        .await
    }

    fn path(&self, number: impl Into<u64>) -> PathBuf {
        let Self { folder, stem, extension } = self;
        folder.join(match number.into() {
            1 => format!("{stem}.{extension}"),
            number => format!("{stem}-{number}.{extension}"),
        })
    }

    fn numbers(&self) -> io::Result<Vec<u32>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut numbers = Vec::new();
        for entry in entries {
            let path = entry?.path();
            let numbered = path.file_stem().and_then(|stem| stem.to_str()?.rsplit_once('-')?.1.parse().ok());
            numbers.extend(numbered.or(Some(1)).filter(|number| self.path(*number) == path));
        }
        numbers.sort_by_key(|number| Reverse(*number));
        Ok(numbers)
    }

    /// False if that file exists. It appears whole or not at all, and only its owner can read it.
    fn create(&self, number: u64, text: &Secret) -> io::Result<bool> {
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        let mut file = NamedTempFile::new_in(&self.folder)?;
        writeln!(file, "{}", text.expose().trim_end())?;
        file.as_file().sync_all()?;
        let made = match file.persist_noclobber(self.path(number)) {
            Ok(_) => true,
            Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => false,
            Err(refused) => return Err(refused.error),
        };
        #[cfg(unix)]
        fs::File::open(&self.folder)?.sync_all()?;
        Ok(made)
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        verb: &str,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&files)).await;
        done.map_err(|_| Error::unavailable("the connector is stopping"))?.map_err(|error| {
            let hint = "check the folder and who owns it";
            Error::setting("", format!("the keys in {} cannot be {verb}: {error}; {hint}", self.folder.display()))
        })
    }
}
