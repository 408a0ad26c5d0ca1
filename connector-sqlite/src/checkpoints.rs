//! Copying the write-ahead log into the database beside the writer, which then has little left to copy and sync.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;

use connector_core::Result;
use connector_sql::backend::{BlockingConnection, ConnectionThreads};

use crate::driver::{Rusqlite, number};
use crate::file::DatabaseFile;
use crate::log::LogFile;

/// Commits of this weight between two of them.
const APART: usize = 4 << 20;
/// Where SQLite makes none by itself, one follows any write within this time, whoever made that.
const AT_LEAST_EVERY: Duration = Duration::from_secs(1);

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
    pub(crate) fn on(
        thread: ConnectionThreads,
        file: Arc<DatabaseFile>,
        log: &LogFile,
        excluder: Option<Rusqlite>,
    ) -> Arc<Self> {
        let (thread, excluder) = (Arc::new(thread.into()), excluder.map(Arc::new));
        let checkpoints = Arc::new(Self { thread, file, weight: AtomicUsize::new(0), excluder });
        if checkpoints.excluder.is_some() {
            tokio::spawn(follow_writes(Arc::downgrade(&checkpoints), log.clone()));
        }
        checkpoints
    }

    /// Starts one if it is time. If that fails, one of the writer's does the work and tells of the trouble.
    pub(crate) fn note(&self, weight: usize) {
        if self.weight.fetch_add(weight, Ordering::Relaxed) >= APART && self.start() {
            self.weight.store(weight, Ordering::Relaxed);
        }
    }

    /// False if one is under way.
    fn start(&self) -> bool {
        let Ok(thread) = self.thread.clone().try_lock_owned() else { return false };
        let (file, excluder) = (self.file.clone(), self.excluder.clone());
        // SQLite syncs only after a checkpoint that reaches the end of the log.
        let copy = move |connection: &dyn BlockingConnection| {
            excluding_writers(excluder.as_deref(), || number(connection, "PRAGMA wal_checkpoint")).map(|_| file.sync())
        };
        tokio::spawn(async move { thread.run(copy).await });
        true
    }
}

async fn follow_writes(checkpoints: Weak<Checkpoints>, log: LogFile) {
    let mut copied = None;
    loop {
        tokio::time::sleep(AT_LEAST_EVERY).await;
        let Some(checkpoints) = checkpoints.upgrade() else { return };
        let written = log.written_at();
        if written != copied && checkpoints.start() {
            copied = written;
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

    fn connections(path: &std::path::Path) -> [Rusqlite; 3] {
        [(); 3].map(|()| {
            let connection = rusqlite::Connection::open(path).unwrap();
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA busy_timeout = 0").unwrap();
            Rusqlite(connection.into())
        })
    }

    #[tokio::test]
    async fn what_a_host_writes_is_copied_though_the_store_is_idle() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        let [host, copier, excluder] = connections(&path);
        let thread = ConnectionThreads::start("copier", vec![copier]).unwrap();
        let log = crate::log::Log::of(&path).file;
        let _checkpoints = Checkpoints::on(thread, DatabaseFile::at(path.clone()).into(), &log, Some(excluder));
        host.script("CREATE TABLE notes AS SELECT zeroblob(100000)").unwrap();
        let copied = async {
            while path.metadata().unwrap().len() < 100_000 {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), copied).await.unwrap();
    }

    #[test]
    fn a_checkpoint_copies_the_whole_log_while_nobody_can_write() {
        let folder = tempfile::tempdir().unwrap();
        let [writer, copier, excluder] = connections(&folder.path().join("test.db"));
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
