//! The log of events, which a reader follows by id.
//!
//! On PostgreSQL an id is given out before its commit, so a gap may yet be filled. Each writer shares a lock from its
//! insert to its commit, and a reader that meets a gap waits for that lock. After that, the gaps are for good.

use connector_core::model::State;
use connector_core::store::{EVENT_LOG, Intake, LogEntry, LogQuery, arrival_events};
use connector_core::{Receipt, Result};

use crate::db::{Dialect, Insert, Number, Session, row};

/// Of this table alone, as deployments can share a database.
const LOCK: &str = "'connector_events'::regclass::oid::bigint";

/// It must be a transaction's last step, so that no writer waits for another lock while it shares this one.
pub(crate) async fn append(session: &Session<'_>, entries: &[&LogEntry]) -> Result<()> {
    let rows = Vec::from_iter(entries.iter().map(|entry| row![entry.pipeline, entry.at, &entry.body]));
    if !rows.is_empty() && session.dialect() == Dialect::Postgres {
        session.script(&format!("SELECT pg_advisory_xact_lock_shared({LOCK})")).await?;
    }
    Insert::into("connector_events (pipeline, at, body)").with(rows).flush(session, "").await.map(drop)
}

/// For the records of a whole payload that start dead or superseded. They must have been written.
pub(super) async fn of_arrivals(session: &Session<'_>, intake: &Intake, receipt: &Receipt) -> Result<Vec<LogEntry>> {
    let mut entries = Vec::new();
    for (state, count) in [(State::Dead, receipt.rejects), (State::Superseded, receipt.outdated)] {
        if count > 0 {
            let first = receipt.first_record.as_i64();
            let sql = session.sql("SELECT id FROM connector_records WHERE id >= ? AND id < ? AND state + 0 = ?");
            let sql = sql.bind(first).bind(first + (receipt.records + receipt.rejects).encode()).bind(state);
            entries.extend(arrival_events(state, &session.all(sql.push("ORDER BY id")).await?, intake.received_at));
        }
    }
    Ok(entries)
}

pub(crate) async fn read(session: &Session<'_>, query: &LogQuery) -> Result<Vec<LogEntry>> {
    if session.dialect() == Dialect::Postgres {
        if let Some(after) = query.after {
            let mut page = page(session, query).await?;
            let gapless = page.iter().zip(1..).take_while(|(entry, nth)| entry.id - nth == after).count();
            if gapless > 0 || page.is_empty() {
                page.truncate(gapless);
                return Ok(page);
            }
        }
        // Other writers queue behind us, so we do not wait long for one that has stalled.
        session.script(&format!("SET LOCAL lock_timeout = '250ms'; SELECT pg_advisory_xact_lock({LOCK})")).await?;
    }
    page(session, query).await
}

async fn page(session: &Session<'_>, query: &LogQuery) -> Result<Vec<LogEntry>> {
    let sql = session.sql("SELECT id, pipeline, at, body FROM connector_events").push_some("WHERE id > ?", query.after);
    let order = if query.after.is_some() { "ASC" } else { "DESC" };
    let rows = session.all(sql.push(format!("ORDER BY id {order} LIMIT ?")).bind(query.limit)).await?;
    let entry = |(id, pipeline, (at, body))| {
        let mut entry = LogEntry::default();
        (entry.id, entry.log, entry.pipeline, entry.at, entry.body) = (id, EVENT_LOG.to_owned(), pipeline, at, body);
        entry
    };
    Ok(rows.into_iter().map(entry).collect())
}
