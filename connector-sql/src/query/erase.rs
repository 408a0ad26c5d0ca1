//! Wiping what a pipeline holds about one person.

use std::collections::BTreeSet;

use connector_core::Result;
use connector_core::model::{CallId, Digest, PayloadId, PipelineKey, RecordId, State};
use connector_core::store::Erasure;

use super::intake::origin_text;
use super::ledger::{Ledgers, Side};
use super::tombstones;
use crate::db::{Session, conflict};
use crate::entries;
use crate::id_index::{self, Keyed};
use crate::keys::{id_key, text_key};

/// The id index must have been filed.
pub(super) async fn erase(session: &Session<'_>, erasure: &Erasure, ledgers: &mut Ledgers) -> Result<()> {
    let Erasure { pipeline, own, naming, .. } = erasure;
    let sql = session.sql("SELECT state FROM connector_records WHERE id").one_of(own.iter().chain(naming).copied());
    if session.column::<State>(sql).await?.iter().any(|state| !state.is_settled()) {
        return Err(conflict("a record of that id is not settled"));
    }
    tombstones::add(session, *pipeline, &erasure.names, erasure.keys, ledgers.of(*pipeline, Side::Intake)).await?;

    for (record, original) in &erasure.cut {
        let sql = session.sql("UPDATE connector_arrivals SET original = ? WHERE original IS NOT NULL AND id = ?");
        session.run(sql.bind(original).bind(*record)).await?;
    }
    for (payload, origin) in &erasure.origins {
        let sql = session.sql("UPDATE connector_payloads SET origin = ? WHERE id = ?");
        session.run(sql.bind(origin_text(origin)?).bind(*payload)).await?;
    }
    for (record, error) in &erasure.errors {
        let sql = session.sql("UPDATE connector_records SET error = ? WHERE error IS NOT NULL AND id = ?");
        session.run(sql.bind(error).bind(*record)).await?;
    }
    forget_correlations(session, &erasure.correlated).await?;
    session.run(session.sql("UPDATE connector_records SET decision = NULL WHERE id").among(&erasure.undecided)).await?;
    entries::rewrite(session, &erasure.entries).await?;
    wipe_own(session, *pipeline, own.clone(), &erasure.alias).await?;
    wipe_with_sources(session, naming.clone()).await?;
    delete_bodies(session, erasure.bodies.clone()).await
}

async fn forget_correlations(session: &Session<'_>, records: &[RecordId]) -> Result<()> {
    let sql = session.sql("SELECT correlation_id FROM connector_records WHERE correlation_id IS NOT NULL AND id");
    for (id, pipeline) in
        session.column::<String>(sql.among(records)).await?.iter().zip(records.iter().map(|it| it.pipeline()))
    {
        let (sql, all) = ("DELETE FROM connector_correlations WHERE correlation_key = ?", RecordId::range(pipeline));
        let sql = session.sql(sql).bind(text_key(id)).push("AND first_record BETWEEN ? AND ?");
        session.run(sql.bind(*all.start()).bind(*all.end())).await?;
    }
    let sql = session.sql("UPDATE connector_records SET correlation_id = NULL WHERE id");
    session.run(sql.among(records)).await.map(drop)
}

