//! Pages of payloads.

use bytes::Bytes;

use connector_core::model::{Payload, PayloadId};
use connector_core::store::PayloadQuery;
use connector_core::{Receipt, Result};

use super::{after, direction};
use crate::db::{Row, Session, damaged};
use crate::hours::{Ids, ids_given};

/// The columns that [`receipt`] reads.
pub(crate) const RECEIPT: &str = "p.id, p.first_record, p.records, p.duplicates, p.rejects, p.childless";

pub(crate) fn receipt(row: &mut Row) -> Result<Receipt> {
    let mut receipt = Receipt::default();
    (receipt.payload_id, receipt.first_record) = (row.take()?, row.take()?);
    (receipt.records, receipt.duplicates, receipt.rejects) = (row.take()?, row.take()?, row.take()?);
    receipt.childless = row.take()?;
    Ok(receipt)
}

pub(crate) async fn payloads(session: &Session<'_>, query: &PayloadQuery) -> Result<Vec<Payload>> {
    let every = PayloadId::range(query.pipeline);
    let mut range = every.start().as_i64()..=every.end().as_i64();
    if query.since.is_some() || query.until.is_some() {
        match ids_given(session, Ids::Payloads, &[query.pipeline], query.since, query.until).await?.pop() {
            Some(given) => range = given,
            None => return Ok(Vec::new()),
        }
    }
    let range = after(range, query.after.map(PayloadId::as_i64), query.order);
    let body = if query.with_body { "(SELECT body FROM connector_bodies b WHERE b.id = p.id)" } else { "NULL" };
    let id =
        if query.run.is_some() && query.ids.is_empty() { session.dialect().indexed("p.id") } else { "p.id".into() };

    let sql = session.sql(format!(
        "SELECT {RECEIPT}, origin, received_at, digest, size, {body} FROM connector_payloads p WHERE {id}"
    ));
    let sql = if query.ids.is_empty() {
        sql.push("BETWEEN ? AND ?").bind(*range.start()).bind(*range.end())
    } else {
        sql.one_of(query.ids.iter().map(|id| id.as_i64()).filter(|id| range.contains(id)))
    };
    let sql = sql
        .push_some("AND run = ?", query.run.as_ref())
        .push_some("AND received_at >= ?", query.since)
        .push_some("AND received_at < ?", query.until)
        .push(format!("ORDER BY {id} {} LIMIT ?", direction(query.order)))
        .bind(query.limit);
    session.all(sql, payload).await
}

fn payload(row: &mut Row) -> Result<Payload> {
    let mut payload = Payload::default();
    payload.receipt = receipt(row)?;
    payload.origin = serde_json::from_slice(&row.take::<Bytes>()?).map_err(|_| damaged("a payload's origin"))?;
    (payload.received_at, payload.digest) = (row.take()?, row.take()?);
    (payload.size, payload.body) = (row.take()?, row.maybe()?);
    Ok(payload)
}
