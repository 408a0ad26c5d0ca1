//! An act from a page reaches what that page showed, once.

use connector_core::model::RecordFilter;
use connector_core::{PipelineSpec, State};
use serde_json::{Value, json};

use super::site::{ADMIN_TOKEN, Session, Site, assert_has, between};

/// A pipeline with no ids, in which a record with no `name` is a dead letter at once. `rec-1-1` is one.
async fn site() -> Site {
    let site = Site::new().await;
    let mut spec = PipelineSpec::push("p").schema(json!({ "required": ["name"] })).deliver_with("scripted");
    spec.delivery.max_attempts = 1;
    site.apply(spec).await.unwrap();
    site.push("p", &json!([{}, { "name": "x" }])).await.unwrap();
    site.deliver_due("p").await.unwrap();
    site
}

async fn hidden(session: &Session<'_>, path: &str, name: &str) -> String {
    super::site::hidden(&session.get(path).await.1, name)
}

#[tokio::test]
async fn records_that_die_after_the_count_are_not_discarded() {
    let site = site().await;
    site.push("p", &json!([{}, {}])).await.unwrap();
    let session = site.sign_in(ADMIN_TOKEN).await;
    let seen = hidden(&session, "/pipelines/p/discard?state=dead", "as_of").await;
    site.deliver_due("p").await.unwrap();
    let fields = [("state", "dead"), ("as_of", &seen), ("reason", "old")];
    assert_has(&session.post("/pipelines/p/discard", &fields).await.1, "Discarded 1 record.");
    assert_eq!(site.status("p").await.unwrap().count(State::Dead), 2);
}

#[tokio::test]
async fn the_second_click_does_nothing_more_and_tells_of_success() {
    let site = site().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let again = [("id", "rec-1-2"), ("state", "delivered"), ("force", "true")];
    for (path, fields, told) in [
        ("/records/rec-1-1/replay", &[][..], "Replayed 1 record."),
        ("/records/rec-1-1/correct", &[("content", r#"{"name":"y"}"#)], "Corrected and replayed."),
        ("/pipelines/p/replay", &again, "Replayed 1 record."),
    ] {
        let seen = hidden(&session, "/records/rec-1-1", "as_of").await;
        for _ in 0..2 {
            assert_has(&session.post(path, &[fields, &[("as_of", &seen)]].concat()).await.1, told);
            site.deliver_due("p").await.unwrap();
        }
    }
    assert_eq!(site.receiver.taken().len(), 3);
    assert_eq!(site.acts().await.iter().filter(|act| act.ends_with(" replay")).count(), 2);
    assert_has(&session.get("/records/rec-1-2").await.1, r#"/records/rec-1-3">rec-1-3</a>"#);
}

#[tokio::test]
async fn a_file_is_stored_once_from_one_page() {
    let site = site().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    for received in [3, 4] {
        let fields = [("csrf", session.csrf.clone()), ("page", hidden(&session, "/pipelines/p", "page").await)];
        let part = |(name, value)| format!("--x\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
        let file =
            "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.csv\"\r\n\r\nname\r\nz\r\n--x--\r\n";
        let body = fields.map(part).concat() + file;
        for _ in 0..2 {
            let upload =
                session.request("POST /pipelines/p/upload").header("content-type", "multipart/form-data; boundary=x");
            assert_has(&session.follow(upload.body(body.clone())).await.1, "Stored: 1 new record");
        }
        assert_eq!(site.status("p").await.unwrap().received, received);
    }
}

#[tokio::test]
async fn a_correction_from_a_stale_page_is_refused_with_the_reason_and_its_text() {
    let site = site().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let seen = hidden(&session, "/records/rec-1-1", "as_of").await;
    site.acting_as("night shift").discard("p", &RecordFilter::all(), "consent withdrawn").await.unwrap();
    let (status, page) = session.post("/records/rec-1-1/correct", &[("content", "{typed}"), ("as_of", &seen)]).await;
    assert_eq!(status, 409);
    assert_has(&page, "discarded by night shift (consent withdrawn)");
    assert_has(&page, "{typed}</textarea>");

    let correct = async |query: &str| {
        site.api(ADMIN_TOKEN, &format!("POST /api/records/rec-1-1/correct{query}"), json!({ "name": "y" })).await.0
    };
    assert_eq!([correct("").await, correct(&format!("?as_of={seen}")).await], [409, 409]);
    let trace = site.api(ADMIN_TOKEN, "GET /api/records/rec-1-1", Value::Null).await.1;
    assert_eq!(correct(&format!("?as_of={}", trace["as_of"].as_str().unwrap())).await, 204);
}

#[tokio::test]
async fn a_reject_that_was_read_at_last_leads_to_its_record_and_offers_no_replay() {
    let site = site().await;
    site.push("p", &json!(["no object"])).await.unwrap();
    site.correct("rec-1-3".parse().unwrap(), r#"{"name":"y"}"#).await.unwrap();
    let page = site.sign_in(ADMIN_TOKEN).await.get("/records/rec-1-3").await.1;
    assert!(page.contains("/records/rec-1-4") && !page.contains("Send again") && !page.contains("Save and replay"));
}

#[tokio::test]
async fn a_new_pipeline_skips_what_is_unchanged() {
    let site = Site::new().await;
    let page = site.sign_in(ADMIN_TOKEN).await.get("/new-pipeline").await.1;
    assert_has(between(&page, r#"name="delivery.skip_unchanged""#, ">"), "checked");
}

#[tokio::test]
async fn a_release_shows_what_would_leave_and_a_slip_keeps_what_was_typed() {
    let site = Site::new().await;
    let transport = json!({ "kind": "push" });
    site.set_up(
        json!({ "slug": "out", "direction": "export", "transport": transport, "delivery": { "kind": "scripted" } }),
    )
    .await;
    site.push("out", &json!([{ "name": "<b>", "phone": "0700" }, { "name": "b" }])).await.unwrap();
    let session = site.sign_in(ADMIN_TOKEN).await;
    let form = |path, act| [("decision", "d-7"), ("author", "office"), ("redactions", path), ("do", act)];
    let (status, page) = session.post("/pipelines/out/release", &form("$.Phone", "")).await;
    assert!(status == 422 && page.contains("<code>$.phone</code>") && page.contains(r#"value="d-7""#), "{page}");
    let page = session.post("/pipelines/out/release", &form("$.phone", "try")).await.1;
    assert!(page.contains("is removed from 1 record") && !page.contains("0700") && !page.contains("<b>"), "{page}");
    let dry_run = json!({ "id": "d-7", "author": "office", "redactions": ["$.phone"], "dry_run": true });
    assert_eq!(
        site.api(ADMIN_TOKEN, "POST /api/pipelines/out/release", dry_run).await.1["redactions"][0]["records"],
        1
    );
    assert_has(&session.post("/pipelines/out/release", &form("$.phone", "")).await.1, "Released 2 records");
}

#[tokio::test]
async fn a_look_before_an_erasure_changes_nothing_and_a_slip_is_told() {
    let site = Site::stocked().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let erase = async |id, act| {
        session.post("/pipelines/people/erase", &[("external_id", id), ("confirm", id), ("do", act)]).await.1
    };
    assert_has(&erase("CANARY-id-Al", "look").await, "1 record, 1 payload would be wiped");
    assert_has(&erase("CANARY-id-A", "").await, "has never seen that id");
    assert_has(&erase("CANARY-id-Al", "").await, "Erased 1 record.");
}
