//! Lists of records: across all pipelines or in one, and the results of a search.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use connector_core::engine::{Paging, PipelineInfo, Repeat, Rows};
use connector_core::model::{Category, Direction, Payload, PayloadId, Record, RecordFilter, RecordId};
use connector_core::{Result, State};

use super::bulk::Act;
use super::picking::{PICKING, picked};
use super::visit::{PageResult, ROWS, Visit};
use super::words;
use crate::admin::request::parse;

const SEARCHED: usize = 200;
/// Of those that a search finds, how many of the newest are looked at for duplicates.
const TRACED: usize = 10;
/// What narrows a list, and has no field in its form.
const NARROWING: [(&str, &str); 4] =
    [("cause", "One cause"), ("payload", "Payload"), ("id", "Record"), ("mapping_version", "Mapping version")];

#[derive(Template)]
#[template(path = "activity.html")]
struct Activity<'a> {
    visit: &'a Visit,
    pipelines: Vec<PipelineInfo>,
    records: Vec<Listed>,
    older: Option<String>,
    /// If the list is of one payload.
    payload: Option<Contents>,
}

/// A line of a list.
struct Listed {
    slug: String,
    record: Record,
    /// For one that has an error, the file that it came in.
    file_name: Option<String>,
}

struct Contents {
    payload: Payload,
    rows: Rows,
    /// The earlier records that it repeats.
    repeated: Vec<Listed>,
}

async fn listed(visit: &Visit, records: Vec<(String, Record)>) -> Result<Vec<Listed>> {
    let mut names = BTreeMap::new();
    for id in BTreeSet::from_iter(records.iter().filter(|(_, it)| it.category.is_some()).map(|(_, it)| it.payload)) {
        names.extend(visit.connector.payload(id).await?.1.origin.file_name.map(|name| (id, name)));
    }
    let line = |(slug, record): (_, Record)| Listed { file_name: names.get(&record.payload).cloned(), slug, record };
    Ok(records.into_iter().map(line).collect())
}

async fn contents(visit: &Visit, id: PayloadId) -> Result<Contents> {
    let ((slug, payload), rows) = (visit.connector.payload(id).await?, visit.connector.rows(id).await?);
    let mut repeated = Vec::new();
    if !rows.repeated.is_empty() {
        let filter = rows.repeated.iter().copied().fold(RecordFilter::all(), RecordFilter::id);
        repeated = visit.connector.records(&slug, &filter, Paging::oldest(ROWS)).await?;
    }
    let repeated = listed(visit, repeated.into_iter().map(|record| (slug.clone(), record)).collect()).await?;
    Ok(Contents { payload, rows, repeated })
}

impl Activity<'_> {
    /// The label and path of each thing that can be done to all that the list picks, on every page of it.
    fn acts(&self) -> Vec<(String, String)> {
        let fields = &self.visit.fields;
        let state = fields.get("state").parse().ok().or(fields.given("category").map(|_| State::Dead));
        let offered = self.visit.operates() && !self.records.is_empty();
        let Some((slug, state)) = fields.given("pipeline").zip(state).filter(|_| offered) else { return Vec::new() };
        let are_withdrawals = state == State::Held && fields.given("category").is_some();
        // What a follower holds waits for its parent, unless it is an export.
        let spec = self.pipelines.iter().map(|it| &it.spec).find(|spec| spec.slug == slug);
        let releases = spec.is_none_or(|spec| spec.follows().is_none() || spec.direction == Direction::Export);
        let acts = [Act::Release, Act::Replay, Act::Discard].into_iter();
        let acts = acts.filter(|act| act.suits(state, are_withdrawals) && (releases || *act != Act::Release));
        let query = fields.only(PICKING).query();
        acts.map(|act| (words::sentence(act.verb()), format!("/pipelines/{slug}/{}{query}", act.verb()))).collect()
    }
}

pub(super) async fn show(visit: Visit) -> PageResult {
    let connector = &visit.connector;
    let statuses = match visit.fields.given("pipeline") {
        Some(slug) => vec![connector.status(slug).await?],
        None => connector.statuses().await?,
    };
    // Ids are in order only within a pipeline, so the page's key is the last one shown of each.
    let pairs = visit.fields.get("after").split(',').filter_map(|pair| pair.split_once('~'));
    let mut last_shown: BTreeMap<&str, RecordId> =
        pairs.map(|(slug, id)| Ok((slug, parse("after", id)?))).collect::<Result<_>>()?;
    let mut lists = Vec::new();
    for status in &statuses {
        let filter = picked(&visit, &status.slug).await?;
        if filter.states.is_empty() || filter.states.iter().any(|state| status.count(*state) > 0) {
            let paging = Paging::newest(ROWS + 1).after(last_shown.get(status.slug.as_str()).copied());
            lists.push((&status.slug, connector.records(&status.slug, &filter, paging).await?.into_iter().peekable()));
        }
    }
    let mut records = Vec::new();
    while records.len() < ROWS {
        let heads = lists.iter_mut().filter_map(|(slug, list)| Some((list.peek()?.received_at, *slug, list)));
        let Some((_, slug, list)) = heads.min_by_key(|(received_at, ..)| Reverse(*received_at)) else { break };
        let Some(record) = list.next() else { break };
        last_shown.insert(slug, record.id);
        records.push((slug.clone(), record));
    }
    let key = last_shown.iter().map(|(slug, id)| format!("{slug}~{id}")).collect::<Vec<_>>().join(",");
    let has_more = lists.iter_mut().any(|(_, list)| list.peek().is_some());
    let older = has_more.then(|| visit.fields.with("after", key).query());
    let payload = match visit.field("payload")? {
        Some(id) => Some(contents(&visit, id).await?),
        None => None,
    };
    let records = listed(&visit, records).await?;
    visit.show(&Activity { visit: &visit, pipelines: connector.pipelines().await?, records, older, payload })
}

#[derive(Template)]
#[template(path = "search.html")]
struct Search<'a> {
    visit: &'a Visit,
    records: Vec<Listed>,
    /// The records that came again unchanged, and when.
    repeats: Vec<(RecordId, String, Repeat)>,
}

pub(super) async fn search(visit: Visit) -> PageResult {
    let wanted = visit.fields.get("q").trim();
    if let Ok(id) = wanted.parse::<PayloadId>()
        && let Ok((slug, _)) = visit.connector.payload(id).await
    {
        return Ok(visit.redirect(&format!("/activity?pipeline={slug}&payload={id}")));
    }
    let mut records = visit.connector.search(visit.fields.get("q"), SEARCHED).await?;
    if let [(_, only)] = &records[..] {
        return Ok(visit.redirect(&format!("/records/{}", only.id)));
    }
    records.reverse();
    let mut repeats = Vec::new();
    for (slug, record) in records.iter().filter(|(_, it)| it.correlation_id.as_deref() != Some(wanted)).take(TRACED) {
        let again = visit.connector.trace(record.id).await?.repeats.into_iter().rev();
        repeats.extend(again.map(|repeat| (record.id, slug.clone(), repeat)));
    }
    visit.show(&Search { visit: &visit, records: listed(&visit, records).await?, repeats })
}
