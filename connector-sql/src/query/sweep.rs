//! Retention, in small steps.
//!
//! A cursor passes each record once and marks it `aged`. An index holds those that are aged and settled, so a step
//! looks neither at what is already wiped nor at what cannot be wiped yet.

use connector_core::model::{PayloadId, RecordId, State};
use connector_core::store::Sweep;

use super::builder::*;
use super::erase::delete_bodies;
use super::hours::{PAYLOAD_IDS, RECORD_IDS, ids_given};
use super::logs;
use super::selection::last_record_of_payload;
use crate::entity::arrivals::{self, Column as Arrival};
use crate::entity::payloads::{self, Column as Payload};
use crate::entity::records::{self, Column as Record};
use crate::entity::{bodies, hours};
use crate::hot::id_index::IdIndex;
use crate::hot::installments;
use crate::hot::ledger::{Ledgers, Side};

/// Returns how many rows it wiped, or `None` if it only made way for that and there may be more.
pub(crate) async fn step(session: &Session<'_>, index: &IdIndex, sweep: &Sweep) -> Result<Option<u64>> {
    let mut ledgers = Ledgers::lock(session, Side::both(sweep.pipeline).into()).await?;
    if installments::undo_some(session, index, sweep.pipeline, ledgers.of(sweep.pipeline, Side::Intake)).await? {
        return ledgers.save(session).await.map(|()| None);
    }
    let cursor = &mut ledgers.of(sweep.pipeline, Side::Moves).aged;
    let passed = mark_aged(session, sweep, RecordId::new(sweep.pipeline, *cursor)).await?;
    if let Some(last) = passed {
        *cursor = last.number();
        ledgers.save(session).await?;
    }
    let wiped = wipe_records(session, sweep).await?
        + wipe_bodies(session, sweep).await?
        + logs::delete_old(session, sweep).await?;
    Ok((wiped > 0 || passed.is_none()).then_some(wiped))
}

/// No id above this one was given out before the sweep's moment.
async fn last_old(session: &Session<'_>, ids: [hours::Column; 2], sweep: &Sweep) -> Result<i64> {
    Ok(ids_given(session, ids, &[sweep.pipeline], None, Some(sweep.before)).await?.pop().map_or(0, |ids| *ids.end()))
}

async fn mark_aged(session: &Session<'_>, sweep: &Sweep, cursor: RecordId) -> Result<Option<RecordId>> {
    let last_old = last_old(session, RECORD_IDS, sweep).await?;
    let old = select(records::Entity, [Record::Id])
        .filter(Record::Id.gt(cursor.stored()).and(Record::Id.lte(last_old)))
        .filter(Record::ReceivedAt.lt(sweep.before.stored()));
    let last = session.all::<RecordId>(old.order_by_asc(Record::Id).limit(at_most(sweep.limit))).await?.pop();
    if let Some(last) = last {
        let passed = Record::Id.gt(cursor.stored()).and(Record::Id.lte(last.stored()));
        session.run(update(records::Entity, [(Record::Aged, literal(true))]).filter(passed)).await?;
    }
    Ok(last)
}

async fn wipe_records(session: &Session<'_>, sweep: &Sweep) -> Result<u64> {
    let old = select(records::Entity, [Record::Id])
        .filter(Record::Aged.into_expr().eq(literal(true)))
        .filter(Record::State.into_expr().gte(literal(State::Delivered)))
        .filter(pipeline_of(Record::Id).eq(sweep.pipeline.stored()))
        .filter(Record::UpdatedAt.lt(sweep.before.stored()));
    let ids: Vec<RecordId> = session.all(old.order_by_asc(Record::UpdatedAt).limit(at_most(sweep.limit))).await?;
    if !ids.is_empty() {
        session.run(clear(arrivals::Entity, [Arrival::Original]).filter(one_of(session, Arrival::Id, &ids))).await?;
        let reason = Expr::case(Record::State.eq(State::Discarded.stored()), Record::Error.into_expr());
        let wipe = clear(records::Entity, [Record::Correction, Record::Aged]).col_expr(Record::Error, reason.into());
        session.run(wipe.filter(one_of(session, Record::Id, &ids))).await?;
    }
    Ok(ids.len() as u64)
}

/// Each test is a subquery, which no planner turns into a scan.
async fn wipe_bodies(session: &Session<'_>, sweep: &Sweep) -> Result<u64> {
    let reject = select(arrivals::Entity, [Arrival::Reject]).filter(same(Arrival::Id, Record::Id));
    let unsettled_reject = select(records::Entity, [Record::Id])
        .filter(Record::Id.into_expr().between(Payload::FirstRecord.into_expr(), last_record_of_payload()))
        .filter(unindexed(Record::State).lt(literal(State::Delivered)))
        .filter(subquery(reject).is_not_null())
        .limit(1);
    let is_done = Payload::Rejects.eq(0_i64).or(subquery(unsettled_reject).is_null());
    let may_go = select(payloads::Entity, [])
        .expr(Payload::ReceivedAt.lt(sweep.before.stored()).and(is_done))
        .filter(same(Payload::Id, bodies::Column::Id));
    let ids = PayloadId::new(sweep.pipeline, 0).as_i64()..=last_old(session, PAYLOAD_IDS, sweep).await?;
    let old = select(bodies::Entity, [bodies::Column::Id]).filter(within(bodies::Column::Id, &ids));
    let old = old.filter(subquery(may_go)).order_by_asc(bodies::Column::Id).limit(at_most(sweep.limit));
    let ids: Vec<PayloadId> = session.all(old).await?;
    delete_bodies(session, &ids).await?;
    Ok(ids.len() as u64)
}
