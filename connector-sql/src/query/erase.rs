//! Wiping what a pipeline holds about one person.

use std::collections::{BTreeSet, HashSet};

use connector_core::model::{CallId, Digest, PayloadId, PipelineKey, RecordId, State};
use connector_core::rules::TombstoneKeys;
use connector_core::store::Erasure;

use super::builder::*;
use super::logs;
use crate::db::to_json;
use crate::entity::arrivals::{self, Column as Arrival};
use crate::entity::payloads::{self, Column as Payload};
use crate::entity::records::{self, Column as Record};
use crate::entity::repeats::{self, Column as Repeat};
use crate::entity::{bodies, correlations, members, places, tombstones};
use crate::hot::id_index;
use crate::hot::ledger::{Ledger, Ledgers, Side};
use crate::keys::{id_key, text_key};

const NO_DIGEST: &[u8] = &[0; size_of::<Digest>()];

/// Its own records must have been taken out of the id log.
pub(crate) async fn erase(session: &Session<'_>, erasure: &Erasure, ledgers: &mut Ledgers) -> Result<()> {
    let Erasure { pipeline, own, naming, .. } = erasure;
    let concerned = one_of(session, Record::Id, &[&own[..], naming].concat());
    let states: Vec<State> = session.all(select(records::Entity, [Record::State]).filter(concerned)).await?;
    if states.iter().any(|state| !state.is_settled()) {
        return Err(conflict("a record of that id is not settled"));
    }
    add_tombstones(session, *pipeline, &erasure.names, erasure.keys, ledgers.of(*pipeline, Side::Intake)).await?;

    for (record, original) in &erasure.cut {
        let cut = update(arrivals::Entity, [(Arrival::Original, original.stored().into())]);
        session.run(cut.filter(Arrival::Original.is_not_null()).filter(Arrival::Id.eq(record.stored()))).await?;
    }
    for (payload, origin) in &erasure.origins {
        let rewrite = update(payloads::Entity, [(Payload::Origin, to_json(origin)?.into())]);
        session.run(rewrite.filter(Payload::Id.eq(payload.stored()))).await?;
    }
    for (record, error) in &erasure.errors {
        let rewrite = update(records::Entity, [(Record::Error, error.stored().into())]);
        session.run(rewrite.filter(Record::Error.is_not_null()).filter(Record::Id.eq(record.stored()))).await?;
    }
    forget_correlations(session, &erasure.correlated).await?;
    let undecided = one_of(session, Record::Id, &erasure.undecided);
    session.run(clear(records::Entity, [Record::Decision]).filter(undecided)).await?;
    logs::rewrite(session, &erasure.entries).await?;
    wipe_own(session, own, &erasure.alias).await?;
    wipe_with_sources(session, naming.clone()).await?;
    delete_bodies(session, &erasure.bodies).await
}

pub(super) async fn add_tombstones(
    session: &Session<'_>,
    pipeline: PipelineKey,
    names: &[Digest],
    keys: TombstoneKeys,
    ledger: &mut Ledger,
) -> Result<()> {
    let secret = keys.has_secret() && !ledger.keyless;
    for digest in names.iter().map(|name| keys.tombstone(*name, secret)) {
        let row = tombstones::Model { id_key: digest.short(), pipeline: pipeline.encode(), digest: digest.0.into() };
        let insert = tombstones::Entity::insert(tombstones::ActiveModel::from(row));
        let added = session.run(insert.on_conflict_do_nothing()).await?;
        *(if secret { &mut ledger.sealed } else { &mut ledger.tombstones }) += added;
    }
    Ok(())
}

async fn forget_correlations(session: &Session<'_>, ids: &[RecordId]) -> Result<()> {
    use correlations::Column::{CorrelationKey, FirstRecord};
    let correlated = Record::CorrelationId.is_not_null().and(one_of(session, Record::Id, ids));
    let found = select(records::Entity, [Record::Id, Record::CorrelationId]).filter(correlated.clone());
    for (record, correlation) in session.all::<(RecordId, String)>(found).await? {
        let ranges = correlations::Entity::delete_many().filter(CorrelationKey.eq(text_key(&correlation)));
        session.run(ranges.filter(within(FirstRecord, &RecordId::range(record.pipeline())))).await?;
    }
    session.run(clear(records::Entity, [Record::CorrelationId]).filter(correlated)).await.map(drop)
}

