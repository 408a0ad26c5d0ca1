//! Copying the write-ahead log into the database beside the writer, which then has little left to copy and sync.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Mutex;

use connector_core::Result;
use connector_sql::backend::{BlockingConnection, ConnectionThreads};

use crate::driver::{Rusqlite, number};
use crate::file::DatabaseFile;

/// Commits of this weight between two of them.
const APART: usize = 4 << 20;
/// What a commit counts for at least, where SQLite makes no checkpoint by itself.
const LEAST_WEIGHT: usize = 16 << 10;

/// Before 3.51.3, a checkpoint that overlaps a commit on another connection can lose that commit: SQLite's "WAL-reset
/// bug". A host's own driver may hold us to such a version.
pub(crate) fn can_lose_commits() -> bool {
    rusqlite::version_number() < 3_051_003
}

pub(crate) struct Checkpoints {
    thread: Arc<Mutex<ConnectionThreads>>,
    file: Arc<DatabaseFile>,
    weight: AtomicUsize,
    /// Holds the write lock during each, if they [can lose commits](can_lose_commits).
    excluder: Option<Arc<Rusqlite>>,
}

impl Checkpoints {
    pub(crate) fn on(thread: ConnectionThreads, file: Arc<DatabaseFile>, excluder: Option<Rusqlite>) -> Self {
        Self { thread: Arc::new(thread.into()), file, weight: AtomicUsize::new(0), excluder: excluder.map(Arc::new) }
    }

    /// Starts one if it is time. If that fails, one of the writer's does the work and tells of the trouble.
    pub(crate) fn note(&self, weight: usize) {
        let weight = if self.excluder.is_some() { weight.max(LEAST_WEIGHT) } else { weight };
        if self.weight.fetch_add(weight, Ordering::Relaxed) >= APART
            && let Ok(thread) = self.thread.clone().try_lock_owned()
        {
            self.weight.store(weight, Ordering::Relaxed);
            let (file, excluder) = (self.file.clone(), self.excluder.clone());
            // SQLite syncs only after a checkpoint that reaches the end of the log.
            let copy = move |connection: &dyn BlockingConnection| {
                excluding_writers(excluder.as_deref(), || number(connection, "PRAGMA wal_checkpoint"))
                    .map(|_| file.sync())
            };
            tokio::spawn(async move { thread.run(copy).await });
        }
    }
}

fn excluding_writers<T>(excluder: Option<&Rusqlite>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(excluder) = excluder else { return work() };
    excluder.script("BEGIN IMMEDIATE")?;
    let done = work();
    excluder.script("ROLLBACK").and(done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_copies_the_whole_log_while_nobody_can_write() {
        let folder = tempfile::tempdir().unwrap();
        let [writer, copier, excluder] = [(); 3].map(|()| {
            let connection = rusqlite::Connection::open(folder.path().join("test.db")).unwrap();
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 0").unwrap();
            Rusqlite(connection.into())
        });
        writer.script("CREATE TABLE notes (id)").unwrap();
        let mut pages = Vec::new();
        excluding_writers(Some(&excluder), || {
            assert!(writer.script("INSERT INTO notes VALUES (1)").is_err());
            copier.run("PRAGMA wal_checkpoint", &[], &mut |row| {
                pages.extend([row.number(1)?, row.number(2)?]);
                Ok(())
            })
        })
        .unwrap();
        assert!(pages[0] > Some(0) && pages[0] == pages[1], "{pages:?}");
        writer.script("INSERT INTO notes VALUES (1)").unwrap();
    }
}
