use connector_core::Json;
use connector_core::crypto::PublicKey;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::deliverer::canonical_json;
use connector_core::engine::{Draft, Upload};
use connector_core::model::{Category, RecordFilter};
use serde_json::{Value, json};

use super::receiver::Receiver;
use super::{DELIVERED, REFUSED, Sender, THREE, UNKNOWN, WAITING, openg2p, problem, success, with};
use crate::support::PEOPLE;

/// Checks a signature as the registry does: over the value as it parsed it, written again.
fn verifies(key: &PublicKey, signature: &Value, signed: &Value) -> bool {
    let canonical = canonical_json(&Json::from_serialize(signed).unwrap()).unwrap();
    key.verifies_detached_jws(signature.as_str().unwrap(), canonical.as_bytes())
}

/// The one envelope that these settings send for one record, and the key that should have signed it.
async fn envelope(settings: Value) -> (Value, PublicKey) {
    let registry = Receiver::always(200, success()).await;
    let sender = Sender::new(&with(openg2p(&registry.url), settings)).await;
    sender.send(r#"{"id":"R1"}"#).await;
    (registry.heard()[0].json(), sender.key)
}

fn record() -> Value {
    json!({ "id": "R1", "register_mnemonic": "Household" })
}

fn refusal(code: &str, message: &str) -> Value {
    let header = json!({ "response_status": "ERROR", "response_error_code": code, "response_error_message": message });
    json!({ "response_header": header })
}

#[tokio::test]
async fn the_body_keeps_each_value_as_written_and_the_signature_covers_the_canonical_form() {
    let registry = Receiver::always(200, success()).await;
    let query = json!({ "query": { "register_id": "a&b", "intake_form_id": 7 } });
    let sender = Sender::new(&with(openg2p(&format!("{}/g2p/", registry.url)), query)).await;
    sender.send(r#"[{"é":"Zo\u00e9","fee":2.50,"tiny":1e-7},{"register_mnemonic":"Farmer"}]"#).await;

    let [call] = &registry.heard()[..] else { panic!("one call") };
    assert_eq!(call.head.uri, "/g2p/partner/ingest_data?data_model=HOUSEHOLD_V1&intake_form_id=7&register_id=a%26b");
    let first = r#"{"é":"Zo\u00e9","fee":2.50,"tiny":1e-7,"register_mnemonic":"Household"}"#;
    assert!(call.body.contains(&format!(r#""payload":[{first},{{"register_mnemonic":"Household"}}]"#)));
    let header = &call.json()["header"];
    assert_eq!((&header["sender_id"], &header["signature_algorithm"]), (&json!("coop-1"), &json!("ES256")));
    assert_eq!(header["message_id"], call.header("idempotency-key"));
    let signed = concat!(
        r#"{"payload":[{"fee":2.5,"register_mnemonic":"Household","tiny":1e-7,"é":"Zoé"},"#,
        r#"{"register_mnemonic":"Household"}]}"#
    );
    assert!(sender.key.verifies_detached_jws(header["signature"].as_str().unwrap(), signed.as_bytes()));
}

#[tokio::test]
async fn the_single_layout_makes_a_call_for_each_record_in_order() {
    let registry = Receiver::always(200, success()).await;
    let sender = Sender::new(&with(openg2p(&registry.url), json!({ "layout": "single" }))).await;
    sender.send(THREE).await;
    let sent = Vec::from_iter(registry.heard().iter().map(|call| call.json()));
    assert_eq!(Vec::from_iter(sent.iter().map(|it| &it["message"]["payload"]["id"])), ["R1", "R2", "R3"]);
    assert!(sent.iter().all(|it| verifies(&sender.key, &it["header"]["signature"], &it["message"])));
}

#[tokio::test]
async fn the_dci_envelope_is_signed_at_the_top() {
    let (sent, key) = envelope(json!({ "envelope": "dci", "reg_record_type": "Farmer", "layout": "single" })).await;
    let data = json!({ "reg_type": "Household", "reg_record_type": "Farmer", "reg_records": [record()] });
    assert_eq!(sent["message"], json!({ "search_response": [{ "data": data }] }));
    assert_eq!((&sent["header"]["sender_id"], &sent["header"]["total_count"]), (&json!("coop-1"), &json!(1)));
    assert!(verifies(&key, &sent["signature"], &sent["message"]));
}

#[tokio::test]
async fn where_the_records_and_signature_sit_and_what_is_signed_are_settings() {
    let signature = json!({ "at": "$.body.proof.jws", "over": ["header", "message"] });
    let (sent, key) = envelope(json!({ "records_at": "$.body.message.data.rows", "signature": signature })).await;
    assert_eq!(sent["message"], json!({ "data": { "rows": [record()] } }));
    assert!(verifies(&key, &sent["proof"]["jws"], &json!({ "header": sent["header"], "message": sent["message"] })));

    let (sent, key) = envelope(json!({ "signature": { "over": "message.payload" } })).await;
    assert!(verifies(&key, &sent["header"]["signature"], &json!([record()])));
}

#[tokio::test]
async fn a_pipeline_signs_with_its_own_key_if_it_has_one() {
    let own = SigningKey::generate(Algorithm::EdDsa);
    let (sent, connectors_key) = envelope(json!({ "signing_key": own.to_pem().expose(), "kid": "k1" })).await;
    let signature = &sent["header"]["signature"];
    // {"alg":"EdDSA","kid":"k1"}
    assert!(signature.as_str().unwrap().starts_with("eyJhbGciOiJFZERTQSIsImtpZCI6ImsxIn0.."));
    assert!(verifies(own.public_key(), signature, &sent["message"]));
    assert!(!verifies(&connectors_key, signature, &sent["message"]));
}

#[tokio::test]
async fn native_and_templated_replies_give_each_record_its_correlation_id() {
    let own_template = json!({ "success": { "path": "result", "equals": "ok" }, "correlation_id_path": "ref" });
    let cases = [
        (success(), json!({})),
        (json!({ "message": { "ack_status": "ACK", "error": null, "correlation_id": "c-1" } }), json!({})),
        (json!({ "header": { "status": "succ" }, "message": { "correlation_id": "c-1" } }), json!({})),
        (json!({ "result": "ok", "ref": "c-1" }), own_template),
    ];
    for (reply, settings) in cases {
        let sender = Sender::new(&with(openg2p(&Receiver::always(200, &reply).await.url), settings)).await;
        sender.send(THREE).await;
        assert_eq!(sender.outcomes().await, [DELIVERED; 3], "{reply}");
        assert!(sender.records().await.iter().all(|record| record.correlation_id.as_deref() == Some("c-1")));
    }
}

#[tokio::test]
async fn a_refused_sender_model_or_signature_shows_the_fix_and_its_records_wait() {
    let nack = json!({ "message": { "ack_status": "NACK", "error": { "code": "REQ-VAL-001" } } });
    let cases = [
        (200, refusal("REGP-ERR-001", "PARTNER_NOT_REGISTERED"), "check `sender`"),
        (200, refusal("REGP-ERR-002", "DATA_MODEL_NOT_FOUND"), "check `data_model`"),
        (200, refusal("REQ-VAL-001", "REQUEST_VALIDATION_ERROR"), "register our public key"),
        (200, refusal("REQ-VAL-000", "INVALID_REQUEST"), "check `layout`"),
        (200, refusal("REQ-VAL-000", "no incoming_model_key_paths"), "not set up for this register"),
        (200, nack, "register our public key"),
        (400, json!({ "errors": [{ "code": "G2P-REQ-102", "message": "Invalid Input." }] }), "cannot read the request"),
    ];
    for (status, reply, hint) in cases {
        let registry = Receiver::always(status, &reply).await;
        let sender = Sender::new(&with(openg2p(&registry.url), json!({ "batch_size": 2 }))).await;
        let fault = sender.send(THREE).await.fault.unwrap();
        assert_eq!((sender.outcomes().await, fault.category), (vec![WAITING; 3], Category::Configuration), "{reply}");
        assert!(fault.reason.contains(hint), "{}", fault.reason);
    }
}

#[tokio::test]
async fn only_a_success_marker_counts_as_a_delivery() {
    let cases = [
        (refusal("SYS-ERR-001", "UNEXPECTED_ERROR"), UNKNOWN),
        (refusal("500", "division by zero"), UNKNOWN),
        (refusal("TPL-ERR-004", ""), UNKNOWN),
        (json!({}), UNKNOWN),
        (json!("OK"), UNKNOWN),
        (refusal("VILLAGE-404", "no such village"), REFUSED),
        (with(success(), json!({ "header": { "status": "rjct" } })), REFUSED),
    ];
    for (reply, outcome) in cases {
        let sender = Sender::new(&openg2p(&Receiver::always(200, &reply).await.url)).await;
        sender.send(r#"{"id":"R1"}"#).await;
        assert_eq!(sender.outcomes().await, [outcome], "{reply}");
    }
}

#[tokio::test]
async fn large_integers_keep_their_digits_and_one_that_cannot_be_signed_fails_alone() {
    let records = r#"[{"nid":9007199254740993},{"nid":9007199254740992},{"nid":123456789012345678901234}]"#;
    let registry = Receiver::always(200, success()).await;
    let mapped = |nid| json!({ "id_path": "nid", "mapping": { "kind": "template", "template": { "nid": nid } } });
    let sender = Sender::with_settings(&openg2p(&registry.url), mapped(json!("$.nid"))).await;
    sender.send(records).await;
    assert_eq!(sender.outcomes().await, [DELIVERED, DELIVERED, REFUSED]);
    let error = sender.records().await.remove(2).error.unwrap();
    assert!(error.starts_with("`nid` is a whole number of over 64 bits") && error.contains("`as: string`"), "{error}");
    let (rig, all) = (&sender.rig, RecordFilter::all());
    let spec = rig.pipeline(PEOPLE).await.unwrap().spec;
    let previewed = rig.preview(&spec).await.unwrap().read(Upload::new(records)).await.unwrap();
    assert_eq!(previewed[2].outcome.as_ref().unwrap_err().1, error, "a trial shows what delivery does");
    assert_eq!(rig.try_draft(PEOPLE, &Draft::from(&spec), &all, 9).await.unwrap().failures[0].reason, error);
    let elsewhere = Draft::from(&spec.deliver_with("scripted"));
    assert_eq!(rig.try_draft(PEOPLE, &elsewhere, &all, 9).await.unwrap().fixed, 1);

    sender.apply(&openg2p(&registry.url), mapped(json!({ "$path": "$.nid", "as": "string" }))).await.unwrap();
    sender.deliver_later().await;
    let calls = Vec::from_iter(registry.heard().iter().map(|call| call.json()));
    let sent = calls.iter().flat_map(|call| call["message"]["payload"].as_array().unwrap());
    let ids = Vec::from_iter(sent.map(|record| record["nid"].to_string()));
    assert_eq!(ids, ["9007199254740993", "9007199254740992", r#""123456789012345678901234""#]);
}

#[tokio::test]
async fn wrong_settings_are_refused_with_their_key_and_the_fix() {
    let cases = [
        (json!({ "layout": null }), "layout", "has is_list set"),
        (json!({ "data_model": " " }), "data_model", "this is empty"),
        (json!({ "envelope": "dci" }), "reg_record_type", "add it"),
        (json!({ "reg_record_type": "Farmer" }), "reg_record_type", "add `envelope: dci`"),
        (json!({ "records_at": "header.rows" }), "records_at", "cannot go in the header"),
        (json!({ "signature": { "over": "body" } }), "signature.over", "not a part of the envelope"),
        (json!({ "signature": { "over": "header" } }), "signature.at", "inside what it covers"),
        (json!({ "signature": { "at": "header.sender_id" } }), "signature.at", "something else is there"),
        (json!({ "query": { "data_model": "X" } }), "query.data_model", "already sets this"),
        (json!({ "signing_key": "not a key" }), "signing_key", "PEM"),
    ];
    for (wrong, key, hint) in cases {
        let problem = problem(&with(openg2p("http://127.0.0.1"), wrong), json!({})).await;
        assert_eq!(problem.key, format!("delivery.{key}"));
        assert!(problem.message.contains(hint), "{problem}");
    }
    for key in ["sender", "register"] {
        let problem = problem(&openg2p("http://127.0.0.1"), json!({ key: null })).await;
        assert!(problem.key == key && problem.message.contains("registry needs this"), "{problem}");
    }
}
