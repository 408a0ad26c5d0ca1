//! What operators do to a source: run it, run a window again, reset it, move its position.

use connector_core::engine::{FetchRun, RunKind, RunOutcome};
use connector_core::model::{PipelineKey, PipelineSpec};
use connector_core::store::PayloadQuery;
use connector_core::transport::Window;
use connector_core::{ErrorKind, Store};
use serde_json::{Value, json};

use super::listing::{Listing, by_offset, yesterday};
use super::rig::*;

fn window(from: &str, to: &str) -> Option<Window> {
    Some(Window::new(Some(yesterday(from)), Some(yesterday(to))))
}

async fn backfill(rig: &Rig, window: Option<Window>) -> FetchRun {
    rig.connector.fetch_with(SLUG, window, |_| {}).await.unwrap()
}

#[tokio::test]
async fn rule_conn_003_a_window_run_again_adds_nothing_and_every_run_records_its_window_and_cursor() {
    let rig = Rig::new().await;
    let people = Listing::hourly(3);
    let _source = people.follow(&rig).await;
    let mut runs = vec![rig.complete().await, rig.complete().await];
    for _ in 0..2 {
        runs.push(backfill(&rig, window("00:00:00", "09:00:00")).await);
    }
    assert_eq!(rig.delivered_ids().await, "A B C");
    assert_eq!(rig.runs().await, runs);

    let last = Some(yesterday("03:00:00"));
    let whole = window("00:00:00", "09:00:00");
    let recorded =
        runs.into_iter().map(|it| (it.window, it.position_before, it.position_after, it.records, it.duplicates));
    let expected = [
        (Some(Window::default()), None, last.clone(), 3, 0),
        (Some(Window::new(Some(yesterday("02:59:00")), None)), last.clone(), last.clone(), 0, 0),
        (whole.clone(), last.clone(), last.clone(), 0, 3),
        (whole, last.clone(), last, 0, 3),
    ];
    assert_eq!(recorded.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_run_counts_its_items_and_its_payloads_name_it() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| ok(json!([{ "id": 1 }, { "id": 1 }, { "name": "no id" }, { "id": 2 }]))).await;
    let mapping = json!({ "mapping": { "kind": "template", "template": { "key": "$.id" } } });
    rig.save(with(rest(&source, json!({})), mapping)).await;
    let run = rig.complete().await;
    let again = rig.complete().await;
    assert_eq!((run.pages, run.records, run.duplicates, run.rejects, run.mapping_version), (1, 2, 1, 1, 1));
    assert_eq!(rig.connector.run(SLUG, &run.id).await.unwrap().what, run);
    assert_eq!(rig.status().await.last_fetch.as_ref(), Some(&again));

    let mut query = PayloadQuery::new(PipelineKey(1), 10);
    query.with_body = true;
    let payloads = rig.store.payloads(&query).await.unwrap().into_iter();
    let kept: Vec<_> = payloads.map(|it| (it.origin.run.unwrap(), it.origin.endpoint, it.body.is_some())).collect();
    assert_eq!(kept, [(run.id, source.at("/people"), true)]);
}

#[tokio::test]
async fn a_backfill_takes_only_its_window_and_leaves_the_position_alone() {
    let rig = Rig::new().await;
    let people = Listing::hourly(6);
    let _source = people.follow(&rig).await;
    let run = backfill(&rig, window("02:00:00", "04:00:00")).await;
    assert_eq!((run.kind, run.outcome, rig.status().await.position), (RunKind::Backfill, RunOutcome::Complete, None));
    assert_eq!(rig.delivered_ids().await, "B C");
    assert!(backfill(&rig, window("04:00:00", "02:00:00")).await.error.unwrap().contains("ends before it starts"));
    let unreadable = rig.connector.fetch_with(SLUG, Some(Window::new(Some("Monday".into()), None)), |_| {}).await;
    assert_eq!(unreadable.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn a_reset_delivers_history_again_only_after_a_change_or_when_told_to() {
    let rig = Rig::new().await;
    let people = Listing::hourly(3);
    let source = people.serve(&rig).await;
    let pipeline = rest(&source, json!({ "paging": by_offset(2), "cursor": by_time(json!({ "ascending": true })) }));
    let after_reset = async |resend| {
        rig.connector.reset(SLUG, resend).await.unwrap();
        assert_eq!(rig.status().await.position, None);
        rig.complete().await;
        let ids = rig.delivered_ids().await;
        backfill(&rig, Some(Window::default())).await;
        assert_eq!(rig.delivered_ids().await, "");
        ids
    };
    rig.save(pipeline.clone()).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "A B C");
    assert_eq!(after_reset(false).await, "");

    let mapping = json!({ "kind": "template", "template": { "id": { "$join": ["new-", "$.id"] } } });
    rig.save(with(pipeline, json!({ "mapping": mapping }))).await;
    assert_eq!(backfill(&rig, Some(Window::default())).await.records, 0);
    assert_eq!(after_reset(false).await, "new-A new-B new-C");
    assert_eq!(after_reset(false).await, "");
    assert_eq!(after_reset(true).await, "new-A new-B new-C");
}

#[tokio::test]
async fn an_operator_sets_where_the_next_run_starts() {
    let rig = Rig::new().await;
    let people = Listing::hourly(4);
    let _source = people.follow(&rig).await;
    let operator = rig.connector.acting_as("ops");
    assert_eq!(operator.set_position(SLUG, "2027-01-14T06:00:00+03:00").await.unwrap(), yesterday("03:00:00"));
    assert_eq!(operator.set_position(SLUG, "soon").await.unwrap_err().kind(), ErrorKind::Invalid);
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "C D");
    let act = operator.audit_log(Some(SLUG), None, 1).await.unwrap().remove(0).what;
    assert_eq!(
        (act.actor, act.action, act.detail),
        ("ops".into(), "set position".into(), format!("nothing → {}", yesterday("03:00:00")))
    );
}

