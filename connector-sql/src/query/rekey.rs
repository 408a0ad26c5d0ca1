//! Turning the plain digests that 0.1 kept of erased ids into keyed ones.

use std::collections::HashSet;

use connector_core::model::{Digest, PipelineKey};
use connector_core::rules::TombstoneKeys;

use super::builder::*;
use super::{erase, logs};
use crate::entity::entries::{self, Column as Log};
use crate::entity::tombstones::{Column, Entity};
use crate::hot::id_index::{self, IdIndex};
use crate::hot::ledger::{Ledgers, Side};
use crate::hot::versions::{self, Wanted};

/// What 0.1 put before the digest in an alias.
const ALIAS: &str = "erased:";

/// See [`Commit::key_tombstones`](connector_core::store::Commit::key_tombstones).
pub(crate) async fn tombstones_of_0_1(session: &Session<'_>, index: &IdIndex, keys: TombstoneKeys) -> Result<()> {
    let plain: Vec<(i64, PipelineKey, Digest)> =
        session.all(returning(Entity::delete_many(), &[Column::IdKey, Column::Pipeline, Column::Digest])).await?;
    let pipelines = HashSet::<_>::from_iter(plain.iter().map(|(_, pipeline, _)| *pipeline));
    let mut ledgers = Ledgers::lock(session, pipelines.iter().copied().flat_map(Side::both).collect()).await?;
    let mut renamed = Vec::new();
    for &(_, pipeline, id) in &plain {
        let records = versions::find(session, index, &[pipeline], &[format!("{ALIAS}{id}")], &Wanted::ALL).await?;
        renamed.push((pipeline, id, records));
    }
    let plain_keys = HashSet::<_>::from_iter(plain.iter().map(|(key, ..)| *key));
    let erased = HashSet::<_>::from_iter(renamed.iter().flat_map(|(.., records)| records.iter().copied()));
    index.unlog(session, |(key, record)| plain_keys.contains(&key) || erased.contains(&record)).await?;
    id_index::forget(session, plain_keys.into_iter()).await?;
    pipelines.iter().for_each(|pipeline| ledgers.of(*pipeline, Side::Intake).tombstones = 0);
    for (pipeline, id, records) in renamed {
        erase::add_tombstones(session, pipeline, &[id], keys, ledgers.of(pipeline, Side::Intake)).await?;
        erase::wipe_own(session, &records, &keys.alias(id)).await?;
    }
    for pipeline in pipelines {
        let audit = select(entries::Entity, [Log::Id, Log::Body]).filter(Log::Log.eq("audit".stored()));
        let audit = session.all(audit.filter(Log::Pipeline.eq(pipeline.stored()))).await?;
        let rekeyed = |(entry, text): (i64, String)| {
            let id: Digest = text.split_once(ALIAS)?.1.get(..64)?.parse().ok()?;
            Some((entry, Some(text.replace(&format!("{ALIAS}{id}"), &keys.alias(id)))))
        };
        logs::rewrite(session, &Vec::from_iter(audit.into_iter().filter_map(rekeyed))).await?;
    }
    ledgers.save(session).await
}
