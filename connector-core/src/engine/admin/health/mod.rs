//! Whether a pipeline needs a person, and why. The UI, the API, the command line, metrics and alerts all show this.

mod concern;
mod faults;
mod records;
mod refusals;
mod standstill;

pub use concern::{Concern, Trouble};
pub(super) use faults::Faults;
pub(crate) use faults::store_concern;

use super::AdminService;
use crate::Result;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Counts, FaultSide};

impl AdminService<'_> {
    /// The gravest first. `held` are the counts of held withdrawals, held members and undecided records.
    pub(super) async fn concerns(
        &self,
        pipeline: &PipelineRevision,
        counts: &Counts,
        faults: &Faults,
        held: [u64; 3],
    ) -> Result<Vec<Concern>> {
        let mut concerns = faults.concerns(pipeline, counts);
        if !pipeline.stored.retired {
            concerns.extend(self.refusals(pipeline).await?);
            concerns.extend(self.dead_letters(pipeline, counts).await?);
            concerns.extend(self.held(pipeline, held).await?);
            // What only follows from a fault is no cause of its own.
            let is_no_symptom = |failed: &Concern| faults.receiver.is_none() || failed.side != FaultSide::Receiver;
            concerns.extend(self.failed_records(pipeline, counts).await?.filter(is_no_symptom));
            if !faults.stop_delivery() {
                concerns.extend(self.stuck_backlog(pipeline, counts).await?);
            }
            if !faults.stop_reading() {
                concerns.extend(self.unread_source(pipeline, counts, faults.fetch_due).await?);
            }
        }
        concerns.sort_by_key(|concern| concern.cause);
        Ok(concerns)
    }
}
