//! `withdraw_missing`, and a transport of one's own that takes ids back.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use connector_core::engine::RunOutcome;
use connector_core::plugin::NoSettings;
use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{ErrorKind, Failure, Transport, async_trait};
use serde_json::{Value, json};

use super::listing::{Listing, by_page};
use super::rig::*;

struct Table {
    rig: Rig,
    rows: Arc<Mutex<Vec<Value>>>,
    _source: Peer,
}

pub(super) fn telling(settings: Value) -> Value {
    with(settings, json!({ "withdrawal": { "mapping": { "kind": "template", "template": { "gone": "$.id" } } } }))
}

impl Table {
    /// These ids have been read and delivered.
    async fn of(ids: Range<usize>, transport: Value) -> Self {
        Self::set(ids, transport, json!({})).await
    }

    async fn set(ids: Range<usize>, transport: Value, settings: Value) -> Self {
        let (rig, rows) = (Rig::new().await, Arc::<Mutex<Vec<Value>>>::default());
        let served = rows.clone();
        let source = rig.source(move |asked, _| {
            let rows = served.lock().unwrap();
            let is_broken = rows.contains(&Value::Null) && number(asked, "page") > Some(1);
            if is_broken { reply(500, "") } else { ok(Listing::cut(&rows, asked)) }
        });
        let source = source.await;
        let transport = with(json!({ "paging": by_page(20) }), transport);
        rig.save(telling(with(rest(&source, transport), with(settings, json!({ "withdraw_missing": true }))))).await;
        let table = Self { rig, rows, _source: source };
        table.hold(ids);
        while table.rig.fetch().await.outcome == RunOutcome::Partial {}
        table.rig.delivered().await;
        table
    }

    fn hold(&self, ids: Range<usize>) {
        *self.rows.lock().unwrap() = ids.map(|id| json!({ "id": id, "at": "2027-01-14T00:00:00Z" })).collect();
    }

    /// The ids that a run withdraws.
    async fn gone(&self) -> Vec<u64> {
        self.rig.fetch().await;
        self.rig.delivered().await.iter().filter_map(|record| record["gone"].as_u64()).collect()
    }
}

#[tokio::test]
async fn what_a_complete_read_lacks_is_withdrawn_once_and_may_return() {
    let table = Table::of(0..50, json!({})).await;
    table.hold(1..49);
    assert_eq!([table.gone().await, table.gone().await], [vec![0, 49], vec![]]);
    assert_eq!(Vec::from_iter(table.rig.runs().await.iter().map(|run| run.withdrawn_count)), [0, 2, 0]);
    table.hold(0..49);
    table.rig.complete().await;
    assert_eq!(table.rig.delivered_ids().await, "0");
}

#[tokio::test]
async fn over_a_fifth_and_over_ten_need_confirming() {
    for (all, lost, is_withdrawn) in [(10, 10, true), (12, 11, false), (55, 11, true), (54, 11, false)] {
        let table = Table::of(0..all, json!({})).await;
        table.hold(lost..all);
        let withdrawn = table.gone().await.len();
        let status = table.rig.status().await;
        let expected = if is_withdrawn { (lost, 0, false) } else { (0, lost as u64, true) };
        assert_eq!((withdrawn, status.missing, status.fault.is_some()), expected, "{lost} of {all}");
    }
}

#[tokio::test]
async fn the_fault_ends_when_the_ids_are_back_or_confirmed_at_their_number() {
    let table = Table::of(0..30, json!({})).await;
    let connector = &table.rig.connector;
    for (ids, missing) in [(0..0, 30), (0..30, 0), (0..15, 15)] {
        table.hold(ids);
        assert_eq!((table.gone().await, table.rig.status().await.missing), (vec![], missing));
    }
    assert_eq!(connector.withdraw_missing(SLUG, 14).await.unwrap_err().kind(), ErrorKind::Conflict);
    for count in [15, 0] {
        assert_eq!(connector.withdraw_missing(SLUG, 15).await.unwrap(), count);
    }
    assert_eq!((table.gone().await, table.rig.status().await.fault), (Vec::from_iter(15..30), None));
}

