//! A withdrawal that a host or an operator asks for.

use super::IntakeService;
use crate::engine::access::Caller;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Arrival, Cause, Origin, Receipt, State};
use crate::rules::IntakePolicy;
use crate::store::{Commit, Intake};
use crate::{Error, Result};

impl IntakeService {
    pub(crate) async fn withdraw(&self, caller: &Caller, slug: &str, external_id: &str) -> Result<Receipt> {
        let pipeline = self.catalog.find(caller, slug).await?;
        pipeline.require_enabled()?;
        // What the host has committed came first.
        self.empty_outbox_of(&pipeline).await?;
        let id = external_id.to_owned();
        let Some(latest) = self.base.newest_of_each(pipeline.key, [&id], State::STANDING).await?.remove(&id) else {
            let message = format!("`{slug}` has no record with that id, so nothing was withdrawn; check its spelling");
            return Err(Error::not_found(message));
        };
        let who = if caller.name().is_some() { "an operator" } else { "the host program" };
        let withdrawal = Arrival::withdrawal(id, Cause::Reported(format!("{who} withdrew it")).into());
        let origin = pipeline.origin("withdraw", self.base.now());
        let intake = self.withdrawals(&pipeline, origin, vec![Arrival { version: latest.version, ..withdrawal }]);
        let entry = caller.name().map(|_| pipeline.audit(caller, self.base.now(), "withdraw", latest.id.to_string()));
        let commit = Commit { entries: Vec::from_iter(entry), ..Commit::default() };
        let receipt = self.commit_intakes(commit, vec![intake.into()]).await?.pop();
        receipt.ok_or_else(|| Error::internal("the store gave no receipt"))
    }

    /// A payload of withdrawals that are about the present, so that no stored version outdates them.
    pub(super) fn withdrawals(&self, pipeline: &PipelineRevision, origin: Origin, arrivals: Vec<Arrival>) -> Intake {
        let blank = self.blank_intake(pipeline, origin);
        Intake { arrivals, policy: IntakePolicy { force: true, ..blank.policy }, ..blank }
    }
}
