use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, OwnedMutexGuard};

use connector_core::Result;
use connector_sql::backend::{Backend, Connections};

use crate::log::{self, Log};
use crate::stale_copies::StaleCopies;

/// A commit of this weight keeps the one writer for some hundredths of a second.
const HEAVY: usize = 2 << 20;
/// Long enough for another process, which asks every millisecond, to get the write lock.
const PAUSE_BEFORE_HEAVY: Duration = Duration::from_millis(2);

/// SQLite has no way to wake another process, so those find changes by polling.
#[derive(Default)]
pub(crate) struct Sqlite {
    /// For a file that the store has opened itself.
    pub(crate) file: Option<(Log, StaleCopies)>,
    /// Heavy commits take turns, so that a light one waits for at most one of them.
    pub(crate) heavy: Arc<Mutex<()>>,
}

#[async_trait]
impl Backend for Sqlite {
    async fn admit(&self, connections: &Connections, weight: usize) -> Result<Option<OwnedMutexGuard<()>>> {
        let mut turn = None;
        if weight >= HEAVY {
            turn = Some(self.heavy.clone().lock_owned().await);
            tokio::time::sleep(PAUSE_BEFORE_HEAVY).await;
        }
        if let Some((log, _)) = &self.file {
            log.keep_short(connections, weight).await?;
        }
        Ok(turn)
    }

    fn erased(&self, words: &[String]) {
        if let Some((_, copies)) = &self.file {
            copies.watch_for(words);
        }
    }

    /// `secure_delete` has zeroed the rows. Their earlier versions are in the write-ahead log until it is emptied.
    async fn scrub(&self, connections: &Connections) -> Result<()> {
        match &self.file {
            Some((log, copies)) => copies.clear(connections, &log.file).await,
            None => log::empty(connections).await,
        }
    }
}
