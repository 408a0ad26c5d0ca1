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
        ("application/xml", "<r><formId>7</formId><errors/><error></error><failed>0</failed></r>", DELIVERED),
        ("application/xml", "<r><status>ERROR</status></r>", UNKNOWN),
        ("application/xml", r#"<r success="false"/>"#, UNKNOWN),
        ("application/xml", "<s:Envelope><s:Fault><why>no</why></s:Fault></s:Envelope>", UNKNOWN),
        ("text/plain", "ERROR: no such table", UNKNOWN),
        ("text/plain", "Imported 3 rows with 0 errors", DELIVERED),
        ("application/x-ndjson", "{\"ok\":true}\n{\"ok\":true}\n{\"ok\":true}\n", DELIVERED),
        ("application/json", r#"{"ok":tr"#, UNKNOWN),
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
        json!({ "data": { "success": false } }),
        json!({ "result": { "status": "validation_error" } }),
        json!({ "response": { "errors": ["no"] } }),
        json!({ "response_header": { "response_status": "ERROR" } }),
        json!({ "resourceType": "OperationOutcome", "issue": [{ "severity": "error" }, { "severity": "warning" }] }),
        json!({ "status": "WARNING", "importCount": { "imported": 2, "ignored": 1 } }),
        json!({ "rejected": ["R2"] }),
        json!({ "success": 0 }),
        json!({ "hasErrors": true }),
        json!({ "status": "unauthorized" }),
        json!({ "code": 401, "message": "who?" }),
        json!({ "errors": [{ "error": "a" }, { "error": "b" }, { "error": "c" }] }),
        json!({ "errors": [{ "id": "R2", "message": "name is required" }] }),
        json!({ "failed": ["R1", "R2", "R3"] }),
        json!({ "data": null, "errors": [{ "message": "a" }, { "message": "b" }, { "message": "c" }] }),
        json!({ "data": { "add": { "userErrors": [{ "field": "email" }] } } }),
        json!({ "FailedRecordCount": 1 }),
        json!({ "UnprocessedItems": { "people": [{ "id": "R2" }] } }),
        json!({ "errcode": 40003 }),
        json!({ "errorMessage": "no memory" }),
        json!({ "header": { "status": "rjct" } }),
        json!(false),
    ];
    for body in failures {
        assert_eq!(of_three(200, &body, json!({})).await, [UNKNOWN; 3], "{body}");
        assert_eq!(outcomes(200, "application/json", &body, json!({}), r#"{"id":1}"#).await, [REFUSED], "{body}");
    }
    let successes = [
        json!({ "error": null, "errors": [], "failed": 0 }),
        json!({ "status": "queued", "code": 0 }),
        json!([7, 8, 9]),
        json!({ "id": 7, "code": "412" }),
        json!({ "error": "none" }),
        json!({ "errorCode": "000", "errorMessage": "Success", "ignoreErrors": true, "hasErrors": false }),
        json!({ "issue": [{ "severity": "warning", "code": "code-invalid" }] }),
        json!({ "error": { "code": 0, "message": "OK" }, "errors": { "count": 0, "items": [] } }),
    ];
    for body in successes {
        assert_eq!(of_three(200, &body, json!({})).await, [DELIVERED; 3], "{body}");
    }
    let marked = json!({ "success": { "path": "stored", "equals": true } });
    assert_eq!(of_three(200, &json!({ "stored": true, "errors": ["a warning"] }), marked).await, [DELIVERED; 3]);
}

#[tokio::test]
async fn a_record_that_comes_back_with_a_status_of_its_own_is_delivered() {
    let sent = |id| json!({ "id": id, "status": "Rejected", "errors": 2, "code": 404 });
    let paid = json!([{ "status": "failed" }]);
    let back = |id| json!({ "id": id, "status": "rejected", "errors": "2", "code": 404, "payments": paid });
    for body in [sent(1), back(1), json!([back(1)]), json!({ "data": [back(1)] }), json!({ "data": back(1) })] {
        let outcomes = outcomes(201, "application/json", &body, json!({}), &sent(1).to_string()).await;
        assert_eq!(outcomes, [DELIVERED], "{body}");
    }
    let two = json!([sent(1), sent(2)]).to_string();
    let body = json!({ "data": [back(2), back(1)] });
    assert_eq!(outcomes(201, "application/json", &body, json!({}), &two).await, [DELIVERED; 2]);
    let respelt = json!([1, 2].map(|id| json!({ "Id": id, "Status": "rejected", "Code": 404 })));
    assert_eq!(outcomes(201, "application/json", &respelt, json!({}), &two).await, [DELIVERED; 2]);
    let no_echo = json!([{ "id": 1, "status": "accepted" }, { "id": 2, "status": "rejected" }]);
    assert_eq!(outcomes(201, "application/json", &no_echo, json!({}), &two).await, [DELIVERED, REFUSED]);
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
            one_fails,
        ),
        (207, json!([{ "ref": "R2", "status": 400 }, { "status": 200 }, { "status": 200 }]), [UNKNOWN; 3]),
        (207, json!([{ "index": 2, "ok": false }, { "index": 3, "ok": true }, { "index": 1, "ok": true }]), one_fails),
        (200, json!([{ "id": 2, "ok": false }, { "id": 3, "ok": true }, { "id": 1, "ok": true }]), [UNKNOWN; 3]),
        (200, json!([{ "id": 1, "ok": true }, { "id": 2, "ok": false }, { "id": 3, "ok": true }]), one_fails),
        (200, json!({ "FailedRecordCount": 1, "Records": [{}, { "ErrorCode": "TooLarge" }, {}] }), one_fails),
        (200, json!([true, false, true]), one_fails),
        (200, json!({ "entry": (["201", "400", "200"].map(|it| json!({ "response": { "status": it } }))) }), one_fails),
        (200, json!({ "errors": true, "items": parts([json!(201), json!(400), json!(201)]) }), one_fails),
        (200, json!({ "status": 500, "items": parts([json!(201), json!(400), json!(201)]) }), [UNKNOWN; 3]),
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
    let shuffled = json!({ "rows": [{ "id": "R3", "state": "bad" }, { "id": "R1" }, { "id": "R2" }] });
    assert_eq!(of_three(200, &shuffled, filter.clone()).await, [DELIVERED, DELIVERED, REFUSED]);
    for silent in [rows(&[]), rows(&["good"]), json!("<multistatus/>")] {
        assert_eq!(of_three(207, &silent, filter.clone()).await, [UNKNOWN; 3], "{silent}");
    }
    assert_eq!(of_three(207, &rows(&["good"; 3]), filter.clone()).await, [DELIVERED; 3]);
    assert_eq!(
        of_three(200, &rows(&["good", "bad"]), filter).await,
        [UNKNOWN; 3],
        "a place says nothing in a shorter list"
    );
}

#[tokio::test]
async fn a_reply_that_fails_the_whole_call_delivers_none_of_its_parts() {
    let results = json!([{}, { "error": "no such village" }, {}]);
    for body in [json!({ "success": false, "results": results }), json!({ "error": "rolled back", "results": results })]
    {
        let outcomes = of_three(200, &body, json!({})).await;
        assert!(outcomes[1] == REFUSED && !outcomes.contains(&DELIVERED), "{body}");
    }
}
