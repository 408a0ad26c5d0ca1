//! What a position is worth: how it is written, and when it stops holding.

use std::sync::{Arc, Mutex};

use connector_core::Store;
use connector_core::engine::ApplyOptions;
use connector_core::model::PipelineKey;
use connector_core::store::{Commit, DocumentQuery, DocumentWrite, Expect, PayloadQuery};
use serde_json::{Value, json};

use super::listing::{Listing, by_offset, yesterday};
use super::rig::*;

/// A source that compares these times as text.
async fn by_text(rig: &Rig, times: &[&str]) -> (Peer, Arc<Mutex<Vec<String>>>) {
    let times = Arc::new(Mutex::new(Vec::from_iter(times.iter().map(|time| (*time).to_owned()))));
    let served = times.clone();
    let rows = move |since: Option<String>| {
        let times = served.lock().unwrap();
        let rows = times.iter().enumerate().filter(|(_, at)| Some(*at) >= since.as_ref());
        Value::from_iter(rows.map(|(id, at)| json!({ "id": id, "at": at })))
    };
    (rig.source(move |asked, _| ok(rows(param(asked, "since")))).await, times)
}

#[tokio::test]
async fn a_time_goes_back_as_the_source_writes_it() {
    let spellings = [
        ("2026-05-02T09:00:00", None, "2026-05-02T09:00:00"),
        ("2026-05-02 09:00:00.250", None, "2026-05-02 09:00:00"),
        ("2026-05-02 09:00:00", Some("America/Lima"), "2026-05-02 09:00:00"),
        ("2026-05-02", Some("Africa/Nairobi"), "2026-05-02"),
        ("2026-05-02T09:00:00Z", Some("Africa/Nairobi"), "2026-05-02T09:00:00Z"),
    ];
    for (time, zone, asked) in spellings {
        let rig = Rig::new().await;
        let (source, times) = by_text(&rig, &[time]).await;
        rig.read(&source, json!({ "cursor": by_time(json!({ "overlap": "0s", "zone": zone })) })).await;
        rig.complete().await;
        times.lock().unwrap().push(time.into());
        rig.complete().await;
        assert_eq!((sent(&source, "since"), rig.delivered_ids().await), (vec!["-".into(), asked.into()], "0 1".into()));
    }
}

#[tokio::test]
async fn a_window_that_was_asked_for_in_another_spelling_is_asked_for_again() {
    for ascending in [false, true] {
        let rig = Rig::new().await;
        let (source, _) = by_text(&rig, &["2026-05-02 08:00:00", "2026-05-02 10:00:00", "2026-05-03 10:00:00"]).await;
        rig.read(&source, json!({ "cursor": by_time(json!({ "ascending": ascending })) })).await;
        rig.connector.set_position(SLUG, "2026-05-02T09:00:00Z").await.unwrap();
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, "1 2");
    }
}

#[tokio::test]
async fn a_first_window_that_looks_empty_in_another_spelling_is_asked_for_again() {
    let rig = Rig::new().await;
    let (source, _) = by_text(&rig, &["2026-05-02 08:00:00", "2026-05-02 10:00:00"]).await;
    rig.read(&source, json!({ "cursor": by_time(json!({ "start": "2026-05-02 09:00:00" })) })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "1");
}

#[tokio::test]
async fn a_time_in_the_future_moves_no_position() {
    let rig = Rig::new().await;
    // The source's clocks are five hours behind ours.
    let (source, times) = by_text(&rig, &["2027-01-15T02:00:00", "2072-01-15T02:30:00"]).await;
    rig.read(&source, json!({ "cursor": by_time(json!({})) })).await;
    assert_eq!(rig.complete().await.position_after.unwrap(), "2027-01-15T02:00:00Z");
    times.lock().unwrap().push("2027-01-15T03:00:00".into());
    assert_eq!(rig.complete().await.records, 1);

    let refusal = rig.connector.set_position(SLUG, "2027-01-16").await.unwrap_err();
    assert!(refusal.to_string().contains("future"), "{refusal}");
    assert_eq!(rig.status().await.position.unwrap(), "2027-01-15T03:00:00Z");
}

