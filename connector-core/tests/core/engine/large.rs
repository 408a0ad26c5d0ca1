//! Payloads that take several commits, and those that are past a limit.

use connector_core::engine::{Pushes, ReplayOptions, Upload};
use connector_core::model::RecordFilter;
use connector_core::{Connector, Delivery, ErrorKind, Json, State, Store};
use serde_json::{Value, json};

use crate::support::{PEOPLE, Rig, people};

/// Records that are too much for one commit, so that what comes before and after them is in different ones.
fn filler() -> impl Iterator<Item = Value> {
    (0..6).map(|nth| json!({ "id": nth, "photo": "x".repeat(900_000) }))
}

fn around(first: Value, last: Value) -> Value {
    [first].into_iter().chain(filler()).chain([last]).collect()
}

#[tokio::test]
async fn a_large_payload_has_one_receipt_and_its_body_and_a_resend_is_all_duplicates() {
    let rig = Rig::with(people()).await;
    let body = around(json!({ "id": "A", "size": 1 }), json!({ "id": "A", "size": 2 })).to_string();
    let send = async |key: &str| rig.push_bytes(PEOPLE, Upload::new(body.clone()).idempotency_key(key)).await.unwrap();
    let receipt = send("first").await;
    assert_eq!((receipt.records, receipt.duplicates, receipt.rejects), (8, 0, 0));
    assert!(rig.payload_with_body(receipt.payload_id).await.unwrap().body.unwrap() == body);
    assert_eq!(send("first").await, receipt);
    assert_eq!(send("second").await.duplicates, 8);

    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 8);
    assert_eq!(rig.taken().last().unwrap(), r#"{"id":"A","size":2}"#);
    assert!(rig.receiver.calls().iter().all(|call| call.records.len() <= 6), "a batch is bounded by its bytes");
    assert_eq!(rig.ledger(PEOPLE).await.received, 16);
}

#[tokio::test]
async fn rows_with_one_id_are_twins_however_far_apart() {
    let rig = Rig::with(people()).await;
    let filler = String::from_iter((0..6).map(|id| format!("{id},{}\n", "x".repeat(900_000))));
    let table = Upload::new(format!("id,name\nb,Zoé\n{filler}b,Amina\n")).file_name("a.csv");
    let receipt = rig.push_bytes(PEOPLE, table).await.unwrap();
    assert_eq!((receipt.records, receipt.rejects), (6, 2));
    assert!(rig.all(PEOPLE).await[0].error.as_ref().unwrap().starts_with("row 9 has the same id"));
}

#[tokio::test]
async fn a_large_body_that_breaks_off_leaves_one_reject_and_none_of_its_records() {
    let rig = Rig::with(people()).await;
    let mut body = Value::from_iter(filler()).to_string();
    body.truncate(body.len() - 9);
    assert!(rig.push_bytes(PEOPLE, Upload::new(body)).await.unwrap().unreadable.is_some());
    assert_eq!(rig.states(PEOPLE).await, "dead");
}

#[tokio::test]
async fn rejects_that_turn_out_to_hold_much_are_each_replayed_whole_and_in_order() {
    let rig = Rig::with(people().records_path("wrong")).await;
    let small = |size| json!({ "items": [{ "id": "A", "size": size }] });
    for envelope in [small(1), json!({ "items": around(json!({ "id": "B" }), json!({ "id": "C" })) }), small(2)] {
        assert_eq!(rig.push(PEOPLE, &envelope).await.unwrap().rejects, 1);
    }
    rig.apply(people().records_path("items")).await.unwrap();
    let replayed = rig.replay(PEOPLE, &RecordFilter::all().state(State::Dead), ReplayOptions::default()).await;
    assert_eq!(replayed.unwrap().replayed, 3);
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 10);
    assert_eq!(rig.taken().last().unwrap(), r#"{"id":"A","size":2}"#);
    assert_eq!(rig.ledger(PEOPLE).await.count(State::Superseded), 3);
}

#[tokio::test]
async fn a_payload_with_too_many_rejects_is_refused_and_nothing_is_stored() {
    let rig = Rig::with(people()).await;
    let error = rig.push(PEOPLE, &vec![7; 100_001]).await.unwrap_err();
    assert!(error.kind() == ErrorKind::TooLarge && error.to_string().contains("over 100000 items"), "{error}");
    assert_eq!(rig.ledger(PEOPLE).await.received, 0);
    assert!(rig.payloads(PEOPLE, None, 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_sample_is_refused_where_its_records_come_to_too_much() {
    let rig = Rig::new().await;
    let preview = rig.preview(&people()).await.unwrap();
    let sample = || Upload::new(Value::from_iter((0..100).map(|id| json!({ "id": id }))).to_string());
    assert_eq!(preview.read_within(sample(), 1000).await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(preview.read_within(sample(), 1 << 20).await.unwrap().len(), 100);
}

#[tokio::test]
async fn what_a_large_payload_left_when_it_was_cut_short_goes_before_an_erasure_answers() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let sink = |_: Delivery<Json>| async { Ok(()) };
    let rig = Connector::builder(store.clone()).deliver_fn("scripted", sink).build().await.unwrap();
    rig.apply(people()).await.unwrap();
    let key = rig.push(PEOPLE, &json!({ "id": "A" })).await.unwrap().payload_id.pipeline();
    let has_unfinished = async || store.counts(&[key]).await.unwrap()[0].has_unfinished;
    let people = Value::from_iter([json!({ "id": "B" })].into_iter().chain(filler()).chain(filler()));
    tokio::select! {
        _ = rig.push_all(Pushes::new().with(PEOPLE, &people)) => panic!("it was stored unseen"),
        () = async { while !has_unfinished().await {} } => {}
    }
    assert_eq!(rig.erase(PEOPLE, "B").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!has_unfinished().await);
}