/// Wipes these records and every duplicate of their ids, and gives them the alias.
pub(super) async fn wipe_own(
    session: &Session<'_>,
    pipeline: PipelineKey,
    own: Vec<RecordId>,
    alias: &str,
) -> Result<()> {
    if own.is_empty() {
        return Ok(());
    }
    let keys_of = |records: Vec<RecordId>| {
        session.column::<i64>(
            session.sql("SELECT id_key FROM connector_arrivals WHERE id_key IS NOT NULL AND id").one_of(records),
        )
    };
    let payloads = PayloadId::range(pipeline);
    let sql = session
        .sql("DELETE FROM connector_repeats WHERE payload BETWEEN ? AND ? AND id_key + 0")
        .bind(*payloads.start())
        .bind(*payloads.end())
        .one_of(keys_of(own.clone()).await?)
        .push("RETURNING payload, replay_of");
    let repeats: Vec<(PayloadId, Option<RecordId>)> = session.all(sql, |row| Ok((row.take()?, row.maybe()?))).await?;
    wipe_payloads(session, repeats.iter().map(|(payload, _)| *payload).collect()).await?;
    wipe_with_sources(session, repeats.iter().filter_map(|(_, replayed)| *replayed).collect()).await?;
    wipe_with_sources(session, own.clone()).await?;

    let alias_key = id_key(pipeline, alias);
    id_index::forget(session, keys_of(own.clone()).await?.into_iter().filter(|key| *key != alias_key)).await?;
    let rename = session.sql("UPDATE connector_arrivals SET version = NULL, external_id = ?, id_key = ? WHERE id");
    session.run(rename.bind(alias).bind(alias_key).among(&own)).await?;
    session.run(session.sql("UPDATE connector_places SET version = NULL WHERE id").among(&own)).await?;
    id_index::file(session, own.into_iter().map(|record| Keyed { key: alias_key, record }).collect()).await
}

/// Wipes these records, those that they were replayed from, and their bodies and log entries.
pub(super) async fn wipe_with_sources(session: &Session<'_>, mut next: Vec<RecordId>) -> Result<()> {
    let (mut ids, mut payloads, mut subjects) = (BTreeSet::new(), Vec::new(), Vec::new());
    while !next.is_empty() {
        ids.extend(&next);
        let sql = session.sql(
            "SELECT a.payload, a.replay_of, r.call_id
             FROM connector_arrivals a LEFT JOIN connector_records r ON r.id = a.id WHERE a.id",
        );
        let found: Vec<(PayloadId, Option<RecordId>, Option<CallId>)> =
            session.all(sql.one_of(next.drain(..)), |row| Ok((row.take()?, row.maybe()?, row.maybe()?))).await?;
        for (payload, replay_of, call) in found {
            payloads.push(payload);
            next.extend(replay_of.filter(|source| !ids.contains(source)));
            subjects.extend(call.map(|call| call.to_string()));
        }
    }
    if ids.is_empty() {
        return Ok(());
    }
    let arrivals =
        session.sql("UPDATE connector_arrivals SET original = NULL, digest = ? WHERE id").bind(Digest::default());
    let records = session.sql("UPDATE connector_records SET correction = NULL, error = NULL, output = NULL WHERE id");
    for wipe in [arrivals, records] {
        session.run(wipe.one_of(ids.iter().copied())).await?;
    }
    wipe_payloads(session, payloads).await?;
    subjects.extend(ids.iter().map(RecordId::to_string));
    entries::delete_about(session, &subjects).await
}

/// A body with one item may hold little but the id, so its digest could be guessed.
async fn wipe_payloads(session: &Session<'_>, payloads: Vec<PayloadId>) -> Result<()> {
    let sql =
        "UPDATE connector_payloads SET digest = ?, request_key = NULL WHERE records + rejects + duplicates = 1 AND id";
    session.run(session.sql(sql).bind(Digest::default()).among(&payloads)).await?;
    delete_bodies(session, payloads).await
}

/// Also forgets their proofs, and which duplicates they held.
pub(super) async fn delete_bodies(session: &Session<'_>, payloads: Vec<PayloadId>) -> Result<()> {
    if payloads.is_empty() {
        return Ok(());
    }
    let origin = session.dialect().origin_less_proof();
    for wipe in [
        "DELETE FROM connector_bodies WHERE id",
        "DELETE FROM connector_repeats WHERE replay_of IS NULL AND payload",
        &format!("UPDATE connector_payloads SET origin = {origin} WHERE origin <> {origin} AND id"),
    ] {
        session.run(session.sql(wipe).among(&payloads)).await?;
    }
    Ok(())
}
