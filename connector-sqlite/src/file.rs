//! The database's file itself, for what SQLite has no statement for.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use connector_sql::backend::lock;

/// Opened when it is first needed, and never closed, since that would drop every lock that this process has on it.
pub(crate) struct DatabaseFile {
    path: PathBuf,
    opened: Mutex<Option<&'static File>>,
    position: Mutex<()>,
}

impl DatabaseFile {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { path, opened: Mutex::default(), position: Mutex::default() }
    }

    /// Nobody else seeks in it while the guard lasts.
    pub(crate) fn take(&self) -> io::Result<(&File, MutexGuard<'_, ()>)> {
        Ok((self.open()?, lock(&self.position)))
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        self.open()?.sync_data()
    }

    fn open(&self) -> io::Result<&File> {
        let mut opened = lock(&self.opened);
        let open = || File::options().read(true).write(true).open(&self.path).map(|file| &*Box::leak(Box::new(file)));
        let file = opened.map_or_else(open, Ok)?;
        *opened = Some(file);
        Ok(file)
    }
}
