//! Wiping all that a pipeline holds about one external id.

use std::collections::BTreeSet;

use connector_core::Result;
use connector_core::model::{CallId, Digest, PayloadId, RecordId, State};
use connector_core::store::Erasure;

use super::ledger::{Ledgers, Side};
use crate::db::{Session, conflict};
use crate::entries;
use crate::id_index::{self, IdIndex, Keyed};
use crate::keys::id_key;
use crate::read::with_external_ids;

pub(super) async fn erase(
    session: &Session<'_>,
    index: &IdIndex,
    erasure: &Erasure,
    ledgers: &mut Ledgers,
) -> Result<()> {
    let (pipeline, key) = (erasure.pipeline, id_key(erasure.pipeline, &erasure.external_id));
    let own = with_external_ids(session, index, &[pipeline], std::slice::from_ref(&erasure.external_id), &[]).await?;
    let states = session.column::<State>(session.sql("SELECT state FROM connector_records WHERE id").among(&own));
    if states.await?.iter().any(|state| !state.is_settled()) {
        return Err(conflict("a record of that id is not settled"));
    }

    let payloads = PayloadId::range(pipeline);
    let sql = session
        .sql("DELETE FROM connector_repeats WHERE payload BETWEEN ? AND ? AND id_key = ? RETURNING payload, replay_of")
        .bind(*payloads.start())
        .bind(*payloads.end())
        .bind(key);
    let repeats: Vec<(PayloadId, Option<RecordId>)> = session.all(sql, |row| Ok((row.take()?, row.maybe()?))).await?;
    delete_bodies(session, repeats.iter().map(|(payload, _)| *payload).collect()).await?;
    wipe_with_sources(session, repeats.iter().filter_map(|(_, replayed)| *replayed).collect()).await?;

    let wiped = wipe_with_sources(session, own.into_iter().map(RecordId::from_i64).collect()).await?;
    entries::delete_about(session, &erasure.calls.iter().map(CallId::to_string).collect::<Vec<_>>()).await?;
    let alias = erasure.alias();
    let alias_key = id_key(pipeline, &alias);
    let rename = session.sql("UPDATE connector_arrivals SET external_id = ?, id_key = ? WHERE id");
    session.run(rename.bind(&alias).bind(alias_key).one_of(wiped.iter().copied())).await?;
    id_index::file(session, wiped.into_iter().map(|record| Keyed { key: alias_key, record }).collect()).await?;

    let sql = session
        .sql("INSERT INTO connector_tombstones (id_key, pipeline, digest) VALUES (?, ?, ?) ON CONFLICT DO NOTHING")
        .bind(key)
        .bind(pipeline)
        .bind(Digest::of(&erasure.external_id));
    ledgers.of(pipeline, Side::Intake).tombstones += session.run(sql).await?;
    Ok(())
}

/// Wipes these records, those that they were replayed from, and their bodies and log entries. Returns their ids.
pub(super) async fn wipe_with_sources(session: &Session<'_>, mut next: Vec<RecordId>) -> Result<BTreeSet<RecordId>> {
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
        return Ok(ids);
    }
    for wipe in [
        "UPDATE connector_arrivals SET original = NULL, version = NULL WHERE id",
        "UPDATE connector_places SET version = NULL WHERE id",
        "UPDATE connector_records SET correction = NULL, error = NULL WHERE id",
    ] {
        session.run(session.sql(wipe).one_of(ids.iter().copied())).await?;
    }
    delete_bodies(session, payloads).await?;
    subjects.extend(ids.iter().map(RecordId::to_string));
    entries::delete_about(session, &subjects).await?;
    Ok(ids)
}

/// Also forgets which duplicates they held.
pub(super) async fn delete_bodies(session: &Session<'_>, payloads: Vec<PayloadId>) -> Result<()> {
    if payloads.is_empty() {
        return Ok(());
    }
    for delete in
        ["DELETE FROM connector_bodies WHERE id", "DELETE FROM connector_repeats WHERE replay_of IS NULL AND payload"]
    {
        session.run(session.sql(delete).among(&payloads)).await?;
    }
    Ok(())
}
