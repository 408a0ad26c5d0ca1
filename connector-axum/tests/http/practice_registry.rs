//! The practice registry, and the main job from the webhook to it.

use axum::Router;
use connector_axum::practice_registry::PracticeRegistry;
use connector_core::crypto::{Algorithm, SigningKey, detached_jws};
use connector_core::engine::Paging;
use connector_core::model::{Category, Record, RecordFilter};
use connector_core::secret::MasterKey;
use connector_core::signer::Signer;
use connector_core::testing::TestClock;
use connector_core::{Connector, State};
use serde_json::{Value, json};
use tokio::net::TcpListener;

async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn registry_and_key() -> (PracticeRegistry, SigningKey) {
    let key = SigningKey::generate(Algorithm::Es256);
    (PracticeRegistry::new(&key.public_key_pem(), "coop-1").unwrap(), key)
}

async fn households_to(registry: &PracticeRegistry, key: SigningKey, layout: &str) -> Connector {
    let builder = Connector::builder(connector_sqlite::open_in_memory().await.unwrap()).clock(TestClock::default());
    let connector = builder.master_key(MasterKey::generate().unwrap()).signing_key(key).build().await.unwrap();
    let url = serve(registry.router()).await;
    let spec = json!({
        "slug": "households", "id_path": "id", "sender": "coop-1", "register": "Household",
        "transport": { "kind": "webhook", "verify": { "kind": "shared_token", "secret": "partner-token" } },
        "delivery": { "kind": "openg2p", "url": url, "data_model": "V1", "layout": layout, "batch_size": 250 },
    });
    connector.apply(serde_json::from_value(spec).unwrap()).await.unwrap();
    connector
}

async fn records(connector: &Connector) -> Vec<Record> {
    let mut records = Vec::<Record>::new();
    loop {
        let paging = Paging::oldest(1_000).after(records.last().map(|record| record.id));
        match connector.records("households", &RecordFilter::all(), paging).await.unwrap() {
            page if page.is_empty() => return records,
            page => records.extend(page),
        }
    }
}

#[tokio::test]
async fn records_posted_to_the_webhook_arrive_once_each_in_order_and_show_their_correlation_id() {
    for (layout, count) in [("list", 10_000), ("single", 300)] {
        let (registry, key) = registry_and_key();
        let connector = households_to(&registry, key, layout).await;
        let webhook = serve(connector_axum::webhooks(&connector)).await + "/webhook/by-slug/households";
        let fields = |id| format!(r#""id":{id},"ስም":"Zoé 😀","fee":2.50,"rate":1e-7"#);
        let households = Vec::from_iter((0..count).map(|id| format!("{{{}}}", fields(id))));
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        // The partner sends its first payload twice.
        for payload in households.chunks(1_000).chain(households.chunks(1_000).take(1)) {
            let request = client.post(&webhook).bearer_auth("partner-token").body(format!("[{}]", payload.join(",")));
            assert_eq!(request.send().await.unwrap().status(), 200);
        }
        connector.deliver_due("households").await.unwrap();

        let expected = (0..count).map(|id| format!(r#"{{{},"register_mnemonic":"Household"}}"#, fields(id)));
        assert!(registry.accepted().into_iter().map(String::from).eq(expected), "{layout}");
        let records = records(&connector).await;
        assert_eq!(records.len(), count);
        assert!(records.iter().all(|record| record.state == State::Delivered));
        let mut calls = Vec::from_iter(records.into_iter().map(|record| record.correlation_id.unwrap()));
        calls.dedup();
        // The first batch goes as 200 and 50.
        assert_eq!(calls.len(), if layout == "list" { count / 250 + 1 } else { count });
    }
}

#[tokio::test]
async fn a_record_that_its_rule_refuses_fails_alone() {
    let (registry, key) = registry_and_key();
    let registry = registry.refuse_when(|record| record.as_str().contains("H-2").then(|| "no such village".into()));
    let connector = households_to(&registry, key, "list").await;
    connector.push("households", &json!([{ "id": "H-1" }, { "id": "H-2" }, { "id": "H-3" }])).await.unwrap();
    assert_eq!(connector.deliver_due("households").await.unwrap().delivered, 2);
    let refused = &records(&connector).await[1];
    assert_eq!(refused.category, Some(Category::Permanent));
    assert!(refused.error.as_ref().unwrap().ends_with("no such village"));
    assert_eq!(registry.accepted().len(), 2);
}

#[tokio::test]
async fn it_takes_only_what_its_sender_signed_in_canonical_form() {
    let (registry, key) = registry_and_key();
    let url = serve(registry.router()).await;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let sent = r#"{"payload":[{"z":2.50,"a":1}]}"#;
    let canonical = r#"{"payload":[{"a":1,"z":2.5}]}"#;
    let stranger = SigningKey::generate(Algorithm::Es256);
    let cases = [
        ("", "coop-1", &key, canonical, "REGP-ERR-002"),
        ("V1", "coop-2", &key, canonical, "REGP-ERR-001"),
        ("V1", "coop-1", &stranger, canonical, "REQ-VAL-001"),
        ("V1", "coop-1", &key, sent, "REQ-VAL-001"),
        ("V1", "coop-1", &key, canonical, ""),
    ];
    for (model, sender, key, signed, code) in cases {
        let signature = detached_jws(key, signed.as_bytes(), None).await.unwrap();
        let header = json!({ "message_id": "m-1", "sender_id": sender, "signature": signature });
        let request = client.post(format!("{url}/partner/ingest_data?data_model={model}"));
        let response = request.body(format!(r#"{{"header":{header},"message":{sent}}}"#)).send().await.unwrap();
        assert_eq!(response.status(), 200);
        let reply: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
        assert_eq!(reply["response_header"]["response_error_code"], code);
        assert_eq!(registry.accepted().len(), usize::from(code.is_empty()));
    }
}
