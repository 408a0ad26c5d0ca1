//! Wiping what a pipeline has kept for long enough.

use std::time::Duration;

use super::logs::Loggable;
use super::{CallRecord, Connector, RefusedRequest, Step, fetch};
use crate::Result;
use crate::model::Timestamp;
use crate::store::Sweep;

/// Small, so that no payload waits long for the database.
const ROWS_A_STEP: usize = 500;
/// A scrub reads whole tables on PostgreSQL, and a busy pipeline has something to wipe at every sweep.
const SCRUBS_APART: Duration = Duration::from_secs(600);

/// What a worker remembers between sweeps.
#[derive(Default)]
pub(super) struct Scrubs {
    last: Timestamp,
    owed: bool,
}

impl Connector {
    /// Applies each pipeline's `retention`, and returns how many rows that touched. Push workers do this by themselves.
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
        if scrubs.owed && self.watch().is_past(scrubs.last, SCRUBS_APART) {
            self.store().scrub().await?;
            *scrubs = Scrubs { last: self.now(), owed: false };
        }
        Ok(touched)
    }
}
