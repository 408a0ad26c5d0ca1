//! Turns a filter into lists and ranges of ids, so that no statement walks through records that cannot match.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use connector_core::Result;
use connector_core::model::{PipelineKey, RecordFilter, RecordId, State};

use crate::db::code::DELIVERED;
use crate::db::{Number, Session, Sql};
use crate::head;
use crate::hours::{Ids, ids_given};
use crate::id_index::{IdIndex, filed};
use crate::keys::{id_key, text_key};

type Range = RangeInclusive<i64>;

/// Some ids among which matching records may be.
#[derive(Clone)]
pub(super) enum Stretch {
    List(Vec<i64>),
    Range(Range),
}

/// The filter's pipelines, or all that there are, in ascending order.
pub(super) async fn pipelines(session: &Session<'_>, filter: &RecordFilter) -> Result<Vec<PipelineKey>> {
    let mut pipelines = filter.pipelines.clone();
    if pipelines.is_empty() {
        pipelines = session.column(session.sql("SELECT pipeline FROM connector_ledgers")).await?;
    }
    pipelines.sort_unstable();
    pipelines.dedup();
    Ok(pipelines)
}

/// Ascending, and apart from each other. They settle the filter's pipelines, ids, external ids, payload and sources.
pub(super) async fn stretches(session: &Session<'_>, index: &IdIndex, filter: &RecordFilter) -> Result<Vec<Stretch>> {
    let pipelines = pipelines(session, filter).await?;
    let whole = |pipeline| RecordId::range(pipeline).start().as_i64()..=RecordId::range(pipeline).end().as_i64();
    let mut ranges = if filter.since.is_some() || filter.until.is_some() {
        merged(ids_given(session, Ids::Records, &pipelines, filter.since, filter.until).await?)
    } else {
        merged(pipelines.iter().copied().map(whole).collect())
    };
    if let Some(moment) = filter.as_of {
        let last = moment.records.min(RecordId::range(PipelineKey(0)).end().number());
        let there = |&pipeline| *whole(pipeline).start()..=RecordId::new(pipeline, last).as_i64();
        ranges = common(&ranges, &Vec::from_iter(pipelines.iter().map(there)));
    }
    let of_payload = filter.payload.map(|payload| {
        let sql = "SELECT first_record, first_record + records + rejects - 1 FROM connector_payloads WHERE id = ?";
        session.sql(sql).bind(payload)
    });
    let of_correlation = filter.correlation_id.as_deref().map(|id| {
        let sql = "SELECT first_record, last_record FROM connector_correlations WHERE correlation_key = ?";
        session.sql(sql).bind(text_key(id))
    });
    for sql in of_payload.into_iter().chain(of_correlation) {
        ranges = common(&ranges, &merged(session.all(sql, |row| Ok(row.take()?..=row.take()?)).await?));
    }

    let mut lists: Vec<Vec<i64>> = Vec::new();
    if !filter.ids.is_empty() {
        lists.push(filter.ids.iter().map(|id| id.as_i64()).collect());
    }
    if !filter.external_ids.is_empty() {
        lists.push(with_external_ids(session, index, &pipelines, &filter.external_ids, &filter.states).await?);
    }
    if !filter.replay_of.is_empty() {
        let sql = session.sql("SELECT id FROM connector_arrivals WHERE replay_of IS NOT NULL AND replay_of");
        lists.push(session.column(sql.one_of(filter.replay_of.iter().copied())).await?);
    }
    let Some(mut ids) = lists.pop() else { return Ok(ranges.into_iter().map(Stretch::Range).collect()) };
    for list in lists.into_iter().map(HashSet::<i64>::from_iter) {
        ids.retain(|id| list.contains(id));
    }
    ids.retain(|id| {
        ranges.get(ranges.partition_point(|range| range.end() < id)).is_some_and(|range| range.contains(id))
    });
    Ok(if ids.is_empty() { Vec::new() } else { vec![Stretch::List(ids)] })
}

/// The records that have one of these external ids and, unless none is given, one of these states. Some may repeat.
pub(crate) async fn with_external_ids(
    session: &Session<'_>,
    index: &IdIndex,
    pipelines: &[PipelineKey],
    external_ids: &[String],
    states: &[State],
) -> Result<Vec<i64>> {
    let keys_in = |&pipeline| external_ids.iter().map(move |id| id_key(pipeline, id));
    let keys: Vec<_> = pipelines.iter().flat_map(keys_in).collect();
    let select = |arrivals| session.sql(format!("SELECT a.id, a.external_id FROM {arrivals} WHERE"));
    let logged = Some(index.logged(session, &keys).await?).filter(|logged| !logged.is_empty());
    let logged = logged.map(|ids| select("connector_arrivals a").push("a.id").one_of(ids));
    let (wanted, mut ids) = (external_ids.iter().collect::<HashSet<_>>(), Vec::new());
    for mut sql in logged.into_iter().chain([select(filed(session.dialect())).push("a.id_key").one_of(keys)]) {
        if !states.is_empty() {
            sql = sql
                .push(format!("AND (SELECT state FROM connector_records r WHERE r.id = a.id) IN ({})", codes(states)));
        }
        let found: Vec<(i64, String)> = session.all(sql, |row| Ok((row.take()?, row.take()?))).await?;
        ids.extend(found.into_iter().filter(|(_, external_id)| wanted.contains(external_id)).map(|(id, _)| id));
    }
    Ok(ids)
}

