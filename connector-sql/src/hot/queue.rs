//! The head of a pipeline's queue: a record number below which none is waiting or sending.
//!
//! Until a vacuum, PostgreSQL's index keeps an entry for each record that has left the queue, and a look at the queue
//! would step over them all. So it starts at the head. SQLite deletes such entries at once, and its head stays at 0.

use std::ops::RangeInclusive;

use connector_core::Result;
use connector_core::model::{RecordId, State};

use crate::db::code::{DELIVERED, SENDING, WAITING};
use crate::db::{Dialect, Number, Session, Sql};

/// The head moves on once it is this many records behind.
const MOST_LAG: i64 = 1000;

fn is_queued(state: State) -> bool {
    matches!(state, State::Waiting | State::Sending)
}

/// The head once records of this range have moved to this state. The caller holds the lock on moves.
pub(crate) async fn after_move(
    session: &Session<'_>,
    head: i64,
    moved: RangeInclusive<RecordId>,
    to: State,
) -> Result<i64> {
    let (first, last) = moved.into_inner();
    if is_queued(to) {
        return Ok(head.min(Number::number(first.number())));
    }
    if session.dialect() == Dialect::Sqlite || Number::number(last.number()) - head < MOST_LAG {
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
    Ok(session.column::<i64>(sql.push(")")).await?.pop().map_or(head, |id| id - zero))
}

/// Narrows a search for these states, which starts at `start`, to the head of that id's pipeline.
pub(crate) fn skip_to(sql: Sql, id: &str, start: i64, states: &[State]) -> Sql {
    if sql.dialect == Dialect::Sqlite || !states.iter().copied().all(is_queued) {
        return sql;
    }
    let head = "SELECT coalesce(max((pipeline << 40) + head), 0) FROM connector_ledgers WHERE pipeline = ?";
    sql.push(format!("AND {id} >= ({head})")).bind(RecordId::from_i64(start).pipeline())
}
