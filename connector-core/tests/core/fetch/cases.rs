//! Faults that users of other integration tools have reported.

use std::io::Write;
use std::sync::{Arc, Mutex};

use axum::response::{IntoResponse, Response};
use connector_core::Clock;
use connector_core::engine::RunKind;
use connector_core::model::{Limits, Timestamp};
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::listing::{Listing, by_offset, by_page, yesterday};
use super::rig::*;

#[tokio::test]
async fn a_row_that_becomes_visible_late_is_picked_up_once_by_the_overlap() {
    let rig = Rig::new().await;
    let people = Listing::of(&[("A", "09:00:01"), ("B", "09:00:05")]);
    let _source = people.follow(&rig).await;
    rig.complete().await;
    people.put("C", "09:00:03");
    people.remove("B");
    for _ in 0..2 {
        assert_eq!(rig.complete().await.position_after, Some(yesterday("09:00:05")));
    }
    assert_eq!(rig.delivered_ids().await, "A B C");
}

#[tokio::test]
async fn a_row_that_is_edited_between_pages_hides_no_other() {
    for (paging, ascending) in [(by_offset(2), false), (by_offset(2), true), (by_page(2), false), (by_page(2), true)] {
        let rig = Rig::new().await;
        let people = Listing::hourly(4);
        let source = rig
            .source(move |asked, nth| {
                if nth == 2 {
                    people.put("A", "05:00:00");
                }
                ok(people.page(asked))
            })
            .await;
        rig.read(&source, json!({ "paging": paging, "cursor": by_time(json!({ "ascending": ascending })) })).await;
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, "A B C D A", "{paging} {ascending}");
    }
}

#[tokio::test]
async fn the_position_keeps_its_fraction_and_the_request_rounds_down() {
    let rig = Rig::new().await;
    let people = Listing::of(&[("A", "09:00:00.700")]);
    let source = people.serve(&rig).await;
    rig.read(&source, json!({ "cursor": by_time(json!({ "overlap": "0s" })) })).await;
    assert_eq!(rig.complete().await.position_after, Some(yesterday("09:00:00.700")));
    people.put("B", "09:00:00.900");
    rig.complete().await;
    rig.complete().await;
    assert_eq!(sent(&source, "since"), ["-", "2027-01-14T09:00:00Z", "2027-01-14T09:00:00Z"]);
    assert_eq!(rig.delivered_ids().await, "A B");
}

#[tokio::test]
async fn a_time_with_no_zone_goes_back_in_the_wall_time_of_the_source() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| ok(json!([{ "id": "A", "at": "2026-05-02T12:00:00" }]))).await;
    rig.read(&source, json!({ "cursor": by_time(json!({ "zone": "Africa/Nairobi" })) })).await;
    assert_eq!(rig.complete().await.position_after.unwrap(), "2026-05-02T09:00:00Z");
    rig.complete().await;
    assert_eq!(sent(&source, "since"), ["-", "2026-05-02T11:59:00"]);
}

#[test]
fn the_zone_of_our_own_machine_changes_no_request() {
    let name = "fetch::cases::a_time_with_no_zone_goes_back_in_the_wall_time_of_the_source";
    for zone in ["UTC", "America/Lima"] {
        let mut this_test = std::process::Command::new(std::env::current_exe().unwrap());
        let output = this_test.args(["--exact", name]).env("TZ", zone).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
}

#[tokio::test]
async fn an_hour_that_the_clocks_repeat_is_read_again_from_before_it() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| ok(json!([{ "id": "A", "at": "2026-10-25T02:50:00" }]))).await;
    rig.read(&source, json!({ "cursor": by_time(json!({ "zone": "Europe/Berlin" })) })).await;
    rig.complete().await;
    rig.complete().await;
    assert_eq!(sent(&source, "since"), ["-", "2026-10-25T01:49:00"]);
}

#[tokio::test]
async fn english_dates_are_compared_as_times_and_delivered_as_written() {
    let rig = Rig::new().await;
    let rows = json!([{ "id": "B", "at": "Oct 1, 2026 12:01:00 AM" }, { "id": "A", "at": "Sep 30, 2026 11:59:00 PM" }]);
    let expected = rows.clone();
    let source = rig.source(move |_, _| ok(&rows)).await;
    rig.read(&source, json!({ "cursor": by_time(json!({ "read_format": "%b %d, %Y %I:%M:%S %p" })) })).await;
    assert_eq!(rig.complete().await.position_after.unwrap(), "2026-10-01T00:01:00Z");
    assert_eq!(Value::from(rig.delivered().await), expected);
}

#[tokio::test]
async fn times_with_any_fraction_or_offset_are_read_with_no_setting() {
    let rig = Rig::new().await;
    let times = ["08:00:00.25Z", "08:00:01+00:00", "08:00:02.1234567Z"];
    let rows = move |count| {
        times[..count].iter().map(|time| json!({ "id": time, "at": format!("2026-03-01T{time}") })).collect()
    };
    let source = rig.source(move |_, nth| ok(Value::Array(rows(nth)))).await;
    rig.read(&source, json!({ "cursor": by_time(json!({})) })).await;
    for position in ["08:00:00.250Z", "08:00:01Z", "08:00:02.123456700Z"] {
        assert_eq!(rig.complete().await.position_after.unwrap(), format!("2026-03-01T{position}"));
    }
}

