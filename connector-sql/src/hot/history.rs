//! What the database already holds of the external ids that are arriving.

use std::collections::HashMap;

use connector_core::model::{Digest, PipelineKey, Place, RecordId, State};
use connector_core::rules::{Earlier, History, names_of};
use connector_core::store::{Intake, Order};
use connector_core::{Error, ErrorKind, Result};

use super::id_index::{IdIndex, filed};
use super::ledger::{Ledgers, Side};
use super::members;
use super::versions::{self, Wanted};
use crate::db::{Session, Sql, from_row};
use crate::keys::id_key;

const KEYS_A_STATEMENT: usize = 2048;
/// The newest version under which the arrival `a` has come.
const VERSION: &str = "CASE WHEN a.version IS NOT NULL
    THEN coalesce((SELECT p.version FROM connector_places p WHERE p.id = a.id), a.version) END";
/// The place of the arrival `a`. As subqueries, which no planner turns into a scan.
const PLACE: &str = "coalesce((SELECT p.payload FROM connector_places p WHERE p.id = a.id), a.payload),
                     coalesce((SELECT p.item FROM connector_places p WHERE p.id = a.id), a.item)";

struct Found {
    key: i64,
    external_id: String,
    earlier: Earlier,
}

/// `keys` has, for each arrival of each intake, its id's key.
pub(super) async fn read(
    session: &Session<'_>,
    index: &IdIndex,
    intakes: &[Intake],
    keys: &[Vec<Option<i64>>],
    ledgers: &mut Ledgers,
) -> Result<HashMap<PipelineKey, History>> {
    let mut histories = HashMap::<_, History>::new();
    let mut keys: Vec<i64> = keys.iter().flatten().flatten().copied().collect();
    for (pipeline, parent, id) in members::read(session, intakes).await? {
        keys.push(id_key(pipeline, &id));
        histories.entry(pipeline).or_default().members.entry(parent).or_default().insert(id);
    }
    for Intake { pipeline, parents, .. } in intakes {
        keys.extend(parents.rosters.iter().flat_map(|roster| &roster.members).map(|id| id_key(*pipeline, id)));
    }
    for Found { external_id, earlier, .. } in records(session, index, keys).await?.into_iter().rev() {
        histories.entry(earlier.id.pipeline()).or_default().records.entry(external_id).or_default().push(earlier);
    }

    let sources: Vec<_> = intakes.iter().flat_map(|intake| &intake.arrivals).filter_map(|it| it.replay_of).collect();
    if !sources.is_empty() {
        let sql = session.sql(format!("SELECT a.id, {PLACE} FROM connector_arrivals a WHERE a.id")).one_of(sources);
        for (id, place) in session.all::<(RecordId, Place)>(sql).await? {
            histories.entry(id.pipeline()).or_default().sources.insert(id, place);
        }
    }

    for (pipeline, name) in erased_names(session, intakes, ledgers).await? {
        histories.entry(pipeline).or_default().erased.insert(name);
    }
    Ok(histories)
}

/// The records under these keys that `classify` needs, those of one key newest first.
///
/// Each statement has a limit and the next one goes on from there, so an id with a million versions costs no more
/// than one page.
async fn records(session: &Session<'_>, index: &IdIndex, mut left: Vec<i64>) -> Result<Vec<Found>> {
    left.sort_unstable();
    left.dedup();
    let mut oldest = index.logged(session, &left).await?;
    index.keep_filed(session, &mut left).await?;
    let id = session.dialect().indexed("a.id");
    let by_key = select(session, filed(session.dialect())).push("a.id_key");
    let mut needed = Vec::<Found>::new();
    while !left.is_empty() {
        let first_asked = left.len().saturating_sub(KEYS_A_STATEMENT);
        let limit = 2 * (left.len() - first_asked) + 2 * History::DEPTH;
        let sql = by_key.clone().one_of(left[first_asked..].iter().copied());
        let mut page: Vec<Found> =
            session.all(sql.push(format!("ORDER BY a.id_key DESC, {id} DESC LIMIT ?")).bind(limit)).await?;

        let unread = match page.get(limit - 1).map(|last| last.key) {
            None => first_asked,
            Some(cut) if page[limit - History::DEPTH].key == cut => left.partition_point(|&key| key < cut),
            Some(cut) => {
                page.retain(|found| found.key != cut);
                left.partition_point(|&key| key <= cut)
            }
        };
        left.truncate(unread);

        let lengths: Vec<_> = page.chunk_by(|one, other| one.key == other.key).map(<[_]>::len).collect();
        let mut page = page.into_iter();
        for length in lengths {
            let start = needed.len();
            needed.extend(page.by_ref().take(length));
            needed.truncate(start + History::DEPTH);
            if length >= History::DEPTH && needed[start..].iter().all(|found| found.earlier.state == State::Superseded)
            {
                let Found { external_id, earlier, .. } = &needed[start];
                let states = Vec::from_iter(State::ALL.iter().copied().filter(|state| *state != State::Superseded));
                let standing = Wanted { states: &states, order: Order::NewestFirst, most: 1, ..Wanted::ALL };
                let (pipeline, id) = ([earlier.id.pipeline()], [external_id.clone()]);
                oldest.extend(versions::find(session, index, &pipeline, &id, &standing).await?);
            }
        }
    }
    if !oldest.is_empty() {
        let sql = select(session, "connector_arrivals a").push("a.id").one_of(oldest);
        needed.extend(session.all::<Found>(sql.push("ORDER BY a.id DESC")).await?);
    }
    Ok(needed)
}

fn select(session: &Session<'_>, arrivals: &str) -> Sql {
    session.sql(format!(
        "SELECT a.id_key, a.external_id, a.id, r.state, {VERSION}, a.digest, r.route, r.received_at, {PLACE}, a.traits
         FROM {arrivals} LEFT JOIN connector_records r ON r.id = a.id WHERE"
    ))
}

from_row!(Found, |row| Found { key: row.take()?, external_id: row.take()?, earlier: row.take()? });
from_row!(Earlier { id, state, version, digest, route, received_at, place, listing });

/// The names of these intakes' arrivals that have a tombstone.
async fn erased_names(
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
