//! The steps of a commit, which all run in its one transaction.
//!
//! Locks are taken in one order, so that two transactions never wait for each other: the lease, documents by key,
//! outbox rows, ledger rows by pipeline and side, then the log of events. Whoever writes a record or a payload holds a
//! ledger row.

use std::collections::HashSet;

use connector_core::store::{Commit, EVENT_LOG};
use connector_core::{Receipt, Result};

use crate::db::Session;
use crate::hot::id_index::{self, IdIndex};
use crate::hot::ledger::{Ledgers, Side};
use crate::hot::{events, installments, intake, leases, logs, moves};
use crate::query::{documents, erase, outbox, rekey};

pub(crate) async fn apply(session: &Session<'_>, index: &IdIndex, commit: &Commit) -> Result<Vec<Receipt>> {
    if let Some(lease) = &commit.fence {
        leases::fence(session, lease).await?;
    }
    documents::write(session, &commit.documents).await?;
    outbox::take(session, &commit.outbox_taken).await?;

    let moved = commit.moves.iter().filter_map(|step| step.records.first()).map(|id| (id.pipeline(), Side::Moves));
    let taken_in = commit.intakes.iter().map(|intake| (intake.pipeline, Side::Intake));
    let erased = commit.erasures.iter().flat_map(|erasure| Side::both(erasure.pipeline));
    let mut ledgers = Ledgers::lock(session, moved.chain(taken_in).chain(erased).collect()).await?;
    installments::require_free(commit, &mut ledgers)?;

    moves::apply(session, &commit.moves, &mut ledgers).await?;
    let accepted = intake::accept(session, index, &commit.intakes, &mut ledgers).await?;
    erase::wipe_with_sources(session, accepted.held_an_erased_id).await?;
    erase::delete_bodies(session, &accepted.bodiless).await?;
    if commit.erasures.is_empty() {
        index.log(session, accepted.firsts).await?;
    } else {
        id_index::file(session, accepted.firsts).await?;
        let erased = HashSet::<_>::from_iter(commit.erasures.iter().flat_map(|erasure| &erasure.own));
        index.unlog(session, |(_, record)| erased.contains(&record)).await?;
    }
    for erasure in &commit.erasures {
        erase::erase(session, erasure, &mut ledgers).await?;
    }
    ledgers.save(session).await?;
    if let Some(keys) = commit.key_tombstones {
        rekey::tombstones_of_0_1(session, index, keys).await?;
    }
    let (told, logged): (Vec<_>, Vec<_>) = commit.entries.iter().partition(|entry| entry.log == EVENT_LOG);
    logs::append(session, &logged).await?;
    events::append(session, &Vec::from_iter(told.into_iter().chain(&accepted.events))).await?;
    Ok(accepted.receipts)
}