#[tokio::test]
async fn the_position_is_the_highest_value_and_moves_only_when_the_run_completes() {
    let rig = Rig::new().await;
    let source = rig
        .source(|asked, nth| match param(asked, "token") {
            None => ok(json!({ "rows": [{ "id": 30 }, { "id": 10 }], "next": "2" })),
            Some(_) if nth == 2 => reply(500, ""),
            Some(_) => ok(json!({ "rows": [{ "id": 20 }] })),
        })
        .await;
    let cursor = json!({ "kind": "sequence", "path": "id", "param": "from" });
    let paging = by_token();
    rig.read(&source, json!({ "records_path": "rows", "cursor": cursor, "paging": paging })).await;
    assert!(rig.failure().await.contains("500"));
    assert_eq!(rig.status().await.position, None);
    assert_eq!(rig.complete().await.position_after.unwrap(), "30");
    assert_eq!(rig.delivered_ids().await, "30 10 20");
}

pub(super) fn by_token() -> Value {
    json!({ "kind": "token", "path": "next", "param": "token" })
}

#[tokio::test]
async fn a_page_that_is_shorter_than_asked_is_not_the_end() {
    let rig = Rig::new().await;
    let people = Listing::hourly(7);
    let capped = move |asked: &Asked| people.page(asked).as_array().unwrap().iter().take(3).cloned().collect::<Value>();
    let source = rig.source(move |asked, _| ok(capped(asked))).await;
    rig.read(&source, json!({ "paging": by_offset(50) })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "A B C D E F G");
}

#[tokio::test]
async fn a_full_reread_finds_an_edit_that_moves_no_time_and_its_undoing() {
    let rig = Rig::new().await;
    let size = Arc::new(Mutex::new("4"));
    let present = size.clone();
    let source = rig
        .source(move |asked, _| {
            let edited = json!({ "id": 41, "at": yesterday("01:00:00"), "size": *present.lock().unwrap() });
            let rows = [edited, json!({ "id": 42, "at": yesterday("09:00:00"), "size": "2" })];
            ok(json!(rows[usize::from(param(asked, "since").is_some())..]))
        })
        .await;
    rig.read(&source, json!({ "cursor": by_time(json!({})), "reread_every": "1h" })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_field("size").await, "4 2");
    for edit in ["6", "4"] {
        *size.lock().unwrap() = edit;
        assert_eq!(rig.complete().await.records, 0);
        rig.pass(3600);
        let run = rig.complete().await;
        assert_eq!((run.kind, run.position_after), (RunKind::Reread, Some(yesterday("09:00:00"))));
        assert_eq!(rig.delivered_field("size").await, edit);
    }
}

#[tokio::test]
async fn large_integers_decimals_and_a_byte_order_mark_survive_a_fetch() {
    let rig = Rig::new().await;
    let rows = ["9007199254740992", "9007199254740993", "123456789012345678901234"]
        .map(|id| format!(r#"{{"id":{id},"fee":2.50}}"#));
    let page = format!("\u{feff}[{}]", rows.join(","));
    let source = rig.source(move |_, _| ok(&page)).await;
    rig.read(&source, json!({ "cursor": { "kind": "sequence", "path": "id", "param": "from" } })).await;
    assert_eq!(rig.complete().await.position_after.unwrap(), "123456789012345678901234");
    assert_eq!(rig.delivered_text().await, rows);
}

fn gzipped(body: impl ToString) -> Response {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(body.to_string().as_bytes()).unwrap();
    encoder.finish().unwrap().into_response()
}

#[tokio::test]
async fn gzip_is_read_with_or_without_its_header_and_refused_past_the_limit() {
    let mut limits = Limits::default();
    limits.payload_bytes = 10_000;
    let rig = Rig::build(|builder| builder.limits(limits)).await;
    let page = |id: &str, time| json!([{ "id": id, "at": yesterday(time) }]);
    let source = rig
        .source(move |_, nth| match nth {
            1 => with_header(gzipped(page("A", "01:00:00")), "content-encoding", "gzip"),
            2 => gzipped(page("B", "02:00:00")),
            _ => with_header(gzipped(page(&"C".repeat(20_000), "03:00:00")), "content-encoding", "gzip"),
        })
        .await;
    rig.read(&source, json!({ "cursor": by_time(json!({})) })).await;
    rig.complete().await;
    rig.complete().await;
    assert!(rig.failure().await.contains("over the limit of 10000 bytes"));
    assert_eq!(rig.delivered_ids().await, "A B");
}

#[tokio::test]
async fn a_token_that_expires_during_a_rate_limit_wait_is_renewed_and_the_page_resumed() {
    let rig = Rig::new().await;
    let clock = rig.clock.clone();
    let began = rig.clock.now();
    let source = rig
        .source(move |asked, nth| {
            // A token is the time at which it was made.
            if asked.uri.path() == "/token" {
                return ok(json!({ "access_token": clock.now(), "expires_in": 2 }));
            }
            let made: Timestamp = asked.header("authorization").unwrap()["Bearer ".len()..].parse().unwrap();
            match (nth, param(asked, "token")) {
                _ if clock.now().since(made).as_secs() >= 2 => reply(401, ""),
                (_, None) => ok(json!({ "rows": [{ "id": "A" }], "next": "2" })),
                (2, _) => with_header(reply(429, ""), "retry-after", "3"),
                _ => ok(json!({ "rows": [{ "id": "B" }] })),
            }
        })
        .await;
    let login = json!({
        "kind": "oauth2_client_credentials", "token_url": source.at("/token"), "client_id": "us", "client_secret": "p+q/r%s",
    });
    let pipeline = rest(&source, json!({ "records_path": "rows", "paging": by_token() }));
    rig.save(with(pipeline, json!({ "authentication": login }))).await;
    rig.complete().await;
    assert_eq!(rig.clock.now().since(began).as_secs(), 3);
    assert_eq!(
        (sent(&source, "token"), source.asked("/token").len()),
        (vec!["-".into(), "2".into(), "2".to_owned()], 2)
    );
    assert_eq!(rig.delivered_ids().await, "A B");
}
