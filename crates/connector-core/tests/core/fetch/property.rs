//! A source that changes while it is read, and fails between pages.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::response::Response;
use connector_core::Clock;
use connector_core::engine::RunOutcome;
use connector_core::model::Timestamp;
use connector_core::testing::TestClock;
use serde::Serialize;
use serde_json::{Value, json};

use super::cases::by_token;
use super::listing::{by_offset, by_page, instant};
use super::rig::*;

const PAGE: usize = 4;
/// Within the cursor's overlap of 60 s.
const LATEST_COMMIT: u64 = 50;

#[derive(Clone, Copy, Serialize)]
struct Row {
    id: usize,
    edits: u32,
    at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sorted {
    OldestFirst,
    NewestFirst,
    ById,
}

struct Restless {
    random: fastrand::Rng,
    clock: TestClock,
    sorted: Sorted,
    rows: BTreeMap<usize, Row>,
    /// Stamped, and visible from this moment.
    uncommitted: Vec<(Timestamp, Row)>,
    next_id: usize,
    is_calm: bool,
}

impl Restless {
    /// Inserts or edits a row. The clock often stands still, so times tie.
    fn write(&mut self) {
        self.clock.advance(Duration::from_millis([0, 0, 1, 700, 9000][self.random.usize(..5)]));
        let (at, chosen) = (self.clock.now(), self.random.usize(..=self.next_id * 2));
        let is_free = !self.uncommitted.iter().any(|(_, row)| row.id == chosen);
        let row = match self.rows.get(&chosen).filter(|_| is_free) {
            Some(row) => Row { edits: row.edits + 1, at, ..*row },
            None => {
                self.next_id += 1;
                Row { id: self.next_id, edits: 0, at }
            }
        };
        let delay = if self.random.u8(..4) == 0 { self.random.u64(..=LATEST_COMMIT) } else { 0 };
        self.uncommitted.push((at + Duration::from_secs(delay), row));
        self.commit();
    }

    fn commit(&mut self) {
        let now = self.clock.now();
        self.rows.extend(self.uncommitted.extract_if(.., |(due, _)| *due <= now).map(|(_, row)| (row.id, row)));
    }

    fn answer(&mut self, asked: &Asked) -> Response {
        self.commit();
        let since = param(asked, "since").map(|since| instant(&since.into()));
        let mut rows: Vec<Row> = self.rows.values().filter(|row| Some(row.at) >= since).copied().collect();
        rows.retain(|row| Some(row.id) > number(asked, "token"));
        if self.sorted != Sorted::ById {
            rows.sort_by_key(|row| row.at);
        }
        if self.sorted == Sorted::NewestFirst {
            rows.reverse();
        }
        let skip = number(asked, "page").map(|page| (page - 1) * PAGE).or(number(asked, "offset")).unwrap_or(0);
        let rows: Vec<Row> = rows.into_iter().skip(skip).take(PAGE).collect();
        let page = json!({ "next": rows.last().map(|row| row.id), "rows": rows }).to_string();
        if self.is_calm {
            return ok(page);
        }
        if self.random.u8(..3) == 0 {
            (0..self.random.u8(1..3)).for_each(|_| self.write());
        }
        match self.random.u8(..30) {
            0 => reply(500, ""),
            1 => reply(503, ""),
            2 => ok(&page[..page.len() / 2]),
            3 => with_header(reply(429, ""), "retry-after", "2"),
            _ => ok(page),
        }
    }
}

/// What the registry got, in order, and what the source ended with.
async fn play(seed: u64, sorted: Sorted, paging: &Value, cursor: Value) -> (Vec<Value>, BTreeMap<usize, Row>) {
    let rig = Rig::new().await;
    let (random, clock) = (fastrand::Rng::with_seed(seed), rig.clock.clone());
    let (rows, uncommitted) = Default::default();
    let table = Arc::new(Mutex::new(Restless { random, clock, sorted, rows, uncommitted, next_id: 0, is_calm: false }));
    let served = table.clone();
    let source = rig.source(move |asked, _| served.lock().unwrap().answer(asked)).await;
    let max_pages = if seed.is_multiple_of(2) { 40 } else { 5 };
    rig.read(
        &source,
        json!({ "records_path": "rows", "cursor": by_time(cursor), "paging": paging, "max_pages": max_pages }),
    )
    .await;

    let (mut delivered, mut runs, mut has_failed) = (Vec::new(), 0, false);
    while runs < 12 || !has_failed {
        (0..6).for_each(|_| table.lock().unwrap().write());
        has_failed |= rig.fetch().await.outcome == RunOutcome::Failed;
        delivered.extend(rig.delivered().await);
        runs += 1;
    }
    table.lock().unwrap().is_calm = true;
    rig.pass(LATEST_COMMIT);
    // The first may finish a window that was opened before the last change.
    for _ in 0..2 {
        while rig.fetch().await.outcome == RunOutcome::Partial {}
    }
    delivered.extend(rig.delivered().await);
    (delivered, table.lock().unwrap().rows.clone())
}

fn last_of_each(delivered: &[Value]) -> Value {
    json!(delivered.iter().map(|row| (row["id"].to_string(), row)).collect::<BTreeMap<_, _>>())
}

async fn nothing_is_lost_or_repeated(sorted: Sorted, paging: Value, ascending: bool) {
    for seed in 0..4 {
        let (delivered, rows) = play(seed, sorted, &paging, json!({ "ascending": ascending })).await;
        let versions: HashSet<_> = delivered.iter().map(|row| (&row["id"], &row["edits"])).collect();
        assert_eq!(versions.len(), delivered.len(), "seed {seed}: a version went twice");
        assert_eq!(last_of_each(&delivered), json!(rows), "seed {seed}");
    }
}

#[tokio::test]
async fn with_no_overlap_the_same_source_loses_its_late_commits() {
    let (delivered, rows) = play(0, Sorted::ById, &by_token(), json!({ "overlap": "0s" })).await;
    assert_ne!(last_of_each(&delivered), json!(rows));
}

#[tokio::test]
async fn every_final_version_is_delivered_once_when_an_ascending_source_is_paged_by_offset() {
    nothing_is_lost_or_repeated(Sorted::OldestFirst, by_offset(PAGE as u32), true).await;
}

#[tokio::test]
async fn every_final_version_is_delivered_once_when_an_ascending_source_numbers_its_pages() {
    nothing_is_lost_or_repeated(Sorted::OldestFirst, by_page(PAGE as u32), true).await;
}

#[tokio::test]
async fn every_final_version_is_delivered_once_when_the_order_is_not_declared() {
    nothing_is_lost_or_repeated(Sorted::OldestFirst, by_offset(PAGE as u32), false).await;
    nothing_is_lost_or_repeated(Sorted::OldestFirst, by_page(PAGE as u32), false).await;
}

#[tokio::test]
async fn every_final_version_is_delivered_once_when_the_newest_come_first() {
    nothing_is_lost_or_repeated(Sorted::NewestFirst, by_offset(PAGE as u32), false).await;
}

#[tokio::test]
async fn every_final_version_is_delivered_once_when_the_source_pages_by_token() {
    nothing_is_lost_or_repeated(Sorted::ById, by_token(), false).await;
}
