use axum::http::StatusCode;
use connector_core::State;
use serde_json::json;

use super::receiver::Receiver;
use super::{DELIVERED, REFUSED, Sender, THREE, UNKNOWN, http, problem, with};
use crate::support::PEOPLE;

#[tokio::test]
async fn a_batch_goes_as_one_array_with_a_signature_over_its_exact_bytes() {
    let receiver = Receiver::always(201, json!({ "correlation_id": "c-1" })).await;
    let sender = Sender::new(&http(&receiver.url)).await;
    let records = r#"[{"z":2.50,"é":"Zo\u00e9\u0000"},{"nid":123456789012345678901234,"tiny":1e-7}]"#;
    sender.send(records).await;
    let [call] = &receiver.heard()[..] else { panic!("one call") };
    assert_eq!((call.head.method.as_str(), call.body.as_str()), ("POST", records));
    assert_eq!(call.header("content-type"), "application/json");
    assert!(sender.key.verifies_detached_jws(call.header("x-signature"), records.as_bytes()));
    for record in sender.records().await {
        assert_eq!((record.state, record.correlation_id.as_deref()), (State::Delivered, Some("c-1")));
        assert_eq!(record.call.unwrap().to_string(), call.header("idempotency-key"));
    }
}

#[tokio::test]
async fn method_headers_layout_and_wrapping_are_settings() {
    let receiver = Receiver::always(200, json!({ "job": { "id": 77 } })).await;
    let settings = json!({
        "method": "PUT", "layout": "single", "records_at": "data.item", "headers": { "X-Programme": "cash" },
        "correlation_id_path": "job.id", "authentication": { "kind": "basic", "username": "a", "password": "b" },
    });
    let sender = Sender::new(&with(http(&receiver.url), settings)).await;
    sender.send(THREE).await;
    let calls = receiver.heard();
    let bodies = Vec::from_iter(calls.iter().map(|call| call.json()));
    assert_eq!(bodies, ["R1", "R2", "R3"].map(|id| json!({ "data": { "item": { "id": id } } })));
    assert_eq!(calls[0].head.method, "PUT");
    assert_eq!((calls[0].header("x-programme"), calls[0].header("authorization")), ("cash", "Basic YTpi"));
    assert_eq!(sender.records().await[2].correlation_id.as_deref(), Some("77"));
}

#[tokio::test]
async fn a_success_marker_tells_delivery_from_refusal_and_doubt() {
    for (reply, outcome) in [(r#"{"ok":true}"#, DELIVERED), (r#"{"ok":false}"#, REFUSED), ("{}", UNKNOWN)] {
        let receiver = Receiver::always(200, reply).await;
        let delivery = with(http(&receiver.url), json!({ "success": { "path": "ok", "equals": true } }));
        let sender = Sender::new(&delivery).await;
        sender.send(r#"{"id":"R1"}"#).await;
        assert_eq!(sender.outcomes().await, [outcome], "{reply}");
    }
}

#[tokio::test]
async fn refused_records_are_found_by_place_or_by_value() {
    let results = json!({ "results": [{ "ref": "R1", "ok": true }, { "ref": "R2", "ok": false, "why": "no" }] });
    let cases = [
        (json!({ "path": "errors", "record": "row", "counts_from": 1 }), json!({ "errors": [{ "row": "2" }] })),
        (json!({ "path": "failed" }), json!({ "failed": [1] })),
        (json!({ "path": "$.results[?@.ok == false]", "record": "ref", "matches": "id", "reason": "why" }), results),
    ];
    for (record_errors, reply) in cases {
        let receiver = Receiver::always(200, &reply).await;
        let sender = Sender::new(&with(http(&receiver.url), json!({ "record_errors": record_errors }))).await;
        sender.send(THREE).await;
        assert_eq!(sender.outcomes().await, [DELIVERED, REFUSED, DELIVERED], "{reply}");
    }
}

#[tokio::test]
async fn an_error_that_names_no_record_of_the_call_delivers_none_by_guesswork() {
    let refusal = |call: &super::receiver::Heard| call.body.contains("R3").then(|| json!([{ "index": 9 }]));
    let receiver = Receiver::answering(move |call| json!({ "record_errors": refusal(call) }).to_string()).await;
    let sender = Sender::new(&http(&receiver.url)).await;
    sender.send(THREE).await;
    assert_eq!(sender.outcomes().await, [UNKNOWN; 3]);
    sender.deliver_later().await;
    assert_eq!(sender.rig.states(PEOPLE).await, "delivered delivered failed");
}

#[tokio::test]
async fn the_receivers_words_are_kept_short_on_one_line_and_without_our_token() {
    let echo = |token: &str| (StatusCode::BAD_REQUEST, format!("you sent\n{token}\u{1b}[2J{}", "x".repeat(9000)));
    let receiver = Receiver::answering(move |call| echo(call.header("authorization"))).await;
    let login = json!({ "authentication": { "kind": "static_token", "token": "CANARY-token" } });
    let sender = Sender::new(&with(http(&receiver.url), login)).await;
    sender.send(r#"{"id":"R1"}"#).await;
    let error = sender.records().await.remove(0).error.unwrap();
    assert!(error.contains("you sent") && error.len() < 400, "{error}");
    assert!(!error.contains("CANARY") && !error.contains(char::is_control), "{error}");
}

#[tokio::test]
async fn wrong_settings_are_refused_with_their_key_and_the_fix() {
    let cases = [
        (json!({ "headers": { "X-Api-Key": "k" } }), "headers.X-Api-Key", "`{ env: NAME }`"),
        (json!({ "headers": { "Idempotency-Key": "k" } }), "headers.Idempotency-Key", "sets this header itself"),
        (json!({ "headers": { "X-Note": "a\r\nb: c" } }), "headers.X-Note", "remove the line break"),
        (json!({ "records_at": "$.items[*]" }), "records_at", "a row of keys"),
        (json!({ "record_errors": { "counts_from": 2 } }), "record_errors.counts_from", "0 or 1"),
        (json!({ "success": { "path": "ok", "equals": [] } }), "success.equals", "give text"),
        (json!({ "method": "GET" }), "method", "POST"),
    ];
    for (wrong, key, hint) in cases {
        let problem = problem(&with(http("http://127.0.0.1"), wrong), json!({})).await;
        assert_eq!(problem.key, format!("delivery.{key}"));
        assert!(problem.message.contains(hint), "{problem}");
    }
}