fn merged(mut ranges: Vec<Range>) -> Vec<Range> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_unstable_by_key(|range| *range.start());
    ranges.dedup_by(|later, earlier| {
        let touches = later.start() - 1 <= *earlier.end();
        if touches {
            *earlier = *earlier.start()..=*earlier.end().max(later.end());
        }
        touches
    });
    ranges
}

fn common(left: &[Range], right: &[Range]) -> Vec<Range> {
    let overlap = |one: &Range, other: &Range| *one.start().max(other.start())..=*one.end().min(other.end());
    let overlaps = left.iter().flat_map(|one| right.iter().map(move |other| overlap(one, other)));
    overlaps.filter(|range| !range.is_empty()).collect()
}

/// As literals, because only then can a planner use a partial index.
fn codes(states: &[State]) -> String {
    states.iter().map(|state| state.number().to_string()).collect::<Vec<_>>().join(", ")
}

/// One walk along one index of `connector_records r`.
pub(super) struct Scan<'a> {
    pub(super) filter: &'a RecordFilter,
    pub(super) stretch: &'a Stretch,
    /// In place of the filter's.
    pub(super) states: &'a [State],
    /// The columns that must be 1.
    pub(super) flags: &'a [&'static str],
}

impl Scan<'_> {
    fn by_state(&self) -> bool {
        let indexed = !self.states.is_empty() && !self.states.contains(&State::Delivered);
        indexed && self.flags.is_empty() && self.is_range()
    }

    fn by_category(&self) -> bool {
        self.filter.category.is_some() && !self.by_state() && self.flags.is_empty() && self.is_range()
    }

    fn is_range(&self) -> bool {
        matches!(self.stretch, Stretch::Range(_))
    }

    /// The record's id, in the form that this scan's index holds.
    pub(super) fn id(&self, sql: &Sql) -> String {
        let secondary = self.by_state() || self.by_category() || !self.flags.is_empty() && self.is_range();
        if secondary { sql.dialect.indexed("r.id") } else { "r.id".to_owned() }
    }

    /// Adds the `WHERE` clause. A `+ 0` keeps the planner away from that column's index.
    pub(super) fn conditions(&self, sql: Sql) -> Sql {
        let id = self.id(&sql);
        let sql = sql.push(format!("WHERE {id}"));
        let sql = match self.stretch {
            Stretch::List(ids) => flag_conditions(sql.one_of(ids.iter().copied()), self.flags),
            Stretch::Range(ids) => {
                let sql = sql.push("BETWEEN ? AND ?").bind(*ids.start()).bind(*ids.end());
                let sql = if self.by_state() { head::skip_to(sql, &id, *ids.start(), self.states) } else { sql };
                self.flags.iter().fold(sql, |sql, flag| sql.push(format!("AND r.{flag} = 1")))
            }
        };
        let sql = match self.states {
            [] => sql,
            states if self.by_state() => {
                sql.push(format!("AND r.state IN ({}) AND r.state <> {DELIVERED}", codes(states)))
            }
            states => sql.push(format!("AND r.state + 0 IN ({})", codes(states))),
        };
        let category = self.filter.category.filter(|_| self.by_category());
        column_conditions(sql.push_some("AND r.category = ?", category), self.filter)
    }
}

/// That these columns are 1, in a form that no index serves.
pub(super) fn flag_conditions(sql: Sql, flags: &[&str]) -> Sql {
    flags.iter().fold(sql, |sql, flag| sql.push(format!("AND r.{flag} + 0 = 1")))
}

/// The filter's conditions, in a form that no index serves.
pub(super) fn column_conditions(sql: Sql, filter: &RecordFilter) -> Sql {
    sql.push_some("AND r.correlation_id = ?", filter.correlation_id.as_ref())
        .push_some("AND r.category + 0 = ?", filter.category)
        .push_some("AND r.error = ?", filter.error.as_ref())
        .push_some("AND r.mapping_version = ?", filter.mapping_version)
        .push_some("AND r.received_at >= ?", filter.since)
        .push_some("AND r.received_at < ?", filter.until)
        .push_some("AND r.changed <= ?", filter.as_of.map(|moment| moment.changes))
}
