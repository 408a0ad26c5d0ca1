//! Pages and tallies of records.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use bytes::Bytes;
use sea_orm::sea_query::{Asterisk, JoinType, Query, UnionType};

use connector_core::model::{Record, RecordFilter, RecordId, State, Tally};
use connector_core::store::{Order, RecordQuery};

use super::builder::*;
use super::selection::{IdSet, Scan, candidates, unindexed_conditions};
use crate::entity::arrivals::{self, Column as Arrival};
use crate::entity::places;
use crate::entity::records::{Column, Entity};
use crate::hot::id_index::IdIndex;
use crate::hot::queue::RECORD_COLUMNS;

/// A record, and the length of its original.
type Measured = (Record, Option<usize>);

pub(crate) async fn page(session: &Session<'_>, index: &IdIndex, query: &RecordQuery) -> Result<Vec<Record>> {
    let sets = candidates(session, index, query).await?;
    let page = match query.due_by {
        Some(_) => due_page(session, query, sets).await?,
        None => page_by_id(session, query, sets).await?,
    };
    match query.content_bytes {
        Some(budget) => within_budget(session, page, budget).await,
        None => Ok(page.into_iter().map(|(record, _)| record).collect()),
    }
}

/// The columns that must be 1. The first two each have a partial index.
fn flags(query: &RecordQuery) -> Vec<Column> {
    let flags = [
        (Column::InDoubt, query.in_doubt),
        (Column::Unproven, query.unproven),
        (Column::MaybeStored, query.maybe_stored),
    ];
    flags.into_iter().filter_map(|(column, is_asked)| is_asked.then_some(column)).collect()
}

async fn page_by_id(session: &Session<'_>, query: &RecordQuery, mut sets: Vec<IdSet>) -> Result<Vec<Measured>> {
    if query.order == Order::NewestFirst {
        sets.reverse();
    }
    let filter = &query.filter;
    let flags = &flags(query);
    let mut page = Vec::new();
    for ids in &sets {
        let room = at_most(query.limit - page.len());
        let first_of = |records, states| {
            let scan = Scan { session, filter, ids, states, flags };
            scan.narrow(records).order_by(scan.id(), direction(query.order)).limit(room)
        };
        // The index is in order only within a state, so take the first of each.
        let firsts = filter.states.chunks(1).map(|state| {
            let first = first_of(select(Entity, [Column::Id]), state).into_query();
            Query::select().column(Column::Id).from_subquery(first, "firsts").take()
        });
        let by_state =
            filter.states.len() > 1 && flags.is_empty() && query.said_since.is_none() && matches!(ids, IdSet::Range(_));
        let records = match firsts.filter(|_| by_state).reduce(|mut all, more| all.union(UnionType::All, more).take()) {
            Some(firsts) => whole_records(query)
                .filter(in_subquery(session, Column::Id, firsts))
                .order_by(Column::Id, direction(query.order))
                .limit(room),
            None => first_of(whole_records(query), &filter.states),
        };
        page.extend(session.all::<Measured>(records).await?);
        if page.len() == query.limit {
            break;
        }
    }
    Ok(page)
}

async fn due_page(session: &Session<'_>, query: &RecordQuery, sets: Vec<IdSet>) -> Result<Vec<Measured>> {
    let filter = &query.filter;
    if !filter.states.is_empty() && !filter.states.contains(&State::Failed) {
        return Ok(Vec::new());
    }
    let mut page = Vec::<Measured>::new();
    for ids in sets {
        let due = whole_records(query)
            .filter(Column::State.into_expr().eq(literal(State::Failed)))
            .filter(ids.in_pipeline(Column::Id))
            .filter(optional(Column::DueAt, SmallerThanOrEqual, query.due_by))
            .filter(match &ids {
                // The `- 0` keeps the planner on the index of due times.
                IdSet::Range(range) => within(Column::Id.into_expr().sub(literal(0_i64)), range),
                IdSet::List(_) => ids.contains(session, Column::Id.into_expr()),
            })
            .order_by_asc(Column::DueAt)
            .order_by_asc(indexed(session, Column::Id))
            .limit(at_most(query.limit));
        page.extend(session.all::<Measured>(unindexed_conditions(due, filter, &flags(query))).await?);
    }
    page.sort_by_key(|(record, _)| (record.due_at, record.id));
    page.truncate(query.limit);
    Ok(page)
}

/// Selects a [`Measured`]. An original comes with its row only if a whole page of that size would be within the budget.
fn whole_records(query: &RecordQuery) -> Select<Entity> {
    static JOINED: LazyLock<Select<Entity>> = LazyLock::new(|| {
        let arrival = Entity::belongs_to(arrivals::Entity).from(Column::Id).to(Arrival::Id);
        select(Entity, []).expr(Expr::cust(RECORD_COLUMNS)).join(JoinType::LeftJoin, arrival.into())
    });
    let length = || Func::cust("length").arg(Arrival::Original.into_expr());
    let content = query.content_bytes.map(|budget| {
        let is_small = length().lte((budget / Ord::max(query.limit, 1)).stored());
        let original = Expr::case(is_small, Arrival::Original.into_expr());
        [Column::Correction.into_expr(), original.into(), length().cast_as("BIGINT")]
    });
    let records = JOINED.clone().exprs(content.unwrap_or([Expr::null(), Expr::null(), Expr::null()]));
    let Some(payload) = query.said_since else { return records };
    let placed = select(places::Entity, [places::Column::Payload]).filter(same(places::Column::Id, Arrival::Id));
    records.filter(Func::coalesce([subquery(placed), Arrival::Payload.into_expr()]).gte(payload.stored()))
}

/// Ends the page where its content reaches the budget, and reads the large originals that are left in it.
async fn within_budget(session: &Session<'_>, page: Vec<Measured>, budget: usize) -> Result<Vec<Record>> {
    let mut records = Vec::with_capacity(page.len());
    let mut large = HashMap::new();
    let mut bytes = 0;
    for (record, length) in page {
        if length > Some(0) && record.original.is_none() {
            large.insert(record.id, records.len());
        }
        bytes += length.unwrap_or(0) + record.correction.as_ref().map_or(0, Bytes::len);
        records.push(record);
        if bytes >= budget {
            break;
        }
    }
    if !large.is_empty() {
        let is_large = one_of(session, Arrival::Id, &Vec::from_iter(large.keys().copied()));
        let originals = select(arrivals::Entity, [Arrival::Id, Arrival::Original]).filter(is_large);
        for (id, original) in session.all::<(RecordId, _)>(originals).await? {
            records[large[&id]].original = original;
        }
    }
    Ok(records)
}

from_row!(Tally { state, category, error, count });

pub(crate) async fn tally(session: &Session<'_>, index: &IdIndex, filter: &RecordFilter) -> Result<Vec<Tally>> {
    let mut groups = BTreeMap::<_, Tally>::new();
    for ids in &candidates(session, index, &RecordQuery::new(filter.clone(), usize::MAX)).await? {
        let causes = select(Entity, [Column::State, Column::Category, Column::Error]).expr(Expr::col(Asterisk).count());
        let causes = causes.group_by(Column::Category).group_by(Column::Error).group_by(Column::State);
        let scan = Scan { session, filter, ids, states: &filter.states, flags: &[] };
        for found in session.all::<Tally>(scan.narrow(causes)).await? {
            let group = groups.entry((found.state, found.category, found.error.clone()));
            group.and_modify(|tally| tally.count += found.count).or_insert(found);
        }
    }
    let mut tallies: Vec<_> = groups.into_values().collect();
    tallies.sort_by_key(|tally| Reverse(tally.count));
    Ok(tallies)
}
