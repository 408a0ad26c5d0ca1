use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, OwnedMutexGuard};

use connector_core::Result;
use connector_sql::backend::{Backend, Connections};

use crate::checkpoints::Checkpoints;
use crate::log::{self, Log};
use crate::stale_copies::StaleCopies;

/// A commit of this weight keeps the one writer for some hundredths of a second.
const HEAVY: usize = 2 << 20;
/// Long enough for another process, which asks every millisecond, to get the write lock.
const PAUSE_BEFORE_HEAVY: Duration = Duration::from_millis(2);

/// SQLite has no way to wake another process, so those find changes by polling.
#[derive(Default)]
pub(crate) struct Sqlite {
    pub(crate) file: Option<OwnFile>,
    /// Heavy commits take turns, so that a light one waits for at most one of them.
    pub(crate) heavy: Arc<Mutex<()>>,
}

/// The care of a file that the store has opened itself.
pub(crate) struct OwnFile {
    pub(crate) log: Log,
    pub(crate) checkpoints: Arc<Checkpoints>,
    pub(crate) copies: StaleCopies,
}

#[async_trait]
impl Backend for Sqlite {
    async fn admit(&self, connections: &Connections, weight: usize) -> Result<Option<OwnedMutexGuard<()>>> {
        let mut turn = None;
        if weight >= HEAVY {
            turn = Some(self.heavy.clone().lock_owned().await);
            tokio::time::sleep(PAUSE_BEFORE_HEAVY).await;
        }
        if let Some(OwnFile { log, checkpoints, .. }) = &self.file {
            log.keep_short(connections, weight).await?;
            checkpoints.note(weight);
        }
        Ok(turn)
    }

    fn erased(&self, words: &[String]) {
        if let Some(OwnFile { copies, .. }) = &self.file {
            copies.watch_for(words);
        }
    }

    /// `secure_delete` has zeroed the rows. Their earlier versions are in the write-ahead log until it is emptied.
    async fn scrub(&self, connections: &Connections) -> Result<()> {
        match &self.file {
            Some(OwnFile { log, copies, .. }) => copies.clear(connections, &log.file).await,
            None => log::empty(connections).await,
        }
    }
}
