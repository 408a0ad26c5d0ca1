//! Lists of records: across all pipelines or in one, and the results of a search.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;
use connector_core::engine::{Paging, PipelineInfo};
use connector_core::model::{Category, Direction, Record, RecordId};
use connector_core::{Result, State};

use super::bulk::Act;
use super::picking::{PICKING, picked};
use super::visit::{PageResult, ROWS, Visit};
use super::words;
use crate::admin::request::parse;

const SEARCHED: usize = 200;

#[derive(Template)]
#[template(path = "activity.html")]
struct Activity<'a> {
    visit: &'a Visit,
    pipelines: Vec<PipelineInfo>,
    records: Vec<(String, Record)>,
    older: Option<String>,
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
    visit.show(&Activity { visit: &visit, pipelines: connector.pipelines().await?, records, older })
}

#[derive(Template)]
#[template(path = "search.html")]
struct Search<'a> {
    visit: &'a Visit,
    records: Vec<(String, Record)>,
}

pub(super) async fn search(visit: Visit) -> PageResult {
    let mut records = visit.connector.search(visit.fields.get("q"), SEARCHED).await?;
    if let [(_, only)] = &records[..] {
        return Ok(visit.redirect(&format!("/records/{}", only.id)));
    }
    records.reverse();
    visit.show(&Search { visit: &visit, records })
}