#[tokio::test]
async fn only_a_running_pipeline_with_a_source_is_fetched_and_only_by_its_tenant() {
    let rig = Rig::new().await;
    let source = Listing::hourly(1).follow(&rig).await;
    rig.connector.apply(PipelineSpec::push("pushed").deliver_with("scripted")).await.unwrap();
    assert_eq!(rig.connector.fetch("pushed").await.unwrap_err().kind(), ErrorKind::Invalid);

    let stranger = rig.connector.for_tenant("other");
    let refusals = [
        stranger.fetch(SLUG).await.unwrap_err(),
        stranger.request_fetch(SLUG, None).await.unwrap_err(),
        stranger.reset(SLUG, true).await.unwrap_err(),
        stranger.check(SLUG).await.unwrap_err(),
        stranger.runs(Some(SLUG), None, 1).await.unwrap_err(),
    ];
    assert_eq!(refusals.map(|error| error.kind()), [ErrorKind::NotFound; 5]);

    rig.connector.pause(SLUG).await.unwrap();
    assert!(rig.connector.fetch(SLUG).await.unwrap_err().to_string().contains("resume it"));
    rig.connector.resume(SLUG).await.unwrap();
    rig.connector.disable(SLUG).await.unwrap();
    assert!(rig.connector.fetch(SLUG).await.unwrap_err().to_string().contains("enable it"));
    assert!(source.asked("/people").is_empty());
}

#[tokio::test]
async fn a_page_that_always_fails_is_not_hidden_by_the_page_limit() {
    let rig = Rig::new().await;
    let answer = |asked: &Asked, _| match param(asked, "token") {
        None => ok(json!({ "rows": [{ "id": 1 }], "next": "t" })),
        Some(_) => axum::response::IntoResponse::into_response(http::StatusCode::BAD_REQUEST),
    };
    let source = rig.source(answer).await;
    let paging = json!({ "kind": "token", "path": "$.next", "param": "token" });
    rig.save(rest(&source, json!({ "records_path": "rows", "paging": paging, "max_pages": 1 }))).await;
    assert_eq!([rig.fetch().await.outcome, rig.fetch().await.outcome], [RunOutcome::Partial; 2]);
    let error = rig.failure().await;
    assert!(error.contains("`max_pages`") && error.contains("400"), "{error}");
}

#[tokio::test]
async fn a_page_is_read_in_its_declared_charset_and_a_lone_record_is_a_list_of_one() {
    let rig = Rig::new().await;
    let page = axum::body::Bytes::from_static(b"{\"rows\":{\"id\":\"Zo\xe9\"}}");
    let answer = move |_: &Asked, _| {
        with_header(http::Response::new(page.clone().into()), "content-type", "application/json; charset=iso-8859-1")
    };
    let source = rig.source(answer).await;
    rig.save(rest(&source, json!({ "records_path": "$.rows[*]" }))).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "Zoé");
}

#[tokio::test]
async fn a_page_that_takes_several_commits_is_counted_once_and_is_no_news_when_it_comes_again() {
    let rig = Rig::new().await;
    let page = json!(Vec::from_iter((0..6).map(|id| json!({ "id": id, "photo": "x".repeat(900_000) })))).to_string();
    let source = rig.source(move |_, _| ok(&page)).await;
    rig.read(&source, json!({})).await;
    assert_eq!([rig.complete().await.records, rig.complete().await.records], [6, 0]);
    assert_eq!((rig.delivered_ids().await.as_str(), rig.status().await.received), ("0 1 2 3 4 5", 6));
}

#[tokio::test]
async fn the_rows_of_a_page_that_is_too_large_for_one_tree_move_the_cursor_and_keep_to_a_window() {
    for (path, is_wrapped) in [(Value::Null, false), (json!("data.items"), true), (json!("$.data.items[*]"), true)] {
        let rig = Rig::new().await;
        let row = |hour| json!({ "id": hour, "at": yesterday(&format!("0{hour}:00:00")), "shape": vec![[0]; 12_000] });
        let rows = Value::from_iter((1..=4).map(row));
        let page = if is_wrapped { json!({ "data": { "items": rows } }) } else { rows };
        let source = rig.source(move |_, _| ok(&page)).await;
        rig.save(with(rest(&source, json!({ "cursor": by_time(json!({})) })), json!({ "records_path": path }))).await;
        let window = Window::new(Some(yesterday("01:30:00")), Some(yesterday("03:30:00")));
        rig.connector.fetch_with(SLUG, Some(window), |_| {}).await.unwrap();
        assert!(rig.delivered().await == [row(2), row(3)]);
        assert_eq!(rig.complete().await.records, 2);
        assert!(rig.status().await.position.unwrap().contains("T04:00:00"));
    }
}

#[tokio::test]
async fn a_token_is_found_in_the_last_row_of_a_page_of_any_size() {
    for path in ["$.data[-1].id", "data.1.id", "$..last", "$.data[?@.last].id"] {
        let rig = Rig::new().await;
        let source = rig.source(|asked, _| {
            let first = number(asked, "after").map_or(0, |after| after + 1);
            let rows =
                [json!({ "id": first, "shape": vec![0; 70_000] }), json!({ "id": first + 1, "last": first + 1 })];
            ok(json!({ "data": rows[..if first < 4 { 2 } else { 0 }] }))
        });
        let source = source.await;
        let paging = json!({ "paging": { "kind": "token", "path": path, "param": "after" } });
        rig.save(with(rest(&source, paging), json!({ "records_path": "data" }))).await;
        assert_eq!(rig.complete().await.records, 4, "{path}");
    }
}
