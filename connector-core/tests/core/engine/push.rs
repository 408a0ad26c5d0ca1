use std::sync::{Arc, Mutex};

use connector_core::engine::{ApplyOptions, Pushes, Upload};
use connector_core::manifest::Manifest;
use connector_core::model::Limits;
use connector_core::{Delivery, ErrorKind, Failure, PipelineSpec};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Finding {
    finding_id: String,
    work_order: String,
    quote: String,
}

async fn two_connectors() -> Rig {
    let manifest = "pipelines:
      - { slug: findings, transport: { kind: push }, delivery: { kind: scripted } }
      - { slug: notes, transport: { kind: push }, delivery: { kind: scripted } }";
    let rig = Rig::new().await;
    rig.apply_all(Manifest::parse(manifest).unwrap().pipelines(), ApplyOptions::default()).await.unwrap();
    rig
}

#[tokio::test]
async fn typed_findings_handed_over_by_name_reach_a_function() {
    let archive = Arc::new(Mutex::new(Vec::new()));
    let shelf = archive.clone();
    let rig = Rig::built(|builder| {
        builder.deliver_fn("archive", move |delivery: Delivery<Finding>| {
            shelf.lock().unwrap().push((delivery.record_id(), delivery.value().clone()));
            async { Ok::<_, Failure>(()) }
        })
    })
    .await;
    rig.apply(PipelineSpec::push("findings").deliver_with("archive")).await.unwrap();
    let [finding_id, work_order, quote] = ["F-1", "WO-1001", "bearing noise on SN-4471"].map(str::to_owned);
    let finding = Finding { finding_id, work_order, quote };

    let receipts = rig.push_all(Pushes::new().with("findings", &[&finding]).strict()).await.unwrap();
    assert!(archive.lock().unwrap().is_empty(), "nothing is sent at the moment of receipt");
    rig.deliver_due("findings").await.unwrap();
    assert_eq!(*archive.lock().unwrap(), [(receipts["findings"].record_ids().next().unwrap(), finding)]);
}

#[tokio::test]
async fn a_connector_that_got_nothing_is_skipped_or_under_strict_named() {
    let rig = two_connectors().await;
    let pushes = || Pushes::new().with("findings", &with_ids(&["F-1"])).with("notes", &json!([]));
    let error = rig.push_all(pushes().strict()).await.unwrap_err();
    assert!(error.to_string().contains("`notes`"), "{error}");
    assert_eq!(rig.ledger("findings").await.received, 0);
    assert_eq!(Vec::from_iter(rig.push_all(pushes()).await.unwrap().into_keys()), ["findings"]);
}

#[tokio::test]
async fn an_undeclared_name_is_an_error_and_nothing_is_stored() {
    let rig = two_connectors().await;
    let error =
        rig.push_all(Pushes::new().with("findings", &json!({})).with("fnidings", &json!({}))).await.unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("fnidings"), "{error}");
    assert_eq!(rig.ledger("findings").await.received, 0);
}

#[tokio::test]
async fn envelopes_are_opened_annotations_yield_to_the_record_and_what_does_not_fit_is_kept() {
    let rig = Rig::with(people().records_path("data.items").annotate("programme", "cash")).await;
    let items = json!([{ "id": "A" }, { "id": "B", "programme": "food" }, 7, { "no": "id" }]);
    let receipt = rig.push(PEOPLE, &json!([{ "data": { "items": items } }, { "data": {} }])).await.unwrap();
    assert_eq!((receipt.records, receipt.rejects), (2, 3));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"id":"A","programme":"cash"}"#, r#"{"id":"B","programme":"food"}"#]);
    assert_eq!(rig.states(PEOPLE).await, "delivered delivered dead dead dead");
}

#[tokio::test]
async fn the_payload_is_kept_byte_for_byte_and_values_arrive_as_written() {
    let rig = Rig::with(people()).await;
    let record = r#"{"id":123456789012345678901234,"fee":2.50,"tiny":1e-7,"code":"007","nul":"\u0000","ñ":"Zoë"}"#;
    let body = format!("\u{feff} {record}\r\n\r\n{{\"id\":123456789012345678901235}}\n");
    let receipt = rig.push_bytes(PEOPLE, Upload::new(body.clone()).file_name("people.jsonl")).await.unwrap();
    assert_eq!(rig.payload_with_body(receipt.payload_id).await.unwrap().body.unwrap(), body);
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken()[0], record);
    assert_eq!(rig.calls_made(), ["123456789012345678901234 123456789012345678901235"]);
}

#[tokio::test]
async fn a_payload_past_the_limit_is_refused_and_a_record_past_it_costs_only_itself() {
    let mut limits = Limits::default();
    (limits.payload_bytes, limits.record_bytes, limits.depth) = (400, 60, 3);
    let rig = Rig::built(|builder| builder.limits(limits)).await;
    rig.apply(people()).await.unwrap();
    let error = rig.push(PEOPLE, &json!({ "id": "x".repeat(400) })).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    let mixed = json!([{ "id": "x".repeat(60) }, { "id": "A" }, { "id": "B", "deep": [[[[1]]]] }]);
    rig.push(PEOPLE, &mixed).await.unwrap();
    assert_eq!(rig.states(PEOPLE).await, "dead waiting dead");
}

#[tokio::test(flavor = "multi_thread")]
async fn pushes_that_share_a_commit_each_get_their_own_receipt() {
    let rig = Rig::with(people()).await;
    let push = |nth: usize| {
        let connector = rig.connector.clone();
        tokio::spawn(async move { connector.push(PEOPLE, &with_ids(&[&format!("P{nth}"), "shared"])).await.unwrap() })
    };
    let mut duplicates = 0;
    for (nth, task) in Vec::from_iter((0..40).map(push)).into_iter().enumerate() {
        let receipt = task.await.unwrap();
        let first = rig.trace(receipt.record_ids().next().unwrap()).await.unwrap();
        assert_eq!((first.record.external_id, first.record.payload), (Some(format!("P{nth}")), receipt.payload_id));
        duplicates += receipt.duplicates;
    }
    assert_eq!((duplicates, rig.ledger(PEOPLE).await.received), (39, 80));
}
