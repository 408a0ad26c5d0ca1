//! Pages of payloads.

use std::ops::RangeInclusive;

use connector_core::model::{Duplicates, Payload, PayloadId, RecordId};
use connector_core::store::PayloadQuery;

use super::builder::*;
use super::hours::{PAYLOAD_IDS, ids_given};
use crate::entity::payloads::{Column, Entity};
use crate::entity::{bodies, duplicates};
use crate::hot::bodies::restore;

from_row!(Payload { receipt, origin, received_at, digest, size, body });
from_row!(Duplicates { place, count, of });

pub(crate) async fn page(session: &Session<'_>, query: &PayloadQuery) -> Result<Vec<Payload>> {
    let every = PayloadId::range(query.pipeline);
    let mut range = every.start().as_i64()..=every.end().as_i64();
    if query.since.is_some() || query.until.is_some() {
        match ids_given(session, PAYLOAD_IDS, &[query.pipeline], query.since, query.until).await?.pop() {
            Some(given) => range = given,
            None => return Ok(Vec::new()),
        }
    }
    let range = after(range, query.after.map(PayloadId::as_i64), query.order);
    let by_run = query.run.is_some() && query.ids.is_empty();
    let id = if by_run { indexed(session, Column::Id) } else { Column::Id.into_expr() };
    let mut listed = Vec::from_iter(query.ids.iter().map(|id| id.as_i64()).filter(|id| range.contains(id)));
    if let Some(record) = query.repeating {
        let repeating = repeating(session, record, &range).await?;
        listed = repeating.into_iter().filter(|id| query.ids.is_empty() || listed.contains(id)).collect();
    }
    let is_listed = !query.ids.is_empty() || query.repeating.is_some();
    let body = select(bodies::Entity, [bodies::Column::Body]).filter(same(bodies::Column::Id, Column::Id));

    let payloads = select(Entity, [Column::Id, Column::FirstRecord, Column::Records, Column::Duplicates])
        .columns([Column::Rejects, Column::Childless, Column::Withdrawals])
        .columns([Column::Origin, Column::ReceivedAt, Column::Digest, Column::Size])
        .expr(if query.with_body { subquery(body) } else { Expr::null() })
        .filter(if is_listed { one_of(session, Column::Id, &listed) } else { within(id.clone(), &range) })
        .filter(optional(Column::Run, Equal, query.run.as_ref()))
        .filter(optional(Column::ReceivedAt, GreaterThanOrEqual, query.since))
        .filter(optional(Column::ReceivedAt, SmallerThan, query.until));
    let mut page = session.all(payloads.order_by(id, direction(query.order)).limit(at_most(query.limit))).await?;
    restore(session, &mut page).await?;
    for Payload { receipt, duplicates, .. } in &mut page {
        if query.with_duplicates && receipt.duplicates > 0 {
            *duplicates = duplicates_in(session, receipt.payload_id).await?;
        }
    }
    Ok(page)
}

async fn repeating(session: &Session<'_>, record: RecordId, payloads: &RangeInclusive<i64>) -> Result<Vec<i64>> {
    use duplicates::Column::{Items, Payload, Record};
    let reaches_it = Record.into_expr().add(Items.into_expr()).gt(record.as_i64());
    let holding = select(duplicates::Entity, [Payload]).filter(within(Payload, payloads));
    session.all(holding.filter(Record.lte(record.stored())).filter(reaches_it)).await
}

async fn duplicates_in(session: &Session<'_>, payload: PayloadId) -> Result<Vec<Duplicates>> {
    use duplicates::Column::{Items, Payload, Place, Record};
    let rows = select(duplicates::Entity, [Place, Items, Record]).filter(Payload.eq(payload.stored()));
    session.all(rows.order_by_asc(Place)).await
}