#[tokio::test]
async fn an_edit_that_may_select_other_records_restarts_the_position() {
    let rig = Rig::new().await;
    let people = Listing::hourly(2);
    let source = people.serve(&rig).await;
    let login =
        |name, password| json!({ "authentication": { "kind": "basic", "username": name, "password": password } });
    let pipeline = |transport, more| {
        let usual = json!({ "cursor": by_time(json!({})), "paging": by_offset(5) });
        spec(with(with(rest(&source, with(usual, transport)), login("north", "a")), more))
    };
    let none = || json!({});
    let edits = [
        (pipeline(json!({ "url": source.at("/people?district=south") }), none()), true),
        (pipeline(json!({ "query": { "district": "south" } }), none()), true),
        (pipeline(json!({ "headers": { "X-District": "south" } }), none()), true),
        (pipeline(json!({ "cursor": by_time(json!({ "start": "2020-01-01" })) }), none()), true),
        (pipeline(json!({ "records_path": "$" }), none()), true),
        (pipeline(none(), login("south", "a")), true),
        (pipeline(none(), json!({ "each": { "path": "members" } })), true),
        (
            pipeline(json!({ "interval": "1h", "timeout": "9s", "max_pages": 9, "passing_statuses": [409] }), none()),
            false,
        ),
        (pipeline(json!({ "cursor": by_time(json!({ "overlap": "2m" })), "paging": by_offset(9) }), none()), false),
        (pipeline(none(), with(login("north", "b"), json!({ "name": "People", "sender": "us" }))), false),
    ];
    for (nth, (edit, restarts)) in edits.into_iter().enumerate() {
        rig.connector.apply(pipeline(none(), none())).await.unwrap();
        let position = rig.complete().await.position_after;
        let tried = rig.connector.apply_all(std::slice::from_ref(&edit), ApplyOptions::default().dry_run(true)).await;
        assert_eq!((tried.unwrap()[0].restarts_position, &rig.status().await.position), (restarts, &position), "{nth}");
        rig.connector.apply(edit).await.unwrap();
        let expected = position.filter(|_| !restarts);
        assert_eq!((&rig.status().await.position, &rig.complete().await.position_before), (&expected, &expected));
    }
    assert_eq!(rig.delivered_ids().await, "A B");
}

#[tokio::test]
async fn what_a_routine_run_reads_again_leaves_no_payload_and_no_duplicate() {
    for transport in [json!({ "cursor": by_time(json!({ "overlap": "1d" })) }), json!({})] {
        let rig = Rig::new().await;
        let people = Listing::hourly(3);
        let source = people.serve(&rig).await;
        rig.read(&source, transport).await;
        for _ in 0..3 {
            rig.complete().await;
        }
        people.put("D", "04:00:00");
        let run = rig.complete().await;
        let payloads = rig.store.payloads(&PayloadQuery::new(PipelineKey(1), 9)).await.unwrap();
        assert_eq!((run.records, run.duplicates, payloads.len(), rig.status().await.received), (1, 0, 2, 4));

        rig.connector.push(SLUG, &json!({ "id": "A", "at": yesterday("01:00:00") })).await.unwrap();
        assert_eq!(rig.status().await.duplicates, 1);
    }
}

#[tokio::test]
async fn a_setting_with_no_effect_is_refused() {
    let rig = Rig::new().await;
    let source = Peer::accepting().await;
    let odk = |transport, more| with(super::odk::pipeline(&source, transport), more);
    let folder = |more| json!({ "transport": with(json!({ "kind": "folder", "path": "." }), more) });
    let login = json!({ "authentication": { "kind": "basic", "username": "u", "password": "p" } });
    let epoch = by_time(json!({ "read_format": "unix", "zone": "Africa/Nairobi" }));
    let idle = [
        (odk(json!({}), json!({ "records_path": "members" })), "records_path"),
        (odk(json!({ "records_path": "members" }), json!({})), "transport.records_path"),
        (odk(json!({}), json!({ "format": { "kind": "csv" } })), "format"),
        (odk(json!({ "attachment_bytes": 9 }), json!({})), "transport.attachment_bytes"),
        (with(rest(&source, json!({ "records_path": "a" })), json!({ "records_path": "b" })), "records_path"),
        (rest(&source, json!({ "reread_every": "1d" })), "transport.reread_every"),
        (rest(&source, json!({ "max_pages": 2 })), "transport.max_pages"),
        (rest(&source, json!({ "method": "POST", "params_in": "body" })), "transport.params_in"),
        (rest(&source, json!({ "paging": { "kind": "page", "param": "p", "size": 9 } })), "transport.paging.size"),
        (rest(&source, json!({ "cursor": epoch })), "transport.cursor.zone"),
        (folder(json!({ "reread_every": "1d" })), "transport.reread_every"),
        (with(folder(json!({})), login.clone()), "authentication"),
        (with(json!({ "transport": { "kind": "push" } }), login), "authentication"),
    ];
    for (settings, key) in idle {
        assert_eq!(rig.refused(settings).await, key);
    }
}

#[tokio::test]
async fn a_stored_pipeline_runs_on_with_an_idle_setting_and_delivers_despite_a_clash() {
    for (stored, error) in [(r#""max_pages":3"#, None), (r#""query":{"a":2}"#, Some(true))] {
        let rig = Rig::new().await;
        let people = Listing::hourly(1);
        let source = people.serve(&rig).await;
        rig.read(&source, json!({ "url": source.at("/people?a=1"), "timeout": "9s" })).await;
        let mut commit = Commit::default();
        for kind in ["pipeline", "catalog"] {
            let document = rig.store.documents(&DocumentQuery::all(kind)).await.unwrap().remove(0);
            let body = document.body.replace(r#""timeout":"9s""#, stored);
            assert_eq!(body.contains(stored), kind == "pipeline");
            commit.documents.push(DocumentWrite::new(kind, document.key, Expect::Any, Some(body)));
        }
        rig.store.commit(&commit).await.unwrap();
        rig.connector.pipelines().await.unwrap();
        rig.connector.push(SLUG, &json!({ "id": "A" })).await.unwrap();
        assert_eq!(rig.delivered_ids().await, "A");
        assert_eq!(rig.fetch().await.error.map(|error| error.contains("`a` is in `url` too")), error);
    }
}
