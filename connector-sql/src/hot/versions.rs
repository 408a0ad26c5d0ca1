//! Finding some records of an external id, at a cost that does not grow with the number of its versions.
//!
//! An id's first few records are looked through. The later ones have a `busy_key`, and so are in an index by state.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use connector_core::Result;
use connector_core::model::{PipelineKey, RecordId, State};
use connector_core::store::Order;

use super::id_index::IdIndex;
use crate::db::{Number, STATES, Session, Sql};
use crate::keys::id_key;

/// A record has a `busy_key` if so many of its id came before it. A migration counts on this number.
pub(super) const BUSY_FROM: usize = 16;
/// Two ids may share a key.
const LOOKED_THROUGH: usize = 2 * BUSY_FROM;

/// Which records of each external id to find.
pub(crate) struct Wanted<'a> {
    /// In one of these, unless there are none.
    pub(crate) states: &'a [State],
    pub(crate) maybe_stored: bool,
    pub(crate) ids: RangeInclusive<i64>,
    pub(crate) order: Order,
    /// Only so many, the first in that order.
    pub(crate) most: usize,
}

impl Wanted<'_> {
    pub(crate) const ALL: Self =
        Self { states: &[], maybe_stored: false, ids: 0..=i64::MAX, order: Order::OldestFirst, most: usize::MAX };

    /// Each pair of a state and `maybe_stored` that is wanted, as twice the one plus the other.
    fn lanes(&self) -> impl Iterator<Item = i64> + Clone {
        let states = if self.states.is_empty() { &STATES[..] } else { self.states };
        states.iter().flat_map(|state| (i64::from(self.maybe_stored)..2).map(|flag| 2 * state.encode() + flag))
    }

    /// Ends a subquery of ids, with the first that are in the range.
    fn first_in_range(&self, sql: Sql, id: &str) -> Sql {
        let direction = if self.order == Order::OldestFirst { "ASC" } else { "DESC" };
        let end = format!("AND {id} BETWEEN ? AND ? ORDER BY {id} {direction} LIMIT ?))");
        sql.push(end).bind(*self.ids.start()).bind(*self.ids.end()).bind(self.most)
    }
}

pub(crate) async fn find(
    session: &Session<'_>,
    index: &IdIndex,
    pipelines: &[PipelineKey],
    external_ids: &[String],
    wanted: &Wanted<'_>,
) -> Result<Vec<RecordId>> {
    let keys_in = |&pipeline| external_ids.iter().map(move |id| id_key(pipeline, id));
    let keys: Vec<_> = pipelines.iter().flat_map(keys_in).collect();
    let logged = index.logged(session, &keys).await?;
    let dialect = session.dialect();
    let id = dialect.indexed("id");
    let select = || session.sql("SELECT r.id, (SELECT external_id FROM connector_arrivals a WHERE a.id = r.id) FROM");
    let by_key = || select().table_of("k", keys.iter().copied()).push("CROSS JOIN");
    let among = dialect.pick("(r.id IN (", "r.id = ANY(ARRAY(");
    let filed = dialect.pick("connector_id_keys", "connector_arrivals");
    let filed =
        by_key().push(format!("connector_records r WHERE {among} SELECT id FROM {filed} WHERE id_key = k.value"));
    let in_lanes = |sql: Sql| sql.push("AND 2 * r.state + r.maybe_stored").one_of(wanted.lanes());

    let mut statements = Vec::new();
    if !logged.is_empty() {
        statements.push(in_lanes(select().push("connector_records r WHERE r.id").one_of(logged)));
    }
    if wanted.states.is_empty() && !wanted.maybe_stored {
        statements.push(wanted.first_in_range(filed, &id));
    } else {
        statements.push(in_lanes(filed.push(format!("ORDER BY {id} LIMIT {LOOKED_THROUGH}))"))));
        // A host's `ANALYZE` could make that index look useless.
        let records = dialect.pick("connector_records INDEXED BY connector_records_busy", "connector_records");
        let busy = by_key().table_of("lane", wanted.lanes()).push(format!(
            "CROSS JOIN connector_records r
             WHERE (SELECT 1 FROM {records} WHERE busy_key = k.value LIMIT 1) IS NOT NULL AND {among}
             SELECT id FROM {records}
             WHERE busy_key = k.value AND state = lane.value / 2 AND maybe_stored = lane.value % 2"
        ));
        statements.push(wanted.first_in_range(busy, &id));
    }

    let asked: HashSet<_> = external_ids.iter().collect();
    let mut found = BTreeMap::<_, Vec<RecordId>>::new();
    for sql in statements {
        for (id, external_id) in session.all::<(RecordId, String)>(sql).await? {
            if wanted.ids.contains(&id.as_i64()) && asked.contains(&external_id) {
                found.entry((id.pipeline(), external_id)).or_default().push(id);
            }
        }
    }
    let first = |mut ids: Vec<RecordId>| {
        ids.sort_unstable_by_key(|id| if wanted.order == Order::OldestFirst { id.as_i64() } else { -id.as_i64() });
        ids.dedup();
        ids.into_iter().take(wanted.most)
    };
    Ok(found.into_values().flat_map(first).collect())
}
