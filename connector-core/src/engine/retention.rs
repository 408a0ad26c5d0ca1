//! Wiping what a pipeline has kept for long enough.

use std::io;
use std::time::{Duration, Instant};

use super::logs::Loggable;
use super::{CallRecord, Connector, RefusedRequest, Step, fetch};
use crate::store::Sweep;
use crate::{Error, ErrorKind, Result};

/// Small, so that no payload waits long for the database.
const ROWS_A_STEP: usize = 500;
/// A scrub reads whole tables on PostgreSQL, and a busy pipeline has something to wipe at every sweep. So the pause after
/// one is this many times as long as it took.
const PAUSE_PER_SCRUB: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// What a worker remembers between sweeps.
#[derive(Default)]
pub(super) struct Scrubs {
    not_before: Option<Instant>,
    owed: bool,
}

impl Connector {
    /// Applies each pipeline's `retention`, and returns how many rows and files that touched. Push workers do this by themselves.
    pub async fn apply_retention(&self) -> Result<u64> {
        self.retain(&mut Scrubs::default()).await
    }

    pub(super) async fn retain(&self, scrubs: &mut Scrubs) -> Result<u64> {
        let logs = [Step::LOG, CallRecord::LOG, RefusedRequest::LOG];
        let logs: Vec<String> = logs.iter().chain(fetch::LOGS).map(|log| (*log).to_owned()).collect();
        let mut touched = 0;
        for entry in self.entries().await? {
            let Some(kept_for) = entry.spec.retention else { continue };
            let before = self.now() - kept_for.0;
            let sweep = Sweep { pipeline: entry.key, before, logs: logs.clone(), limit: ROWS_A_STEP };
            while let rows @ 1.. = self.store().sweep(&sweep).await? {
                (touched, scrubs.owed) = (touched + rows, true);
            }
        }
        let began = Instant::now();
        if scrubs.owed && scrubs.not_before <= Some(began) {
            self.store().scrub().await?;
            let pause = (began.elapsed() * PAUSE_PER_SCRUB).min(LONGEST_PAUSE);
            *scrubs = Scrubs { not_before: Some(Instant::now() + pause), owed: false };
        }
        Ok(touched + self.expire_files().await?)
    }

    /// Applies retention to the drop folders that this machine has. One folder's trouble holds up no other.
    pub(super) async fn expire_files(&self) -> Result<u64> {
        let (mut deleted, mut trouble) = (0, None);
        for entry in self.entries().await? {
            let Some(kept_for) = entry.spec.retention else { continue };
            let Some(mut archive) = self.archive_of(&entry).await? else { continue };
            match archive.expire(self.now() - kept_for.0).await {
                Ok(count) => deleted += count,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    let message = format!("old files in {} cannot be deleted: {error}", archive.folder.display());
                    trouble = Some(Error::new(ErrorKind::Unavailable, message));
                }
            }
        }
        trouble.map_or(Ok(deleted), Err)
    }
}
