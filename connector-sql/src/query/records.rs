//! Pages and tallies of records.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;

use connector_core::Result;
use connector_core::model::{MappingStamp, Record, RecordFilter, RecordId, State, Tally, Timestamp, Traits};
use connector_core::store::{Order, RecordQuery};

use super::selection::{Scan, Stretch, column_conditions, flag_conditions, pipelines, stretches};
use super::{after, direction};
use crate::db::code::FAILED;
use crate::db::{Row, Session, Sql};
use crate::id_index::IdIndex;

/// A record, and the length of its original.
type Measured = (Record, usize);

pub(crate) async fn records(session: &Session<'_>, index: &IdIndex, query: &RecordQuery) -> Result<Vec<Record>> {
    let stretches = remaining(session, index, query).await?;
    let page = match query.due_by {
        Some(moment) => due_page(session, query, stretches, moment).await?,
        None => page_by_id(session, query, stretches).await?,
    };
    match query.content_bytes {
        Some(budget) => within_budget(session, page, budget).await,
        None => Ok(page.into_iter().map(|(record, _)| record).collect()),
    }
}

async fn remaining(session: &Session<'_>, index: &IdIndex, query: &RecordQuery) -> Result<Vec<Stretch>> {
    let ahead = |ids| after(ids, query.after.map(RecordId::as_i64), query.order);
    let rest = |stretch| match stretch {
        Stretch::Range(ids) => Some(ahead(ids)).filter(|ids| !ids.is_empty()).map(Stretch::Range),
        Stretch::List(ids) => Some(Stretch::List(ids.into_iter().filter(|&id| !ahead(id..=id).is_empty()).collect())),
    };
    Ok(stretches(session, index, &query.filter).await?.into_iter().filter_map(rest).collect())
}

/// The columns that must be 1. Each has a partial index.
fn flags(query: &RecordQuery) -> Vec<&'static str> {
    let flags = [("in_doubt", query.in_doubt), ("unproven", query.unproven)];
    flags.into_iter().filter_map(|(column, is_asked)| is_asked.then_some(column)).collect()
}

async fn page_by_id(session: &Session<'_>, query: &RecordQuery, mut stretches: Vec<Stretch>) -> Result<Vec<Measured>> {
    if query.order == Order::NewestFirst {
        stretches.reverse();
    }
    let (filter, flags, direction) = (&query.filter, &flags(query), direction(query.order));
    let mut page = Vec::new();
    for stretch in &stretches {
        let room = query.limit - page.len();
        let first_of = |sql: Sql, states| {
            let scan = Scan { filter, stretch, states, flags };
            let order = format!("ORDER BY {} {direction} LIMIT ?", scan.id(&sql));
            scan.conditions(sql).push(order).bind(room)
        };
        let mut sql = select(session, query);
        if filter.states.len() > 1 && flags.is_empty() && matches!(stretch, Stretch::Range(_)) {
            // The index is in order only within a state, so take the first of each.
            sql = sql.push("WHERE r.id").push(session.dialect().in_subquery());
            for (nth, state) in filter.states.chunks(1).enumerate() {
                sql = sql.push(if nth > 0 { "UNION ALL" } else { "" });
                sql =
                    first_of(sql.push("SELECT id FROM (SELECT id FROM connector_records r"), state).push(") AS firsts");
            }
            sql = sql.push(format!(")) ORDER BY r.id {direction} LIMIT ?")).bind(room);
        } else {
            sql = first_of(sql, &filter.states);
        }
        page.extend(session.all(sql, |row| record(row, query)).await?);
        if page.len() == query.limit {
            break;
        }
    }
    Ok(page)
}

async fn due_page(
    session: &Session<'_>,
    query: &RecordQuery,
    stretches: Vec<Stretch>,
    moment: Timestamp,
) -> Result<Vec<Measured>> {
    let filter = &query.filter;
    if !filter.states.is_empty() && !filter.states.contains(&State::Failed) {
        return Ok(Vec::new());
    }
    let (mut page, pipelines) = (Vec::new(), pipelines(session, filter).await?);
    for stretch in stretches {
        // The `- 0` keeps the planner on the index of due times.
        let sql = select(session, query).push(format!("WHERE r.state = {FAILED} AND (r.id >> 40)"));
        let sql = match pipelines[..] {
            [only] => sql.push("= ?").bind(only),
            _ => sql.one_of(pipelines.iter().copied()),
        };
        let sql = sql.push("AND r.due_at <= ? AND r.id - 0").bind(moment);
        let sql = match stretch {
            Stretch::List(ids) => sql.one_of(ids),
            Stretch::Range(ids) => sql.push("BETWEEN ? AND ?").bind(*ids.start()).bind(*ids.end()),
        };
        let sql = column_conditions(flag_conditions(sql, &flags(query)), filter)
            .push(format!("ORDER BY r.due_at, {} LIMIT ?", session.dialect().indexed("r.id")))
            .bind(query.limit);
        page.extend(session.all(sql, |row| record(row, query)).await?);
    }
    page.sort_by_key(|(record, _)| (record.due_at, record.id));
    page.truncate(query.limit);
    Ok(page)
}

