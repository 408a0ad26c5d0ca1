//! Which pipelines have work, and where each one's queue starts.
//!
//! The ledger's `head` is a record number below which none is waiting or sending. Until a vacuum, PostgreSQL's index
//! keeps an entry for each record that has left the queue, and a look at the queue would step over them all. So it
//! starts at the head. SQLite deletes such entries at once, and its head stays at 0.

use std::ops::RangeInclusive;

use connector_core::Result;
use connector_core::model::{PipelineKey, RecordId, State, Timestamp};
use connector_core::store::LeaseKind;

use super::leases;
use crate::db::code::{DELIVERED, FAILED, SENDING, WAITING};
use crate::db::{Dialect, Number, Session};

/// The head moves on once it is this many records behind.
const MOST_LAG: i64 = 1000;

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
