//! Which pipelines have work, where each one's queue starts, and how a record is read from it.
//!
//! The ledger's `head` is a record number below which none is waiting or sending. Until a vacuum, PostgreSQL's index
//! keeps an entry for each record that has left the queue, and a look at the queue would step over them all. So it
//! starts at the head. SQLite deletes such entries at once, and its head stays at 0.

use std::ops::RangeInclusive;

use connector_core::Result;
use connector_core::model::{MappingStamp, PipelineKey, Record, RecordId, State, Timestamp};
use connector_core::store::LeaseKind;

use super::leases;
use crate::db::code::{DELIVERED, FAILED, SENDING, WAITING};
use crate::db::{Dialect, Number, Session, from_row};

/// The head moves on once it is this many records behind.
const MOST_LAG: i64 = 1000;

/// A record up to its content. As text, since each look at the queue would otherwise build all these columns.
pub(crate) const RECORD_COLUMNS: &str = "connector_records.id, received_at, updated_at, state, attempts, replays,
    due_at, in_doubt, category, error, changed, unproven, retrials, maybe_stored, overtaken, resend, call_id,
    correlation_id, output, decision, mapping_profile, mapping_version, route, traits, payload, item, external_id,
    digest, follows, withdrawn_since, reject, replay_of, CASE WHEN version IS NOT NULL
    THEN coalesce((SELECT p.version FROM connector_places p WHERE p.id = connector_arrivals.id), version) END";

#[rustfmt::skip]
from_row!(Record {
    id, received_at, updated_at, state, attempts, replays, due_at, in_doubt, category, error, changed, unproven,
    retrials, maybe_stored, overtaken, resend, call, correlation_id, output, release, mapping,
    traits, payload, row, external_id, digest, follows, withdrawn_since, reject, replay_of, version, correction,
    original,
});

from_row!(Option<MappingStamp>, |row| {
    let (profile, version, route) = row.take::<(_, Option<u32>, Option<i64>)>()?;
    let Some((version, route)) = version.zip(route) else { return Ok(None) };
    let mut stamp = MappingStamp::default();
    stamp.profile = profile;
    stamp.version = version;
    stamp.route = route;
    Some(stamp)
});

pub(crate) fn is_queued(state: State) -> bool {
    matches!(state, State::Waiting | State::Sending)
}

/// The head once records of this range have moved to this state. The caller holds the lock on moves.
pub(super) async fn head_after_move(
    session: &Session<'_>,
    head: i64,
    moved: RangeInclusive<RecordId>,
    to: State,
) -> Result<i64> {
    let (first, last) = moved.into_inner();
    if is_queued(to) {
        return Ok(head.min(first.number().encode()));
    }
    if session.dialect() == Dialect::Sqlite || last.number().encode() - head < MOST_LAG {
        return Ok(head);
    }
    // An intake that has not yet committed is no matter: its records come after every one that could move.
    let zero = RecordId::new(last.pipeline(), 0).as_i64();
    let mut sql = session.sql("SELECT least(?").bind(last);
    for state in [WAITING, SENDING] {
        let first_in = format!(
            ", (SELECT id FROM connector_records WHERE state = {state} AND state <> {DELIVERED}
                AND (id + 0) BETWEEN ? AND ? ORDER BY (id + 0) LIMIT 1)"
        );
        sql = sql.push(first_in).bind(zero + head).bind(last);
    }
    Ok(session.all::<i64>(sql.push(")")).await?.pop().map_or(head, |id| id - zero))
}

pub(crate) async fn due(session: &Session<'_>, now: Timestamp) -> Result<Vec<PipelineKey>> {
    let sql = session.sql(format!(
        "SELECT pipeline FROM connector_ledgers l GROUP BY pipeline
         HAVING CASE WHEN sum(waiting + sending) > 0 OR (sum(failed) > 0 AND (
             SELECT due_at FROM connector_records WHERE state = {FAILED} AND (id >> 40) = l.pipeline AND due_at <= ?
             ORDER BY due_at LIMIT 1
         ) IS NOT NULL) THEN NOT EXISTS (
             SELECT 1 FROM connector_leases WHERE pipeline = l.pipeline AND kind = ? AND NOT {}
         ) END ORDER BY pipeline",
        leases::is_free(session.dialect())
    ));
    session.all(sql.bind(now).bind(LeaseKind::Delivery.as_str())).await
}