#[tokio::test]
async fn a_read_that_fails_or_stops_withdraws_nothing_until_it_has_reached_the_end() {
    let table = Table::of(0..50, json!({})).await;
    table.hold(1..50);
    table.rows.lock().unwrap().push(Value::Null);
    assert_eq!(table.gone().await, [0; 0]);
    table.hold(1..50);
    assert_eq!(table.gone().await, [0]);

    let table = Table::of(0..50, json!({ "max_pages": 2 })).await;
    table.hold(1..50);
    assert_eq!([table.gone().await, table.gone().await], [vec![], vec![0]]);
}

#[tokio::test]
async fn under_a_cursor_everything_is_read_daily_for_it() {
    let table = Table::of(0..5, json!({ "cursor": by_time(json!({})) })).await;
    table.hold(1..5);
    assert_eq!(table.gone().await, [0; 0]);
    table.rig.pass(86_400);
    assert_eq!(table.gone().await, [0]);
}

#[tokio::test]
async fn what_lies_before_the_cursors_start_may_still_be_there() {
    let starts = [("2027-01-01T00:00:00Z", vec![0], 0), ("2027-01-14T00:00:01Z", vec![], 1)];
    let versions = [json!({}), json!({ "version_path": "$.id" })];
    for ((start, gone, held), version) in versions.iter().flat_map(|it| starts.clone().map(|start| (start, it))) {
        let table = Table::set(0..5, json!({ "cursor": by_time(json!({ "start": start })) }), version.clone()).await;
        table.hold(1..5);
        table.rig.pass(86_400);
        assert_eq!((table.gone().await, table.rig.status().await.held_withdrawals), (gone, held));
    }
}

#[tokio::test]
async fn a_row_that_lost_its_id_may_be_the_missing_one() {
    let table = Table::of(0..5, json!({})).await;
    table.rows.lock().unwrap()[0] = json!({ "ID": 0 });
    assert_eq!((table.gone().await, table.rig.status().await.held_withdrawals), (vec![], 1));
}

#[tokio::test]
async fn it_is_refused_where_nothing_is_read_whole_or_known_by_an_id() {
    let rig = Rig::new().await;
    for settings in [
        json!({ "transport": { "kind": "push" }, "id_path": "id" }),
        json!({ "transport": { "kind": "folder", "path": "." }, "id_path": "id" }),
        json!({ "transport": { "kind": "rest", "url": "https://source.example" } }),
    ] {
        assert_eq!(rig.refused(with(settings, json!({ "withdraw_missing": true }))).await, "withdraw_missing");
    }
}

struct Changes;

#[async_trait]
impl Transport for Changes {
    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let both = Parcel::new("changes", r#"[{"id":"A"},{"id":"B"}]"#);
        let mut page =
            if request.position.is_none() { Page::of([both]) } else { Page::default().withdraw("A", "left") };
        page.withdrawn.extend(request.position.as_ref().map(|_| ("died".into(), Parcel::new("x", r#"{"id":"B"}"#))));
        page.position = Some("1".into());
        Ok(page)
    }
}

#[tokio::test]
async fn a_transport_takes_back_an_id_or_an_item() {
    let rig = Rig::build(|builder| builder.transport("changes", |_: NoSettings, _| Ok(Changes))).await;
    rig.save(telling(json!({ "transport": { "kind": "changes" }, "id_path": "id" }))).await;
    rig.complete().await;
    rig.delivered().await;
    let run = rig.complete().await;
    assert_eq!(Vec::from_iter(run.withdrawn.iter().map(|it| &it.reason)), ["left", "died"]);
    assert_eq!((rig.complete().await.records, &*rig.delivered_field("gone").await), (0, "A B"));
}
