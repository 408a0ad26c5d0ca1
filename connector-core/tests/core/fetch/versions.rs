//! What a source says now is the truth, unless a version shows that it is old.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::rig::{Rig, SLUG, by_time, ok, rest, with};

/// Fetches these pages in turn, and returns the `says` of all that was delivered.
async fn delivered_from(cursor: Value, pages: &[&[(&str, &str)]]) -> String {
    let rig = Rig::new().await;
    let page = Arc::new(Mutex::new(Value::Null));
    let shown = page.clone();
    let source = rig.source(move |_, _| ok(shown.lock().unwrap())).await;
    rig.read(&source, json!({ "cursor": by_time(cursor) })).await;
    for rows in pages {
        *page.lock().unwrap() = rows.iter().map(|(at, says)| json!({ "id": "A", "at": at, "says": says })).collect();
        rig.complete().await;
    }
    rig.delivered_field("says").await
}

#[tokio::test]
async fn a_row_that_changes_back_under_one_version_ends_as_the_source_has_it() {
    let [eligible, deceased] = ["eligible", "deceased"].map(|says| [("2026-01-05T00:00:00Z", says)]);
    assert_eq!(
        delivered_from(json!({}), &[&eligible, &deceased, &eligible, &eligible]).await,
        "eligible deceased eligible"
    );
}

#[tokio::test]
async fn a_source_that_lists_its_history_again_changes_nothing() {
    for later in ["2026-01-05T00:00:00Z", "2026-01-05T00:00:09Z"] {
        let first = ("2026-01-05T00:00:00Z", "first");
        let second = (later, "second");
        assert_eq!(delivered_from(json!({}), &[&[first, second], &[first, second]]).await, "first second");
    }
    let old = [("2026-01-05T00:00:00Z", "old")];
    let new = [("2026-01-05T00:00:09Z", "new")];
    assert_eq!(delivered_from(json!({}), &[&old, &new, &old]).await, "old new");
}

#[tokio::test]
async fn an_edit_in_the_hour_that_the_clocks_repeat_follows_the_one_before_it() {
    let cases = [
        (json!({}), ["2026-10-25T02:50:00.120", "2026-10-25 02:10:00", "2026-10-25T01:59:00"], "1 2"),
        (json!({ "read_format": "%Y%m%d%H%M" }), ["202610250250", "202610250210", "202610250159"], "1 2"),
        (json!({}), ["2026-10-25T02:50:00+02:00", "2026-10-25T02:10:00+02:00", "2026-10-25T02:20:00+01:00"], "1 3"),
        (json!({}), ["2026-10-26T02:50:00", "2026-10-26T02:10:00", "2026-10-26T02:51:00"], "1 3"),
    ];
    for (format, [first, second, third], expected) in cases {
        let cursor = with(json!({ "zone": "Europe/Berlin" }), format);
        assert_eq!(
            delivered_from(cursor, &[&[(first, "1")], &[(second, "2")], &[(third, "3")]]).await,
            expected,
            "{first}"
        );
    }
}

#[tokio::test]
async fn a_resend_sends_even_what_maps_to_the_same() {
    for is_fetched_before_the_reset in [false, true] {
        let rig = Rig::new().await;
        let source = rig.source(|_, nth| ok(json!([{ "id": "A", "review": nth.min(2) }, { "id": "B" }]))).await;
        let mapping = json!({ "mapping": { "kind": "template", "template": { "id": "$.id" } } });
        rig.save(with(rest(&source, json!({})), mapping)).await;
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, "A B");
        if is_fetched_before_the_reset {
            rig.complete().await;
        }
        rig.connector.reset(SLUG, true).await.unwrap();
        rig.complete().await;
        assert_eq!(rig.delivered_ids().await, if is_fetched_before_the_reset { "B A" } else { "A B" });
    }
}