/// The newest version under which the arrival `a` has come.
pub(crate) const VERSION: &str = "CASE WHEN a.version IS NOT NULL
    THEN coalesce((SELECT p.version FROM connector_places p WHERE p.id = a.id), a.version) END";

/// An original comes with its row only if a whole page of that size would be within the budget.
fn select(session: &Session<'_>, query: &RecordQuery) -> Sql {
    let content = ", r.correction, CAST(length(a.original) AS BIGINT),
                   CASE WHEN length(a.original) <= ? THEN a.original END";
    session
        .sql(format!(
            "SELECT a.traits, r.id, a.payload, a.item, a.external_id, {VERSION}, a.digest, a.follows, a.reject, a.replay_of,
             r.received_at, r.updated_at, r.state, r.attempts, r.replays, r.due_at, r.in_doubt, r.category, r.error,
             r.changed, r.unproven, r.retrials, r.maybe_stored, r.overtaken, r.resend,
             r.call_id, r.correlation_id, r.output, r.decision, r.mapping_profile, r.mapping_version, r.route",
        ))
        .push_some(content, query.content_bytes.map(|budget| budget / query.limit.max(1)))
        .push("FROM connector_records r LEFT JOIN connector_arrivals a ON a.id = r.id")
}

fn record(row: &mut Row, query: &RecordQuery) -> Result<Measured> {
    let mut record = Record::default();
    record.traits = Traits::from_text(row.maybe::<String>()?.as_deref());
    (record.id, record.payload, record.row) = (row.take()?, row.take()?, row.take()?);
    (record.external_id, record.version, record.digest) = (row.maybe()?, row.maybe()?, row.take()?);
    (record.follows, record.reject, record.replay_of) = (row.take()?, row.maybe()?, row.maybe()?);
    (record.received_at, record.updated_at, record.state) = (row.take()?, row.take()?, row.take()?);
    (record.attempts, record.replays, record.due_at) = (row.take()?, row.take()?, row.maybe()?);
    (record.in_doubt, record.category, record.error) = (row.take()?, row.maybe()?, row.maybe()?);
    (record.changed, record.unproven, record.retrials) = (row.take()?, row.take()?, row.take()?);
    (record.maybe_stored, record.overtaken, record.resend) = (row.take()?, row.take()?, row.maybe()?);
    (record.call, record.correlation_id) = (row.maybe()?, row.maybe()?);
    (record.output, record.release) = (row.maybe()?, row.maybe()?);
    if let (profile, Some(version), Some(route)) = (row.maybe()?, row.maybe()?, row.maybe()?) {
        let stamp = record.mapping.insert(MappingStamp::default());
        (stamp.profile, stamp.version, stamp.route) = (profile, version, route);
    }
    let mut length = None;
    if query.content_bytes.is_some() {
        (record.correction, length, record.original) = (row.maybe()?, row.maybe()?, row.maybe()?);
    }
    Ok((record, length.unwrap_or(0)))
}

/// Ends the page where its content reaches the budget, and reads the large originals that are left in it.
async fn within_budget(session: &Session<'_>, page: Vec<Measured>, budget: usize) -> Result<Vec<Record>> {
    let (mut records, mut large, mut bytes) = (Vec::with_capacity(page.len()), HashMap::new(), 0);
    for (record, length) in page {
        if length > 0 && record.original.is_none() {
            large.insert(record.id, records.len());
        }
        bytes += length + record.correction.as_ref().map_or(0, Bytes::len);
        records.push(record);
        if bytes >= budget {
            break;
        }
    }
    if !large.is_empty() {
        let sql = session.sql("SELECT id, original FROM connector_arrivals WHERE id").one_of(large.keys().copied());
        for (id, original) in session.all(sql, |row| Ok((row.take::<RecordId>()?, row.maybe()?))).await? {
            records[large[&id]].original = original;
        }
    }
    Ok(records)
}

pub(crate) async fn tally(session: &Session<'_>, index: &IdIndex, filter: &RecordFilter) -> Result<Vec<Tally>> {
    let mut groups = BTreeMap::new();
    for stretch in &stretches(session, index, filter).await? {
        let sql = session.sql("SELECT r.state, r.category, r.error, count(*) FROM connector_records r");
        let sql = Scan { filter, stretch, states: &filter.states, flags: &[] }.conditions(sql);
        let found = session.all(sql.push("GROUP BY r.category, r.error, r.state"), |row| {
            Ok(((row.take()?, row.maybe()?, row.maybe()?), row.take::<u64>()?))
        });
        for (cause, count) in found.await? {
            *groups.entry(cause).or_default() += count;
        }
    }
    let tally_of = |(cause, count)| {
        let mut tally = Tally::default();
        ((tally.state, tally.category, tally.error), tally.count) = (cause, count);
        tally
    };
    let mut tallies: Vec<_> = groups.into_iter().map(tally_of).collect();
    tallies.sort_by_key(|tally| Reverse(tally.count));
    Ok(tallies)
}
