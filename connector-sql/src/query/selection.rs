//! Turns a filter into lists and ranges of ids, so that no statement walks through records that cannot match.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use sea_orm::Condition;

use connector_core::model::{PipelineKey, RecordFilter, RecordId, State};
use connector_core::store::RecordQuery;

use super::builder::*;
use super::hours::{RECORD_IDS, ids_given};
use crate::db::Dialect;
use crate::entity::records::{Column, Entity};
use crate::entity::{arrivals, correlations, ledgers, payloads};
use crate::hot::id_index::IdIndex;
use crate::hot::ledger;
use crate::hot::queue::is_queued;
use crate::hot::versions::{self, Wanted};
use crate::keys::text_key;

type Range = RangeInclusive<i64>;

/// Some ids among which matching records may be.
pub(super) enum IdSet {
    List(Vec<i64>),
    Range(Range),
}

impl IdSet {
    pub(super) fn contains(&self, session: &Session<'_>, id: Expr) -> Expr {
        match self {
            Self::List(ids) => one_of(session, id, ids),
            Self::Range(ids) => within(id, ids),
        }
    }

    /// For a range, which lies within one pipeline, the test that the index of due times serves.
    pub(super) fn in_pipeline(&self, id: Column) -> Condition {
        let pipeline =
            if let Self::Range(ids) = self { Some(RecordId::from_i64(*ids.start()).pipeline()) } else { None };
        optional(pipeline_of(id), Equal, pipeline)
    }
}

/// Ascending, and apart from each other. They meet the query's pipelines, ids, external ids, payload, sources and start.
pub(super) async fn candidates(session: &Session<'_>, index: &IdIndex, query: &RecordQuery) -> Result<Vec<IdSet>> {
    let filter = &query.filter;
    let mut ranges = ledger::record_ids(session, &filter.pipelines).await?;
    let pipelines = Vec::from_iter(ranges.iter().map(|ids| RecordId::from_i64(*ids.start()).pipeline()));
    if filter.since.is_some() || filter.until.is_some() {
        ranges = common(&ranges, &ids_given(session, RECORD_IDS, &pipelines, filter.since, filter.until).await?);
    }
    if let Some(moment) = filter.as_of {
        let last = Ord::min(moment.records, RecordId::range(PipelineKey(0)).end().number());
        let there = |&pipeline| RecordId::new(pipeline, 0).as_i64()..=RecordId::new(pipeline, last).as_i64();
        ranges = common(&ranges, &Vec::from_iter(pipelines.iter().map(there)));
    }
    ranges = common(&ranges, &[after(0..=i64::MAX, query.after.map(RecordId::as_i64), query.order)]);
    if let Some(payload) = filter.payload {
        let range = select(payloads::Entity, [payloads::Column::FirstRecord]).expr(last_record_of_payload());
        ranges = common(&ranges, &session.all(range.filter(payloads::Column::Id.eq(payload.stored()))).await?);
    }
    if let Some(id) = &filter.correlation_id {
        use correlations::Column::{CorrelationKey, FirstRecord, LastRecord};
        let found = select(correlations::Entity, [FirstRecord, LastRecord]).filter(CorrelationKey.eq(text_key(id)));
        ranges = common(&ranges, &merged(session.all(found).await?));
    }

    let mut lists: Vec<Vec<i64>> = Vec::new();
    if !filter.ids.is_empty() {
        lists.push(filter.ids.iter().map(|id| id.as_i64()).collect());
    }
    if !filter.external_ids.is_empty() {
        let found = versions::find(session, index, &pipelines, &filter.external_ids, &wanted(query, &ranges)).await?;
        lists.push(found.into_iter().map(RecordId::as_i64).collect());
    }
    if !filter.replay_of.is_empty() {
        use arrivals::Column::{Id, ReplayOf};
        let replays = select(arrivals::Entity, [Id]).filter(ReplayOf.is_not_null());
        lists.push(session.all(replays.filter(one_of(session, ReplayOf, &filter.replay_of))).await?);
    }
    let Some(mut ids) = lists.pop() else { return Ok(ranges.into_iter().map(IdSet::Range).collect()) };
    for list in lists.into_iter().map(HashSet::<i64>::from_iter) {
        ids.retain(|id| list.contains(id));
    }
    ids.retain(|id| {
        ranges.get(ranges.partition_point(|range| range.end() < id)).is_some_and(|range| range.contains(id))
    });
    Ok(if ids.is_empty() { Vec::new() } else { vec![IdSet::List(ids)] })
}

/// Only the first of each external id need be found, if no other condition could turn those away.
fn wanted<'q>(query: &'q RecordQuery, ranges: &[Range]) -> Wanted<'q> {
    let mut others = query.filter.clone();
    (others.pipelines, others.external_ids, others.states) = Default::default();
    let is_narrowed = query.in_doubt || query.unproven || query.due_by.is_some() || query.said_since.is_some();
    let is_plain = others == RecordFilter::all() && !is_narrowed;
    let all =
        Wanted { states: &query.filter.states, maybe_stored: query.maybe_stored, order: query.order, ..Wanted::ALL };
    match ranges {
        [ids] if is_plain => Wanted { ids: ids.clone(), most: query.per_id.unwrap_or(query.limit), ..all },
        _ => all,
    }
}

