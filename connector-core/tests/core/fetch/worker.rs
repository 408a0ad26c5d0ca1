//! The schedule. The test clock decides what is due, and the tests wait for the worker to notice.

use axum::body::Body;
use axum::response::Response;
use connector_core::Bytes;
use connector_core::engine::{Roles, RunKind, Workers};
use connector_core::transport::Window;
use metrics_exporter_prometheus::PrometheusBuilder;
use serde_json::json;

use super::listing::{Listing, yesterday};
use super::rig::*;

fn fetch_worker(rig: &Rig) -> Workers {
    rig.connector.spawn_roles(Roles::new(true, false))
}

async fn until_runs(rig: &Rig, count: usize) {
    until(async || rig.runs().await.len() >= count).await;
}

/// Has the worker run another pipeline twice, which shows that it has looked at the timetable since.
async fn let_the_worker_look(rig: &Rig) {
    let source = rig.source(|_, _| ok("[]")).await;
    rig.save(with(rest(&source, json!({ "interval": "100d" })), json!({ "slug": "witness" }))).await;
    for _ in 0..2 {
        let runs = async || rig.connector.runs(Some("witness"), None, 100).await.unwrap().len();
        let before = runs().await;
        rig.connector.request_fetch("witness", None).await.unwrap();
        until(async || runs().await > before).await;
    }
}

/// The seconds after the first run at which each began.
async fn starts(rig: &Rig) -> Vec<u64> {
    let runs = rig.runs().await;
    runs.iter().map(|run| run.started_at.since(runs[0].started_at).as_secs()).collect()
}

#[tokio::test]
async fn two_workers_run_a_source_once_in_each_interval_and_not_while_it_is_paused() {
    let rig = Rig::new().await;
    let people = Listing::hourly(1);
    let source = people.serve(&rig).await;
    let _workers = [fetch_worker(&rig), fetch_worker(&rig)];
    rig.read(&source, json!({ "interval": "10m" })).await;
    until_runs(&rig, 1).await;
    rig.pass(599);
    let_the_worker_look(&rig).await;
    rig.pass(1);
    until_runs(&rig, 2).await;

    rig.connector.pause(SLUG).await.unwrap();
    rig.pass(600);
    let_the_worker_look(&rig).await;
    rig.pass(50);
    rig.connector.resume(SLUG).await.unwrap();
    until_runs(&rig, 3).await;
    assert_eq!(starts(&rig).await, [0, 600, 1250]);
    assert_eq!(source.asked("/people").len(), 3);
}

#[tokio::test]
async fn a_request_made_with_no_worker_is_taken_once_by_one_that_starts_later() {
    let rig = Rig::new().await;
    let people = Listing::hourly(1);
    let _source = people.follow(&rig).await;
    rig.complete().await;
    people.put("B", "02:00:00");
    people.put("Z", "00:10:00");
    let early = Window::new(None, Some(yesterday("00:30:00")));
    for backfill in [None, Some(early.clone()), None, Some(early)] {
        rig.connector.request_fetch(SLUG, backfill).await.unwrap();
    }
    let _worker = fetch_worker(&rig);
    until_runs(&rig, 3).await;
    let_the_worker_look(&rig).await;
    let kinds: Vec<_> = rig.runs().await.iter().map(|run| run.kind).collect();
    assert_eq!(kinds, [RunKind::Requested, RunKind::Requested, RunKind::Backfill]);
    assert_eq!(rig.delivered_ids().await, "A B Z");
}

#[tokio::test]
async fn a_source_that_hangs_delays_no_other() {
    let rig = Rig::new().await;
    let hanging = || Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>());
    let source = rig.source(move |_, _| Response::new(hanging())).await;
    rig.read(&source, json!({ "timeout": "1h" })).await;
    let _worker = fetch_worker(&rig);
    until(async || !source.asked("/people").is_empty()).await;
    let_the_worker_look(&rig).await;
    assert_eq!((rig.runs().await.len(), source.asked("/people").len()), (0, 1));
}

#[tokio::test]
async fn passing_trouble_is_tried_again_before_the_interval_but_not_before_the_source_allows() {
    let rig = Rig::new().await;
    let source = rig
        .source(|_, nth| match nth {
            1 => reply(503, ""),
            2 => with_header(reply(429, ""), "retry-after", "600"),
            _ => ok("[]"),
        })
        .await;
    rig.read(&source, json!({ "interval": "1d" })).await;
    let _worker = fetch_worker(&rig);
    until_runs(&rig, 1).await;
    rig.pass(30);
    until_runs(&rig, 2).await;
    rig.pass(599);
    let_the_worker_look(&rig).await;
    rig.pass(1);
    until_runs(&rig, 3).await;
    assert_eq!((starts(&rig).await, rig.status().await.fault), (vec![0, 30, 630], None));
}

#[tokio::test]
async fn saving_a_pipeline_whose_source_refused_us_tries_it_at_once() {
    let rig = Rig::new().await;
    let source = rig.source(|asked, _| if param(asked, "v").is_some() { ok("[]") } else { reply(400, "") }).await;
    rig.read(&source, json!({})).await;
    let _worker = fetch_worker(&rig);
    until_runs(&rig, 1).await;
    rig.read(&source, json!({ "query": { "v": 2 } })).await;
    until_runs(&rig, 2).await;
    assert_eq!((starts(&rig).await, rig.status().await.fault), (vec![0, 0], None));
}

#[tokio::test]
async fn the_metrics_show_runs_latency_and_how_long_a_source_has_gone_unread() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let rig = Rig::new().await;
    let source = rig.source(|_, nth| reply(if nth == 1 { 200 } else { 403 }, "[]")).await;
    rig.read(&source, json!({ "interval": "1h" })).await;
    rig.complete().await;
    rig.pass(90);
    rig.failure().await;
    let _worker = fetch_worker(&rig);
    let shows = |line: &str| recorder.handle().render().lines().any(|shown| shown == format!("connector_fetch_{line}"));
    until(async || shows(r#"lag_seconds{pipeline="people"} 90"#)).await;
    assert!(shows(r#"interval_seconds{pipeline="people"} 3600"#));
    assert!(shows(r#"runs_total{pipeline="people",outcome="failed"} 1"#));
    assert!(shows(r#"page_seconds_count{pipeline="people"} 2"#) && shows(r#"run_seconds_count{pipeline="people"} 2"#));
}
