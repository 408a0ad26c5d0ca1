//! An operator's reads and acts.

mod check;
mod discard;
mod draft;
mod drift;
mod erase;
mod events;
mod followers;
mod gauges;
mod health;
mod outcomes;
mod pipelines;
mod preview;
mod records;
mod replay;
mod report;
mod retention;
mod rows;
mod search;
mod status;
mod trace;
mod upload_trial;
mod uploads;

use std::sync::Arc;

pub use check::{Checked, Finding};
pub use draft::{Draft, FieldChange, Trial, TrialFailure};
pub use erase::{EraseOptions, Erased, Holdings};
pub use events::{Event, EventKind, Position};
pub(crate) use followers::Watched;
pub(crate) use health::store_concern;
pub use health::{Concern, Trouble};
pub use outcomes::Outcome;
pub use preview::{Preview, Previewed};
pub use records::Paging;
pub use replay::{ReplayOptions, Replayed};
pub use report::{Report, ReportFormat, ReportScope};
pub(crate) use retention::Scrubs;
pub use rows::{BadRow, Rows};
pub use status::Status;
pub use trace::{Content, Repeat, Trace};
pub use uploads::Uploaded;

use super::access::Caller;
use super::base::Base;
use super::catalog::{Catalog, PipelineRevision};
use super::delivery::{DeliveryService, Moves};
use super::intake::IntakeService;
use crate::Result;

/// It has no state of its own. It is made for one caller, once their role has been checked.
pub(crate) struct AdminService<'a> {
    pub(super) caller: &'a Caller,
    pub(super) base: &'a Arc<Base>,
    pub(super) catalog: &'a Catalog,
    pub(super) intake: &'a IntakeService,
    pub(super) delivery: &'a DeliveryService,
}

impl AdminService<'_> {
    async fn find(&self, slug: &str) -> Result<Arc<PipelineRevision>> {
        self.catalog.find(self.caller, slug).await
    }

    async fn pipelines(&self) -> Result<Vec<Arc<PipelineRevision>>> {
        self.catalog.visible(self.caller).await
    }

    fn moves<'a>(&'a self, pipeline: &'a PipelineRevision) -> Moves<'a> {
        Moves::new(self.base, self.caller, pipeline)
    }
}
