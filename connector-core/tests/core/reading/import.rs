use connector_core::manifest::{Import, Manifest, import, to_yaml};
use serde_json::{Value, json};

/// As `GET /connectors` gives it: no secrets, and JSON inside strings.
pub(super) fn webhook() -> Value {
    json!({
        "connector_id": "6f1c1c0e-8d0b-4a57-9d55-0c3f0c6d2a11", "name": "Partner MIS", "platform": "mis",
        "transport_type": "webhook", "webhook_path_slug": "partner-mis", "webhook_verifier": "hmac_sha256",
        "enabled": true, "paused": false, "auth_type": "none", "auth_secret_json": null, "poll_config_json": "",
        "data_model_mnemonic": "HOUSEHOLD_V1", "g2p_sender_id": "coop-1", "g2p_register_mnemonic": "Household",
        "mapper_expression": "{national_id: nid}", "source_config_json": "{\"data_path\": \"event.record\"}",
        "created_at": "2026-01-05T08:00:00", "last_poll_status": "ok",
    })
}

fn odk() -> Value {
    let source = json!({ "base_url": "https://central.example", "project_id": "3", "form_id": "household",
        "page_size": 100, "resolve_nav_links": true, "incremental_mode": "timestamp" });
    json!({
        "connector_id": "odk-1", "name": "Enquête 2026", "transport_type": "odk_central", "max_in_flight": 4,
        "data_model_mnemonic": "HOUSEHOLD_V1", "g2p_sender_id": "odk", "g2p_register_mnemonic": "Household",
        "source_config_json": source.to_string(), "poll_config_json": r#"{"poll_interval_seconds": 600}"#,
        "auth_type": "odk_session", "auth_secret_json": r#"{"email": "reader@example.org", "password": "CANARY"}"#,
        "validation_schema_json": r#"{"required": ["__id"]}"#,
    })
}

fn imported(document: &Value) -> Import {
    import(document.to_string().as_bytes(), Some("http://127.0.0.1:8002")).unwrap()
}

fn noted(import: &Import) -> Vec<&str> {
    import.notes.iter().map(|note| note.key.as_str()).collect()
}

#[test]
fn a_webhook_keeps_its_id_and_slug_and_refers_to_its_secret() {
    let import = imported(&webhook());
    let spec = json!(import.pipelines[0]);
    assert_eq!((&spec["id"], &spec["slug"]), (&webhook()["connector_id"], &json!("partner-mis")));
    let verify = json!({ "kind": "hmac_sha256", "secret": { "env": "PARTNER_MIS_WEBHOOK_SECRET" } });
    assert_eq!(spec["transport"], json!({ "kind": "webhook", "verify": verify }));
    assert_eq!(spec["mapping"]["expression"], "not_null(event.record, data, @) | {national_id: nid}");
    assert_eq!((&spec["delivery"]["layout"], &spec["sender"]), (&json!("single"), &json!("coop-1")));
    assert_eq!(noted(&import), ["webhook_verifier", "webhook_secret", "source_event_id"]);
}

#[test]
fn what_is_not_carried_from_an_odk_pipeline_is_listed_without_its_secret() {
    let import = imported(&odk());
    let spec = json!(import.pipelines[0]);
    let transport = json!({ "kind": "odk_central", "url": "https://central.example", "project": 3,
        "form": "household", "page_size": 100, "interval": "10m" });
    assert_eq!(spec["transport"], transport);
    let login = json!({ "kind": "session", "username": "reader@example.org", "password": "CANARY" });
    assert_eq!((&spec["authentication"], &spec["schema"]), (&login, &json!({ "required": ["__id"] })));
    let keys = ["password", "poll_state_json", "validation_schema_json", "max_in_flight"];
    assert_eq!(noted(&import), [&keys[..], &["source_config_json.incremental_mode"]].concat());
    assert!(!format!("{import:?}").contains("CANARY"));
}

#[test]
fn one_pipeline_a_list_and_a_page_all_give_a_manifest_that_reads_back() {
    let both = json!([webhook(), odk()]);
    for (document, count) in [(webhook(), 1), (both.clone(), 2), (json!({ "items": both, "total": 2 }), 2)] {
        let pipelines = imported(&document).pipelines;
        assert_eq!(pipelines.len(), count);
        assert_eq!(Manifest::parse(&to_yaml(&pipelines).unwrap()).unwrap().pipelines(), pipelines);
    }
}

#[test]
fn a_slug_that_is_made_never_takes_a_partners_address() {
    let mut namesake = odk();
    namesake["name"] = "Partner MIS".into();
    let slugs: Vec<_> = imported(&json!([namesake, webhook()])).pipelines.into_iter().map(|spec| spec.slug).collect();
    assert_eq!(slugs, ["partner-mis-2", "partner-mis"]);
}

#[test]
fn a_transport_with_no_counterpart_costs_only_its_own_pipeline() {
    let import = imported(&json!([{ "name": "Stream", "transport_type": "kafka_consumer" }, webhook()]));
    assert_eq!(import.pipelines.len(), 1);
    assert!(
        import.notes[0].to_string().starts_with("pipeline `stream`: `transport_type`: there is no `kafka_consumer`")
    );
}

#[test]
fn other_json_is_refused_with_what_to_give() {
    for text in ["", "<html>", "{}", "[1]", r#"{"detail": "Not Found"}"#] {
        assert!(import(text.as_bytes(), None).unwrap_err().to_string().contains("GET /connectors"), "{text}");
    }
}

#[test]
fn the_switch_that_signs_the_payload_alone_is_carried() {
    for (signs, signature) in [(true, json!({ "over": "message.payload" })), (false, Value::Null)] {
        let mut connector = webhook();
        connector["source_config_json"] = json!({ "sign_registry_payload": signs }).to_string().into();
        let import = imported(&connector);
        assert_eq!(json!(import.pipelines[0])["delivery"]["signature"], signature);
        assert!(!noted(&import).iter().any(|key| key.contains("sign_registry_payload")));
    }
}
