//! Remembering who was erased, and recognising them when they come again.

use std::collections::{HashMap, HashSet};

use connector_core::model::{Digest, PipelineKey, RecordId};
use connector_core::rules::{TombstoneKeys, names_of};
use connector_core::store::Intake;
use connector_core::{Error, ErrorKind, Result};

use super::erase;
use super::ledger::{Ledger, Ledgers, Side};
use crate::db::{Insert, Session, row};
use crate::entries;
use crate::id_index::{self, IdIndex};
use crate::read::with_external_ids;

/// What 0.1 put before the digest in an alias.
const ALIAS: &str = "erased:";

pub(super) async fn add(
    session: &Session<'_>,
    pipeline: PipelineKey,
    names: &[Digest],
    keys: TombstoneKeys,
    ledger: &mut Ledger,
) -> Result<()> {
    let secret = keys.has_secret() && !ledger.keyless;
    let rows = names.iter().map(|name| keys.tombstone(*name, secret)).map(|it| row![it.short(), pipeline, it]);
    for sql in Insert::into("connector_tombstones (id_key, pipeline, digest)").with(rows).statements(session.dialect())
    {
        let added = session.run(sql.push("ON CONFLICT DO NOTHING")).await?;
        *(if secret { &mut ledger.sealed } else { &mut ledger.tombstones }) += added;
    }
    Ok(())
}

/// The names of these intakes' arrivals that have a tombstone.
pub(super) async fn find(
    session: &Session<'_>,
    intakes: &[Intake],
    ledgers: &mut Ledgers,
) -> Result<Vec<(PipelineKey, Digest)>> {
    let mut names = HashMap::new();
    for Intake { pipeline, arrivals, policy, .. } in intakes {
        let ledger = ledgers.of(*pipeline, Side::Intake);
        if ledger.sealed > 0 && !policy.keys.has_secret() {
            let message = "people were erased from this pipeline, and they cannot be recognised without the master key; \
                           start this process with it, by `keys_in` or `master_key`. Nothing was stored";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        ledger.keyless |= !policy.keys.has_secret();
        for (secret, _) in [(false, ledger.tombstones), (true, ledger.sealed)].into_iter().filter(|it| it.1 > 0) {
            let all = arrivals.iter().flat_map(names_of);
            names.extend(all.map(|name| ((*pipeline, policy.keys.tombstone(name, secret)), name)));
        }
    }
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let sql = session.sql("SELECT pipeline, digest FROM connector_tombstones WHERE id_key");
    let sql = sql.one_of(names.keys().map(|(_, tombstone)| tombstone.short()));
    let found: Vec<(PipelineKey, Digest)> = session.all(sql, |row| Ok((row.take()?, row.take()?))).await?;
    Ok(found.iter().filter_map(|found| Some((found.0, *names.get(found)?))).collect())
}

/// See [`Commit::key_tombstones`](connector_core::store::Commit::key_tombstones).
pub(super) async fn key_those_of_0_1(session: &Session<'_>, index: &IdIndex, keys: TombstoneKeys) -> Result<()> {
    let sql = session.sql("DELETE FROM connector_tombstones RETURNING id_key, pipeline, digest");
    let plain: Vec<(i64, PipelineKey, Digest)> =
        session.all(sql, |row| Ok((row.take()?, row.take()?, row.take()?))).await?;
    let pipelines = HashSet::<_>::from_iter(plain.iter().map(|(_, pipeline, _)| *pipeline));
    let mut ledgers = Ledgers::lock(session, pipelines.iter().copied().flat_map(Side::both).collect()).await?;
    let mut renamed = Vec::new();
    for &(_, pipeline, id) in &plain {
        let records = with_external_ids(session, index, &[pipeline], &[format!("{ALIAS}{id}")], &[]).await?;
        renamed.push((pipeline, id, Vec::from_iter(records.into_iter().map(RecordId::from_i64))));
    }
    index.file_all(session).await?;
    id_index::forget(session, plain.iter().map(|(key, ..)| *key)).await?;
    pipelines.iter().for_each(|pipeline| ledgers.of(*pipeline, Side::Intake).tombstones = 0);
    for (pipeline, id, records) in renamed {
        add(session, pipeline, &[id], keys, ledgers.of(pipeline, Side::Intake)).await?;
        erase::wipe_own(session, pipeline, records, &keys.alias(id)).await?;
    }
    for pipeline in pipelines {
        let sql = session.sql("SELECT id, body FROM connector_entries WHERE log = ? AND pipeline = ?");
        let audit = session.all(sql.bind("audit").bind(pipeline), |row| Ok((row.take()?, row.take::<String>()?)));
        let rekeyed = |(entry, text): (i64, String)| {
            let id: Digest = text.split_once(ALIAS)?.1.get(..64)?.parse().ok()?;
            Some((entry, Some(text.replace(&format!("{ALIAS}{id}"), &keys.alias(id)))))
        };
        entries::rewrite(session, &Vec::from_iter(audit.await?.into_iter().filter_map(rekeyed))).await?;
    }
    ledgers.save(session).await
}
