//! Wiping what a pipeline has kept for long enough.

use super::logs::Loggable;
use super::{CallRecord, Connector, RefusedRequest, Step, fetch};
use crate::Result;
use crate::store::Sweep;

/// Small, so that no payload waits long for the database.
const ROWS_A_STEP: usize = 500;

impl Connector {
    /// Applies each pipeline's `retention`, and returns how many rows that touched. Push workers do this by themselves.
    pub async fn apply_retention(&self) -> Result<u64> {
        let logs = [Step::LOG, CallRecord::LOG, RefusedRequest::LOG];
        let logs: Vec<String> = logs.iter().chain(fetch::LOGS).map(|log| (*log).to_owned()).collect();
        let mut touched = 0;
        for entry in self.entries().await? {
            let Some(kept_for) = entry.spec.retention else { continue };
            let before = self.now() - kept_for.0;
            let sweep = Sweep { pipeline: entry.key, before, logs: logs.clone(), limit: ROWS_A_STEP };
            while let rows @ 1.. = self.store().sweep(&sweep).await? {
                touched += rows;
            }
        }
        if touched > 0 {
            self.store().scrub().await?;
        }
        Ok(touched)
    }
}
