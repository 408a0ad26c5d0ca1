//! Recognising an erased person who comes again.

use std::collections::HashMap;

use connector_core::model::{Digest, PipelineKey};
use connector_core::rules::names_of;
use connector_core::store::Intake;
use connector_core::{Error, ErrorKind, Result};

use super::ledger::{Ledgers, Side};
use crate::db::Session;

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
    let found: Vec<(PipelineKey, Digest)> = session.all(sql).await?;
    Ok(found.iter().filter_map(|found| Some((found.0, *names.get(found)?))).collect())
}