pub(super) fn last_record_of_payload() -> Expr {
    use payloads::Column::{FirstRecord, Records, Rejects};
    FirstRecord.into_expr().add(Records.into_expr()).add(Rejects.into_expr()).sub(literal(1_i64))
}

fn merged(mut ranges: Vec<Range>) -> Vec<Range> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| *range.start());
    ranges.dedup_by(|later, earlier| {
        let touches = later.start() - 1 <= *earlier.end();
        if touches {
            *earlier = *earlier.start()..=*Ord::max(earlier.end(), later.end());
        }
        touches
    });
    ranges
}

fn common(left: &[Range], right: &[Range]) -> Vec<Range> {
    let overlap =
        |one: &Range, other: &Range| *Ord::max(one.start(), other.start())..=*Ord::min(one.end(), other.end());
    let overlaps = left.iter().flat_map(|one| right.iter().map(move |other| overlap(one, other)));
    overlaps.filter(|range| !range.is_empty()).collect()
}

/// One walk along one index of the records.
pub(super) struct Scan<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) filter: &'a RecordFilter,
    pub(super) ids: &'a IdSet,
    /// In place of the filter's.
    pub(super) states: &'a [State],
    /// The columns that must be 1.
    pub(super) flags: &'a [Column],
}

impl Scan<'_> {
    fn by_state(&self) -> bool {
        !self.states.is_empty() && !self.states.contains(&State::Delivered) && self.flags.is_empty()
    }

    /// The condition that picks a secondary index, if one serves. A list of ids goes by the primary key.
    fn secondary_index(&self) -> Option<Expr> {
        let IdSet::Range(ids) = self.ids else { return None };
        if !self.by_state() {
            let flags = self.flags.iter().map(|flag| flag.into_expr().eq(literal(true))).reduce(ExprTrait::and);
            return flags.or(self.filter.category.map(|category| Column::Category.eq(category.stored())));
        }
        let state = Column::State.into_expr();
        let states = state.clone().is_in(self.states.iter().copied().map(literal));
        let states = states.and(state.ne(literal(State::Delivered)));
        if self.session.dialect() == Dialect::Sqlite || !self.states.iter().copied().all(is_queued) {
            return Some(states);
        }
        Some(states.and(indexed(self.session, Column::Id).gte(queue_head(RecordId::from_i64(*ids.start()).pipeline()))))
    }

    /// The record's id, in the form that this scan's index holds.
    pub(super) fn id(&self) -> Expr {
        self.secondary_index().map_or(Column::Id.into_expr(), |_| indexed(self.session, Column::Id))
    }

    /// Adds the `WHERE` clause. What the index does not test is tested in a form that no other serves.
    pub(super) fn narrow(&self, records: Select<Entity>) -> Select<Entity> {
        let index = self.secondary_index();
        let states = if index.is_some() && self.by_state() { &[] } else { self.states };
        let states = (!states.is_empty()).then(|| unindexed(Column::State).is_in(states.iter().copied().map(literal)));
        let flags = if index.is_some() { &[] } else { self.flags };
        let records = records.filter(self.ids.contains(self.session, self.id()));
        unindexed_conditions(index.into_iter().chain(states).fold(records, QueryFilter::filter), self.filter, flags)
    }
}

/// The id at which a pipeline's [queue](crate::hot::queue) starts.
fn queue_head(pipeline: PipelineKey) -> Expr {
    use ledgers::Column::{Head, Pipeline};
    let id = Pipeline.into_expr().left_shift(literal(40_i64)).add(Head.into_expr());
    let head = select(ledgers::Entity, []).expr(Func::coalesce([Func::max(id).into(), literal(0_i64)]));
    subquery(head.filter(Pipeline.eq(pipeline.stored())))
}

/// Adds the filter's conditions, and that these flags are 1, in a form that no index serves.
pub(super) fn unindexed_conditions(records: Select<Entity>, filter: &RecordFilter, flags: &[Column]) -> Select<Entity> {
    let records = flags.iter().fold(records, |records, flag| records.filter(unindexed(*flag).eq(literal(true))));
    records
        .filter(optional(Column::CorrelationId, Equal, filter.correlation_id.as_ref()))
        .filter(optional(unindexed(Column::Category), Equal, filter.category))
        .filter(optional(Column::Error, Equal, filter.error.as_ref()))
        .filter(optional(Column::MappingVersion, Equal, filter.mapping_version))
        .filter(optional(Column::ReceivedAt, GreaterThanOrEqual, filter.since))
        .filter(optional(Column::ReceivedAt, SmallerThan, filter.until))
        .filter(optional(Column::Changed, SmallerThanOrEqual, filter.as_of.map(|moment| moment.changes)))
}
