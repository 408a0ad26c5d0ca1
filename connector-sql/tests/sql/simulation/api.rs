//! A web API whose rows are inserted, edited and deleted between its pages, and which fails now and then.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use connector_core::Clock;
use connector_core::model::Timestamp;
use connector_core::testing::TestClock;
use fastrand::Rng;
use serde_json::{Value, json};

const PAGE: usize = 4;
/// In seconds, within the cursor's overlap.
pub(super) const LATEST_COMMIT: u64 = 50;
/// So many answers are sound after one that is not. A 404 that keeps coming is the end, to any reader.
const CALM_ANSWERS: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Paging {
    /// It gives one page, and is asked again from its last value.
    None,
    Offset,
    /// Numbered from this, which the pipeline is not told.
    Page(usize),
    OffsetLink,
    PageLink,
    HeaderLink,
    /// The last id. It is kept on the last page, beside a flag.
    Token,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Order {
    OldestFirst,
    NewestFirst,
    ById,
}

/// What it answers past its last page.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Beyond {
    Nothing,
    NotFound,
    LastPage,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Design {
    paging: Paging,
    order: Order,
    beyond: Beyond,
    has_cursor: bool,
    is_ascending: bool,
    /// It writes times with a space and no zone, and compares them as text.
    is_naive: bool,
    has_total: bool,
}

impl Design {
    pub(super) fn any(seed: u64, random: &mut Rng) -> Self {
        use Paging::*;
        let paging = [None, Offset, Page(0), Page(1), OffsetLink, PageLink, HeaderLink, Token][seed as usize % 8];
        let order = match paging {
            None => Order::OldestFirst,
            Token => Order::ById,
            _ => [Order::OldestFirst, Order::NewestFirst, Order::ById][random.usize(..3)],
        };
        let has_cursor = paging == None || random.u8(..4) > 0;
        let is_ascending = paging == None || has_cursor && order == Order::OldestFirst && random.bool();
        let beyond = [Beyond::Nothing, Beyond::NotFound, Beyond::LastPage][random.usize(..3)];
        Self { paging, order, beyond, has_cursor, is_ascending, is_naive: random.bool(), has_total: random.bool() }
    }

    pub(super) fn settings(self, overlap: &str) -> Value {
        let paging = match self.paging {
            Paging::None => Value::Null,
            Paging::Offset => json!({ "kind": "offset", "param": "offset" }),
            Paging::Page(_) => json!({ "kind": "page", "param": "page" }),
            Paging::OffsetLink | Paging::PageLink => json!({ "kind": "next_url", "path": "next" }),
            Paging::HeaderLink => json!({ "kind": "link_header" }),
            Paging::Token => json!({ "kind": "token", "path": "next", "param": "after", "more_path": "more" }),
        };
        let cursor = json!({ "kind": "time", "path": "at", "param": "since", "overlap": overlap, "ascending": self.is_ascending });
        json!({ "kind": "rest", "records_path": "$.rows[*]", "paging": paging, "cursor": self.has_cursor.then_some(cursor) })
    }

    /// Whether it may be unable to show its end, so that a run fails however calm it is.
    pub(super) fn may_never_end(self) -> bool {
        self.paging == Paging::None || matches!(self.paging, Paging::Page(_)) && self.beyond == Beyond::LastPage
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Row {
    pub(super) id: usize,
    pub(super) edits: u64,
    at: Timestamp,
}

pub(super) struct Api {
    design: Design,
    random: Rng,
    clock: TestClock,
    pub(super) rows: BTreeMap<usize, Row>,
    /// Stamped, and visible from this moment.
    uncommitted: Vec<(Timestamp, Row)>,
    last_id: usize,
    last_page: usize,
    calm_for: u32,
    pub(super) is_calm: bool,
    pub(super) story: Vec<String>,
}

impl Api {
    /// Its first rows lie far apart, so that no overlap makes up for one that is skipped.
    pub(super) fn new(design: Design, random: Rng, clock: TestClock) -> Self {
        let (rows, uncommitted, story) = Default::default();
        let mut api = Self {
            design,
            random,
            clock,
            rows,
            uncommitted,
            last_id: 0,
            last_page: 0,
            calm_for: 0,
            is_calm: false,
            story,
        };
        for _ in 0..api.random.usize(10..30) {
            api.write();
            api.clock.advance(Duration::from_secs(api.random.u64(..2) * 100));
        }
        api
    }

    pub(super) fn change(&mut self) {
        if self.random.u8(..3) == 0 { self.delete() } else { self.write() }
    }

    fn delete(&mut self) {
        let id = self.random.usize(..=self.last_id);
        self.rows.remove(&id);
        self.story.push(format!("delete {id}"));
    }

    /// Inserts or edits a row. The clock often stands still, so times tie.
    fn write(&mut self) {
        self.clock.advance(Duration::from_millis([0, 0, 1, 700, 9000][self.random.usize(..5)]));
        let (at, chosen) = (self.clock.now(), self.random.usize(..=self.last_id * 2));
        let is_free = !self.uncommitted.iter().any(|(_, row)| row.id == chosen);
        let row = match self.rows.get(&chosen).filter(|_| is_free) {
            Some(row) => Row { edits: row.edits + 1, at, ..*row },
            None => {
                self.last_id += 1;
                Row { id: self.last_id, edits: 0, at }
            }
        };
        let delay = if self.random.u8(..4) == 0 { self.random.u64(..=LATEST_COMMIT) } else { 0 };
        self.story.push(format!("write {row:?} after {delay}s"));
        self.uncommitted.push((at + Duration::from_secs(delay), row));
        if delay == 0 {
            self.commit();
        }
    }

    pub(super) fn commit(&mut self) {
        let now = self.clock.now();
        self.rows.extend(self.uncommitted.extract_if(.., |(due, _)| *due <= now).map(|(_, row)| (row.id, row)));
    }

    pub(super) fn answer(&mut self, query: &HashMap<String, String>) -> Response {
        let page = query.get("page").map_or(0, |page| page.parse().unwrap());
        let is_numbered = matches!(self.design.paging, Paging::Page(_) | Paging::PageLink | Paging::HeaderLink);
        // Numbered pages cannot overlap. So no reader can see through an insertion that undoes a deletion just while
        // it looks back at the page before.
        let looks_back = is_numbered && page < std::mem::replace(&mut self.last_page, page);
        for _ in 0..self.random.usize(..8).saturating_sub(if self.is_calm { 8 } else { 5 }) {
            if looks_back { self.delete() } else { self.change() }
        }
        if !looks_back {
            self.commit();
        }
        let mut response = self.trouble().unwrap_or_else(|| self.page(query));
        self.story.push(format!("{:?} -> {}", BTreeMap::from_iter(query), response.status()));
        let date = httpdate::fmt_http_date(SystemTime::UNIX_EPOCH + self.clock.now().since(Timestamp::default()));
        response.headers_mut().insert("date", date.parse().unwrap());
        response
    }

    fn trouble(&mut self) -> Option<Response> {
        self.calm_for = self.calm_for.saturating_sub(1);
        let response = match self.random.u8(..80) {
            _ if self.is_calm || self.calm_for > 0 => return None,
            0 => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            1 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
            2 => StatusCode::NOT_FOUND.into_response(),
            3 => (StatusCode::ACCEPTED, "{}").into_response(),
            4 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")]).into_response(),
            5 => r#"{"rows":[{"id":"#.into_response(),
            6 => r#"{"error":"quota"}"#.into_response(),
            7 => r#"{"rows":[],"errors":[{"message":"timed out"}]}"#.into_response(),
            _ => return None,
        };
        self.calm_for = CALM_ANSWERS + 1;
        Some(response)
    }

    fn written(&self, time: Timestamp) -> String {
        if self.design.is_naive { time.to_string().replace('T', " ").replace('Z', "") } else { time.to_string() }
    }

    fn page(&mut self, query: &HashMap<String, String>) -> Response {
        let Design { paging, order, beyond, is_naive, has_total, .. } = self.design;
        let number = |name: &str| query.get(name).map(|text| text.parse::<usize>().unwrap());
        let is_since = |row: &&Row| match query.get("since") {
            Some(since) if is_naive => self.written(row.at) >= *since,
            since => Some(row.at) >= since.map(|since| since.parse().unwrap()),
        };
        let mut rows = Vec::from_iter(self.rows.values().filter(is_since));
        if order != Order::ById {
            rows.sort_by_key(|row| row.at);
        }
        if order == Order::NewestFirst {
            rows.reverse();
        }
        let first = if let Paging::Page(first) = paging { first } else { 1 };
        let after = number("after").map(|after| rows.partition_point(|row| row.id <= after));
        let mut start =
            number("page").map(|page| page.saturating_sub(first) * PAGE).or(number("offset")).or(after).unwrap_or(0);
        match (beyond, paging) {
            _ if start == 0 || start < rows.len() => {}
            (Beyond::NotFound, Paging::Page(_) | Paging::Offset) => return StatusCode::NOT_FOUND.into_response(),
            (Beyond::LastPage, Paging::Page(_)) => start = rows.len().saturating_sub(1) / PAGE * PAGE,
            _ => {}
        }
        let shown = Vec::from_iter(rows.iter().skip(start).take(PAGE));
        let has_more = start + PAGE < rows.len();
        let since = query.get("since").map(|since| format!("since={since}&").replace(' ', "%20")).unwrap_or_default();
        let link = |place: String| has_more.then(|| format!("/people?{since}{place}"));
        let next_page = link(format!("page={}", start / PAGE + 2));
        let as_json = |row: &&&Row| json!({ "id": row.id, "edits": row.edits, "at": self.written(row.at) });
        let mut body =
            json!({ "rows": Value::from_iter(shown.iter().map(as_json)), "total": has_total.then_some(rows.len()) });
        match paging {
            Paging::OffsetLink => body["next"] = json!(link(format!("limit={PAGE}&offset={}", start + PAGE))),
            Paging::PageLink => body["next"] = json!(next_page),
            Paging::Token => body["next"] = json!(shown.last().map(|row| row.id)),
            _ => {}
        }
        if matches!(paging, Paging::Token | Paging::None) {
            body["more"] = has_more.into();
        }
        self.story.push(format!("    {:?}", Vec::from_iter(shown.iter().map(|row| row.id))));
        let header =
            next_page.filter(|_| paging == Paging::HeaderLink).map(|link| [("link", format!("<{link}>; rel=next"))]);
        (header, body.to_string()).into_response()
    }
}
