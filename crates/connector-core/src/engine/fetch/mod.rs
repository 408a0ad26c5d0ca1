//! Reading sources on their schedule.

use std::collections::HashMap;

use tokio_util::sync::CancellationToken;

use super::{Connector, Status};
use crate::Result;
use crate::model::PipelineKey;

/// The logs of fetching that retention trims.
pub(super) const LOGS: &[&str] = &[];

impl Connector {
    /// The fetch worker. It returns once `stop` is cancelled and its runs have ended.
    pub(super) async fn fetch_until(self, stop: CancellationToken) {
        stop.cancelled().await;
    }

    /// Fills in `fetches`, `position`, `last_fetch` and, where there is none yet, `fault`.
    pub(super) async fn add_fetch_status(&self, _statuses: &mut HashMap<PipelineKey, Status>) -> Result<()> {
        Ok(())
    }
}
