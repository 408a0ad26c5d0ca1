//! What the `http` deliverer makes of a reply of 2xx.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::receiver::Receiver;
use super::{DELIVERED, Outcome, REFUSED, Sender, THREE, UNKNOWN, http, with};

async fn outcomes(
    status: u16,
    content_type: &'static str,
    body: impl ToString,
    settings: Value,
    records: &str,
) -> Vec<Outcome> {
    let answer = (StatusCode::from_u16(status).unwrap(), [("content-type", content_type)], body.to_string());
    let receiver = Receiver::answering(move |_| answer.clone()).await;
    let sender = Sender::with_settings(&with(http(&receiver.url), settings), json!({ "id_path": "id" })).await;
    sender.send(records).await;
    sender.outcomes().await
}

async fn of_three(status: u16, body: &Value, settings: Value) -> Vec<Outcome> {
    outcomes(status, "application/json", body, settings, THREE).await
}

#[tokio::test]
async fn a_web_page_is_no_delivery_and_a_bare_word_is_one() {
    let cases = [
        ("text/html", "<!-- portal -->\n<!DOCTYPE html><title>Sign in</title>", UNKNOWN),
        ("text/html", "<h1>Down for repairs</h1>", UNKNOWN),
        ("text/html", "<br /><b>Fatal error</b>", UNKNOWN),
        ("application/json", r#"<?xml version="1.0"?><html xmlns="x"></html>"#, UNKNOWN),
        ("text/plain", r#"<head><meta http-equiv="refresh"></head>"#, UNKNOWN),
        ("text/html", "OK", DELIVERED),
        ("text/html", "", DELIVERED),
        ("text/html", r#"{"note":"<html>"}"#, DELIVERED),
        ("application/xml", "<received/>", DELIVERED),
    ];
    for (content_type, body, outcome) in cases {
        assert_eq!(outcomes(200, content_type, body, json!({}), THREE).await, [outcome; 3], "{body}");
    }
}

#[tokio::test]
async fn a_reply_that_tells_of_failure_is_no_delivery() {
    let failures = [
        json!({ "success": false }),
        json!({ "ok": false, "error": "invalid_auth" }),
        json!({ "status": "ERROR" }),
        json!({ "statusCode": 422 }),
        json!({ "errors": [{ "message": "no such village" }] }),
        json!({ "imported": 2, "failed": 1 }),
    ];
    for body in failures {
        assert_eq!(of_three(200, &body, json!({})).await, [UNKNOWN; 3], "{body}");
        assert_eq!(outcomes(200, "application/json", &body, json!({}), r#"{"id":1}"#).await, [REFUSED], "{body}");
    }
    let successes = [
        json!({ "error": null, "errors": [], "failed": 0 }),
        json!({ "status": "queued", "code": 0 }),
        json!([7, 8, 9]),
    ];
    for body in successes {
        assert_eq!(of_three(200, &body, json!({})).await, [DELIVERED; 3], "{body}");
    }
    let marked = json!({ "success": { "path": "stored", "equals": true } });
    assert_eq!(of_three(200, &json!({ "stored": true, "errors": ["a warning"] }), marked).await, [DELIVERED; 3]);
}

#[tokio::test]
async fn a_record_that_comes_back_with_a_status_of_its_own_is_delivered() {
    let record = r#"{"id":1,"status":"rejected","errors":2,"code":404}"#;
    for body in [record.to_owned(), format!("[{record}]"), format!(r#"{{"data":[{record}]}}"#)] {
        assert_eq!(outcomes(201, "application/json", &body, json!({}), record).await, [DELIVERED], "{body}");
    }
}

#[tokio::test]
async fn each_part_of_a_reply_is_about_its_own_record() {
    let parts = |statuses: [Value; 3]| Value::from_iter(statuses.map(|status| json!({ "status": status })));
    let one_fails = [DELIVERED, REFUSED, DELIVERED];
    let cases = [
        (207, parts([json!(201), json!(422), json!(200)]), one_fails),
        (207, json!({ "results": parts([json!("ok"), json!("failed"), json!("ok")]) }), one_fails),
        (
            200,
            json!({ "data": { "items": parts([json!("201 Created"), json!("400 Bad Request"), json!("200 OK")]) } }),
            one_fails,
        ),
        (207, parts([json!(201), json!(201), json!(200)]), [DELIVERED; 3]),
        (207, json!({ "record_errors": [] }), [DELIVERED; 3]),
        (207, parts([json!(500), json!(503), json!(500)]), [UNKNOWN; 3]),
        (207, json!({ "results": [{ "status": 400 }] }), [UNKNOWN; 3]),
        (
            207,
            json!([{ "id": "R2", "status": 400 }, { "id": "R1", "status": 200 }, { "id": "R3", "status": 200 }]),
            [UNKNOWN; 3],
        ),
        (207, json!("see the log"), [UNKNOWN; 3]),
    ];
    for (status, body, expected) in cases {
        assert_eq!(of_three(status, &body, json!({})).await, expected, "{body}");
    }
}

#[tokio::test]
async fn under_a_filter_an_entry_that_names_no_record_is_about_the_one_at_its_place() {
    let filter = json!({ "record_errors": { "path": "$.rows[?@.state == 'bad']" } });
    let rows =
        |states: &[&str]| json!({ "rows": Value::from_iter(states.iter().map(|state| json!({ "state": state }))) });
    assert_eq!(of_three(200, &rows(&["good", "good", "bad"]), filter.clone()).await, [DELIVERED, DELIVERED, REFUSED]);
    assert_eq!(of_three(207, &rows(&["good"; 3]), filter.clone()).await, [DELIVERED; 3]);
    assert_eq!(
        of_three(200, &rows(&["good", "bad"]), filter).await,
        [UNKNOWN; 3],
        "a place says nothing in a shorter list"
    );
}
