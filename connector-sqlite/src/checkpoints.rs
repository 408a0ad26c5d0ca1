//! Copying the write-ahead log into the database beside the writer, which then has little left to copy and sync.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::Mutex;

use connector_sql::backend::{BlockingConnection, ConnectionThreads};

use crate::driver::number;
use crate::file::DatabaseFile;

/// Commits of this weight between two of them.
const APART: usize = 4 << 20;

pub(crate) struct Checkpoints {
    thread: Arc<Mutex<ConnectionThreads>>,
    file: Arc<DatabaseFile>,
    weight: AtomicUsize,
}

impl Checkpoints {
    pub(crate) fn on(thread: ConnectionThreads, file: Arc<DatabaseFile>) -> Self {
        Self { thread: Arc::new(thread.into()), file, weight: AtomicUsize::new(0) }
    }

    /// Starts one if it is time. If that fails, the writer's own checkpoint does the work and tells of the trouble.
    pub(crate) fn note(&self, weight: usize) {
        if self.weight.fetch_add(weight, Ordering::Relaxed) >= APART
            && let Ok(thread) = self.thread.clone().try_lock_owned()
        {
            self.weight.store(weight, Ordering::Relaxed);
            let file = self.file.clone();
            // SQLite syncs only after a checkpoint that reaches the end of the log.
            let copy = move |connection: &dyn BlockingConnection| {
                number(connection, "PRAGMA wal_checkpoint").map(|_| file.sync())
            };
            tokio::spawn(async move { thread.run(copy).await });
        }
    }
}
