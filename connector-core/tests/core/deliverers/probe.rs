//! Asking the receiver with no record: for its layout, and for the end of an outage.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::http::StatusCode;
use connector_core::State;
use serde_json::{Value, json};

use super::receiver::{Heard, Receiver, registry_error};
use super::{BOTH, DELIVERED, Sender, THREE, WAITING, openg2p, success, with};
use crate::support::PEOPLE;

const SINGLE: &str = "No incoming_model_semantic_patterns row for register_id=x";
const LIST: &str = "INVALID_REQUEST";

/// A registry that says this to a probe. With `None` it is of a build that stores one.
async fn registry(model: Option<&'static str>) -> Receiver {
    let answer = move |heard: &Heard| match model.filter(|_| heard.is_probe()) {
        Some(message) => registry_error("REQ-VAL-000", message),
        None => success().to_string(),
    };
    Receiver::answering_probes_too(answer).await
}

fn probes_and_calls(registry: &Receiver) -> (usize, usize) {
    let probes = registry.heard().iter().filter(|heard| heard.is_probe()).count();
    (probes, registry.heard().len() - probes)
}

#[tokio::test]
async fn a_list_model_is_asked_before_the_first_call_and_again_when_the_target_changes() {
    let registry = registry(Some(LIST)).await;
    let delivery = with(openg2p(&registry.url), json!({ "query": { "register_id": "known", "site": 4 } }));
    let sender = Sender::new(&delivery).await;
    sender.send(THREE).await;
    sender.apply(&with(delivery.clone(), json!({ "batch_size": 9 })), json!({})).await.unwrap();
    sender.send(THREE).await;
    assert_eq!(probes_and_calls(&registry), (1, 2));
    sender.apply(&with(delivery, json!({ "data_model": "OTHER" })), json!({})).await.unwrap();
    sender.send(THREE).await;
    assert_eq!(probes_and_calls(&registry), (2, 3));

    let probe = &registry.heard()[0];
    let query = "data_model=HOUSEHOLD_V1&site=4&register_id=connector-probe&intake_form_id=connector-probe";
    assert_eq!(probe.head.uri.query(), Some(query));
    let signature = probe.json()["header"]["signature"].as_str().unwrap().to_owned();
    assert!(sender.key.verifies_detached_jws(&signature, br#"{"payload":{"connector_probe":"list"}}"#));
}

#[tokio::test]
async fn a_list_to_a_single_record_model_is_blocked_and_a_probe_that_was_stored_is_not_repeated() {
    for (model, probes) in [(Some(SINGLE), 4), (None, 1)] {
        let registry = registry(model).await;
        let sender = Sender::new(&openg2p(&registry.url)).await;
        assert!(sender.send(THREE).await.fault.unwrap().reason.contains("set `layout: single`"));
        sender.apply(&openg2p(&registry.url), json!({})).await.unwrap();
        for _ in 0..3 {
            assert!(sender.deliver_later().await.fault.is_some());
        }
        assert_eq!((sender.outcomes().await, probes_and_calls(&registry)), (vec![WAITING; 3], (probes, 0)));

        sender.apply(&with(openg2p(&registry.url), json!({ "layout": "single" })), json!({})).await.unwrap();
        sender.deliver_later().await;
        assert_eq!((sender.outcomes().await, probes_and_calls(&registry)), (vec![DELIVERED; 3], (probes, 3)));
    }
}

#[tokio::test]
async fn a_check_tells_whether_the_layout_fits_the_model() {
    let dci = |layout| json!({ "envelope": "dci", "reg_record_type": "Farmer", "layout": layout });
    let cases = [
        (Some(LIST), json!({}), true),
        (Some(SINGLE), json!({}), false),
        (None, json!({}), false),
        (Some(LIST), json!({ "layout": "single" }), false),
        (Some(SINGLE), json!({ "layout": "single" }), true),
        (Some(SINGLE), dci("list"), false),
        (Some(LIST), dci("single"), true),
        (Some("No incoming_model_key_paths row"), json!({ "layout": "single" }), false),
    ];
    for (model, settings, fits) in cases {
        let registry = registry(model).await;
        let sender = Sender::new(&with(openg2p(&registry.url), settings.clone())).await;
        assert_eq!(sender.rig.check(PEOPLE).await.unwrap().registry.ok, fits, "{model:?} {settings}");
        assert_eq!(probes_and_calls(&registry), (1, 0));
        let message = &registry.heard()[0].json()["message"];
        assert!(message.get("payload").unwrap_or(&message["search_response"][0]["data"]["reg_records"]).is_object());
    }
}

#[tokio::test]
async fn a_list_starts_at_200_records_and_grows_while_it_is_answered_quickly() {
    let registry = Receiver::always(200, success()).await;
    let sender = Sender::new(&with(openg2p(&registry.url), json!({ "batch_size": 500, "timeout": "10m" }))).await;
    sender.send(&json!(vec![json!({}); 1500]).to_string()).await;
    let size = |call: &Heard| call.json()["message"]["payload"].as_array().map(Vec::len).unwrap();
    assert_eq!(Vec::from_iter(registry.heard().iter().map(size)), [200, 200, 100, 400, 100, 500]);
}

#[tokio::test]
async fn what_died_in_an_outage_goes_again_when_a_probe_that_failed_passes_and_only_then() {
    for (kind, sees_the_outage) in BOTH.into_iter().flat_map(|kind| [(kind, true), (kind, false)]) {
        let is_down = Arc::new(AtomicBool::new(true));
        let down = is_down.clone();
        let receiver = Receiver::answering_probes_too(move |heard| {
            let is_probe = heard.is_probe() || heard.head.method == "HEAD";
            match (down.load(SeqCst) && (sees_the_outage || !is_probe), heard.is_probe()) {
                (true, _) => (StatusCode::BAD_GATEWAY, Value::Null.to_string()),
                (false, true) => (StatusCode::OK, registry_error("REQ-VAL-000", SINGLE)),
                (false, false) => (StatusCode::OK, success().to_string()),
            }
        })
        .await;
        let sender = Sender::new(&with(kind(&receiver.url), json!({ "layout": "single" }))).await;
        sender.send(r#"{"id":"R1"}"#).await;
        assert_eq!(sender.rig.deliver_rounds(PEOPLE, 9).await.calls, 4);
        is_down.store(false, SeqCst);
        sender.rig.deliver_rounds(PEOPLE, 2).await;
        assert_eq!(sender.records().await[0].state, if sees_the_outage { State::Delivered } else { State::Dead });
    }
}
