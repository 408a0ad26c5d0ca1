//! A payload that takes several commits.
//!
//! Its rows are written under the ids that come next, and the ledger moves on to them only with the last commit. Every
//! query stops at the ledger's last id.

use std::collections::HashSet;

use connector_core::model::{PayloadId, PipelineKey, RecordId};
use connector_core::store::{Commit, Installment, Lease, LeaseKind};
use connector_core::{Error, ErrorKind, Result};

use super::id_index::IdIndex;
use super::leases;
use super::ledger::{Ledger, Ledgers, Progress, Side};
use crate::db::Session;

const RECORDS_AN_UNDO: u64 = 10_000;
const OCCUPIED: &str = "a large payload is being stored in that pipeline";

/// The pipelines in which a commit takes in or erases.
pub(crate) fn pipelines_of(commit: &Commit) -> impl Iterator<Item = PipelineKey> {
    let erased = commit.erasures.iter().map(|erasure| erasure.pipeline);
    commit.intakes.iter().map(|intake| intake.pipeline).chain(erased)
}

/// Fails as [occupied](is_occupied) if one of them has another payload under way.
pub(crate) fn require_free(commit: &Commit, ledgers: &mut Ledgers) -> Result<()> {
    let goes_on = commit.intakes.iter().filter(|intake| intake.installment.is_some_and(|it| !it.is_first));
    let own: HashSet<_> = goes_on.map(|intake| intake.pipeline).collect();
    if pipelines_of(commit).any(|key| ledgers.of(key, Side::Intake).progress.is_some() && !own.contains(&key)) {
        return Err(Error::new(ErrorKind::Conflict, OCCUPIED));
    }
    Ok(())
}

pub(crate) fn is_occupied(error: &Error) -> bool {
    error.kind() == ErrorKind::Conflict && error.to_string() == OCCUPIED
}

/// What an intake's payload has brought before it.
pub(super) fn resume(ledger: &mut Ledger, installment: Option<Installment>) -> Result<Progress> {
    let token = installment.map(|installment| installment.lease.token);
    match (ledger.progress.take(), installment.is_none_or(|installment| installment.is_first)) {
        (None, true) => Ok(Progress { token, ..Progress::default() }),
        (Some(progress), false) if progress.token == token => Ok(progress),
        _ => {
            let message = "the process stalled while it stored the payload, so nothing was stored; send it again";
            Err(Error::new(ErrorKind::Unavailable, message))
        }
    }
}

/// Takes one step in undoing the payloads that were given up in these pipelines. True once none is left.
pub(crate) async fn make_way(session: &Session<'_>, index: &IdIndex, pipelines: &[PipelineKey]) -> Result<bool> {
    let mut ledgers = Ledgers::lock(session, pipelines.iter().map(|key| (*key, Side::Intake)).collect()).await?;
    let occupied = pipelines.iter().find(|key| ledgers.of(**key, Side::Intake).progress.is_some());
    let Some(&pipeline) = occupied else { return Ok(true) };
    if undo_some(session, index, pipeline, ledgers.of(pipeline, Side::Intake)).await? {
        ledgers.save(session).await?;
    }
    Ok(false)
}

/// Deletes the last rows of the pipeline's unfinished payload, if its lease has lapsed. Returns whether it did.
pub(crate) async fn undo_some(
    session: &Session<'_>,
    index: &IdIndex,
    pipeline: PipelineKey,
    ledger: &mut Ledger,
) -> Result<bool> {
    let Some(progress) = &ledger.progress else { return Ok(false) };
    if let Some(token) = progress.token
        && leases::is_held(session, &Lease::new(pipeline, LeaseKind::Intake, token)).await?
    {
        return Ok(false);
    }
    let written = progress.records + progress.rejects;
    let left = written.saturating_sub(RECORDS_AN_UNDO);
    let ids = [left + 1, written].map(|nth| RecordId::new(pipeline, ledger.records + nth));
    index.unfile(session, ids).await?;
    for table in ["places", "records", "arrivals"] {
        let sql = session.sql(format!("DELETE FROM connector_{table} WHERE id BETWEEN ? AND ?"));
        session.run(sql.bind(ids[0]).bind(ids[1])).await?;
    }
    let members = session.sql("DELETE FROM connector_members WHERE pipeline = ? AND record BETWEEN ? AND ?");
    session.run(members.bind(pipeline).bind(ids[0]).bind(ids[1])).await?;
    ledger.progress = (left > 0).then(|| Progress { records: left, ..Progress::default() });
    if left == 0 {
        // The places that it gave to stored records name it, so no other payload may have its number.
        ledger.payloads += 1;
        let payload = PayloadId::new(pipeline, ledger.payloads);
        for table in ["repeats", "duplicates"] {
            session.run(session.sql(format!("DELETE FROM connector_{table} WHERE payload = ?")).bind(payload)).await?;
        }
        let childless = session.sql("DELETE FROM connector_childless WHERE pipeline = ? AND payload = ?");
        session.run(childless.bind(pipeline).bind(payload)).await?;
    }
    Ok(true)
}