/// Wipes these records and every duplicate of their ids, and gives them the alias.
pub(super) async fn wipe_own(session: &Session<'_>, own: &[RecordId], alias: &str) -> Result<()> {
    let Some(pipeline) = own.first().map(|record| record.pipeline()) else { return Ok(()) };
    let is_own = one_of(session, Arrival::Id, own);
    let keys = select(arrivals::Entity, [Arrival::IdKey]).filter(Arrival::IdKey.is_not_null()).filter(is_own.clone());
    let keys: Vec<i64> = session.all(keys).await?;
    let duplicates = repeats::Entity::delete_many()
        .filter(within(Repeat::Payload, &PayloadId::range(pipeline)))
        .filter(one_of(session, unindexed(Repeat::IdKey), &keys));
    let duplicates: Vec<(PayloadId, Option<RecordId>)> =
        session.all(returning(duplicates, &[Repeat::Payload, Repeat::ReplayOf])).await?;
    wipe_payloads(session, &Vec::from_iter(duplicates.iter().map(|(payload, _)| *payload))).await?;
    wipe_with_sources(session, duplicates.iter().filter_map(|(_, replayed)| *replayed).collect()).await?;
    wipe_with_sources(session, own.to_vec()).await?;

    let alias_key = id_key(pipeline, alias);
    id_index::forget(session, keys.into_iter().filter(|key| *key != alias_key)).await?;
    let renamed = [(Arrival::ExternalId, alias.stored().into()), (Arrival::IdKey, alias_key.into())];
    session.run(update(arrivals::Entity, renamed).col_expr(Arrival::Version, Expr::null()).filter(is_own)).await?;
    let busy = update(records::Entity, [(Record::BusyKey, alias_key.into())]);
    session.run(busy.filter(one_of(session, Record::Id, own))).await?;
    let placed = one_of(session, places::Column::Id, own);
    session.run(clear(places::Entity, [places::Column::Version]).filter(placed)).await?;
    id_index::file(session, own.iter().map(|&record| (alias_key, record)).collect()).await
}

/// Wipes these records, those that they were replayed from, and their bodies and log entries.
pub(crate) async fn wipe_with_sources(session: &Session<'_>, mut next: Vec<RecordId>) -> Result<()> {
    let mut ids = BTreeSet::<RecordId>::new();
    let mut payloads = Vec::new();
    let mut subjects = HashSet::new();
    while !next.is_empty() {
        ids.extend(&next);
        let call = select(records::Entity, [Record::CallId]).filter(same(Record::Id, Arrival::Id));
        let found = select(arrivals::Entity, [Arrival::Payload, Arrival::ReplayOf]).expr(subquery(call));
        let found = found.filter(one_of(session, Arrival::Id, &std::mem::take(&mut next)));
        for (payload, replay_of, call) in session.all::<(PayloadId, Option<RecordId>, Option<CallId>)>(found).await? {
            payloads.push(payload);
            next.extend(replay_of.filter(|source| !ids.contains(source)));
            subjects.extend(call.map(|call| call.to_string()));
        }
    }
    if ids.is_empty() {
        return Ok(());
    }
    let ids = Vec::from_iter(ids);
    let wipe =
        clear(arrivals::Entity, [Arrival::Original, Arrival::Traits]).col_expr(Arrival::Digest, NO_DIGEST.into());
    session.run(wipe.filter(one_of(session, Arrival::Id, &ids))).await?;
    let wipe = clear(records::Entity, [Record::Correction, Record::Error, Record::Output]);
    session.run(wipe.filter(one_of(session, Record::Id, &ids))).await?;
    let joined = members::Entity::delete_many().filter(members::Column::Pipeline.eq(ids[0].pipeline().stored()));
    session.run(joined.filter(one_of(session, unindexed(members::Column::Record), &ids))).await?;
    wipe_payloads(session, &payloads).await?;
    subjects.extend(ids.iter().map(RecordId::to_string));
    logs::delete_about(session, &subjects).await
}

/// A body with one item may hold little but the id, so its digest could be guessed.
async fn wipe_payloads(session: &Session<'_>, ids: &[PayloadId]) -> Result<()> {
    let items = Payload::Records.into_expr().add(Payload::Rejects.into_expr()).add(Payload::Duplicates.into_expr());
    let wipe = clear(payloads::Entity, [Payload::RequestKey]).col_expr(Payload::Digest, NO_DIGEST.into());
    session.run(wipe.filter(items.eq(literal(1_i64))).filter(one_of(session, Payload::Id, ids))).await?;
    delete_bodies(session, ids).await
}

/// Also forgets their proofs, and which duplicates they held.
pub(crate) async fn delete_bodies(session: &Session<'_>, ids: &[PayloadId]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    session.run(bodies::Entity::delete_many().filter(one_of(session, bodies::Column::Id, ids))).await?;
    let duplicates = repeats::Entity::delete_many().filter(Repeat::ReplayOf.is_null());
    session.run(duplicates.filter(one_of(session, Repeat::Payload, ids))).await?;
    let origin = Expr::cust(session.dialect().origin_less_proof());
    let has_proof = Payload::Origin.into_expr().ne(origin.clone());
    let wipe = update(payloads::Entity, [(Payload::Origin, origin)]).filter(has_proof);
    session.run(wipe.filter(one_of(session, Payload::Id, ids))).await.map(drop)
}
