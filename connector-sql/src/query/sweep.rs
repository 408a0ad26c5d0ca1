//! Retention, in small steps.
//!
//! A cursor passes each record once and marks it `aged`. An index holds those that are aged and settled, so a step
//! looks neither at what is already wiped nor at what cannot be wiped yet.

use connector_core::Result;
use connector_core::model::{PayloadId, RecordId};
use connector_core::store::Sweep;

use super::erase::delete_bodies;
use super::ledger::{Ledgers, Side};
use crate::db::Session;
use crate::db::code::{DELIVERED, DISCARDED};
use crate::entries;
use crate::hours::{Ids, ids_given};

/// Returns how many rows it wiped, or `None` if it only moved the cursor and there may be more.
pub(crate) async fn sweep_step(session: &Session<'_>, sweep: &Sweep) -> Result<Option<u64>> {
    let mut ledgers = Ledgers::lock(session, Side::both(sweep.pipeline).into()).await?;
    let cursor = &mut ledgers.of(sweep.pipeline, Side::Moves).aged;
    let passed = mark_aged(session, sweep, RecordId::new(sweep.pipeline, *cursor)).await?;
    if let Some(last) = passed {
        *cursor = last.number();
        ledgers.save(session).await?;
    }
    let wiped = wipe_records(session, sweep).await?
        + wipe_bodies(session, sweep).await?
        + entries::delete_old(session, sweep).await?;
    Ok((wiped > 0 || passed.is_none()).then_some(wiped))
}

/// No id above this one was given out before the sweep's moment.
async fn last_old(session: &Session<'_>, ids: Ids, sweep: &Sweep) -> Result<i64> {
    Ok(ids_given(session, ids, &[sweep.pipeline], None, Some(sweep.before)).await?.pop().map_or(0, |ids| *ids.end()))
}

async fn mark_aged(session: &Session<'_>, sweep: &Sweep, cursor: RecordId) -> Result<Option<RecordId>> {
    let sql = session
        .sql("SELECT id FROM connector_records WHERE id > ? AND id <= ? AND received_at < ? ORDER BY id LIMIT ?")
        .bind(cursor)
        .bind(last_old(session, Ids::Records, sweep).await?);
    let last = session.column(sql.bind(sweep.before).bind(sweep.limit)).await?.pop();
    if let Some(last) = last {
        let mark = session.sql("UPDATE connector_records SET aged = 1 WHERE id > ? AND id <= ?");
        session.run(mark.bind(cursor).bind(last)).await?;
    }
    Ok(last)
}

async fn wipe_records(session: &Session<'_>, sweep: &Sweep) -> Result<u64> {
    let sql = session.sql(format!(
        "SELECT id FROM connector_records WHERE aged = 1 AND state >= {DELIVERED} AND (id >> 40) = ? AND updated_at < ?
         ORDER BY updated_at LIMIT ?"
    ));
    let ids: Vec<RecordId> = session.column(sql.bind(sweep.pipeline).bind(sweep.before).bind(sweep.limit)).await?;
    if !ids.is_empty() {
        for wipe in [
            "UPDATE connector_arrivals SET original = NULL WHERE id",
            &format!(
                "UPDATE connector_records SET correction = NULL, aged = NULL,
                 error = CASE WHEN state = {DISCARDED} THEN error END WHERE id"
            ),
        ] {
            session.run(session.sql(wipe).among(&ids)).await?;
        }
    }
    Ok(ids.len() as u64)
}

async fn wipe_bodies(session: &Session<'_>, sweep: &Sweep) -> Result<u64> {
    let sql = session
        .sql(format!(
            "SELECT b.id FROM connector_bodies b WHERE b.id BETWEEN ? AND ? AND (
                 SELECT p.received_at < ? AND (p.rejects = 0 OR (
                     SELECT r.id FROM connector_records r
                     WHERE r.id >= p.first_record AND r.id < p.first_record + p.records + p.rejects
                     AND r.state + 0 < {DELIVERED}
                     AND (SELECT a.reject FROM connector_arrivals a WHERE a.id = r.id) IS NOT NULL LIMIT 1
                 ) IS NULL) FROM connector_payloads p WHERE p.id = b.id
             ) ORDER BY b.id LIMIT ?"
        ))
        .bind(PayloadId::new(sweep.pipeline, 0))
        .bind(last_old(session, Ids::Payloads, sweep).await?);
    let payloads: Vec<PayloadId> = session.column(sql.bind(sweep.before).bind(sweep.limit)).await?;
    let count = payloads.len() as u64;
    delete_bodies(session, payloads).await?;
    Ok(count)
}
