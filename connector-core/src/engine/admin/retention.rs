//! Wiping what a pipeline has kept for long enough.

use std::io;
use std::time::{Duration, Instant};

use super::AdminService;
use crate::engine::base::Loggable;
use crate::engine::delivery::{CallRecord, Step};
use crate::engine::intake::{FetchRun, RefusedRequest};
use crate::model::{Counts, Fault, PipelineKey};
use crate::store::Sweep;
use crate::{Error, Result};

/// Small, so that no payload waits long for the database.
const ROWS_A_STEP: usize = 500;
/// A scrub reads whole tables on PostgreSQL, and a busy pipeline has something to wipe at every sweep. So the pause after
/// one is this many times as long as it took.
const PAUSE_PER_SCRUB: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

/// What a worker remembers between sweeps.
#[derive(Default)]
pub(crate) struct Scrubs {
    not_before: Option<Instant>,
    owed: bool,
}

impl AdminService<'_> {
    pub(crate) async fn retain(&self, scrubs: &mut Scrubs) -> Result<u64> {
        let logs = [Step::LOG, CallRecord::LOG, RefusedRequest::LOG, FetchRun::LOG, Fault::LOG].map(str::to_owned);
        let mut touched = 0;
        let pipelines = self.pipelines().await?;
        scrubs.owed |= self.undo_unfinished(&Vec::from_iter(pipelines.iter().map(|pipeline| pipeline.key))).await?;
        for pipeline in pipelines {
            let Some(kept_for) = pipeline.spec.retention else { continue };
            let expired = self.base.now() - kept_for.0;
            let before = self.first_unfollowed(&pipeline).await?.map_or(expired, |arrival| arrival.min(expired));
            let sweep = Sweep { pipeline: pipeline.key, before, logs: logs.to_vec(), limit: ROWS_A_STEP };
            while let rows @ 1.. = self.base.store.sweep(&sweep).await? {
                (touched, scrubs.owed) = (touched + rows, true);
            }
        }
        let began = Instant::now();
        if scrubs.owed && scrubs.not_before <= Some(began) {
            self.base.store.scrub().await?;
            let pause = (began.elapsed() * PAUSE_PER_SCRUB).min(LONGEST_PAUSE);
            *scrubs = Scrubs { not_before: Some(Instant::now() + pause), owed: false };
        }
        Ok(touched + self.expire_files().await?)
    }

    /// Deletes what a crash has left of large payloads. Returns whether there was any, or one is still being stored.
    pub(super) async fn undo_unfinished(&self, pipelines: &[PipelineKey]) -> Result<bool> {
        let mut counts = self.base.store.counts(pipelines).await?;
        counts.retain(|counts| counts.has_unfinished);
        for Counts { pipeline, .. } in &counts {
            self.base.store.sweep(&Sweep { pipeline: *pipeline, limit: ROWS_A_STEP, ..Sweep::default() }).await?;
        }
        Ok(!counts.is_empty())
    }

    /// Applies retention to the drop folders that this machine has. One folder's trouble holds up no other.
    pub(crate) async fn expire_files(&self) -> Result<u64> {
        let mut deleted = 0;
        let mut trouble = None;
        for pipeline in self.pipelines().await? {
            let Some(kept_for) = pipeline.spec.retention else { continue };
            let Some(mut archive) = self.archive_of(&pipeline).await? else { continue };
            match archive.expire(self.base.now() - kept_for.0).await {
                Ok(count) => deleted += count,
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    let message = format!("old files in {} cannot be deleted: {error}", archive.folder.display());
                    trouble = Some(Error::unavailable(message));
                }
            }
        }
        trouble.map_or(Ok(deleted), Err)
    }
}
