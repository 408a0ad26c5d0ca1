use std::error::Error as _;
use std::sync::atomic::{AtomicU64, Ordering};

use connector_core::engine::Pushes;
use connector_core::{Bytes, ErrorKind, Json};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::eventually;
use crate::support::{PEOPLE, Rig, people, with_ids};

#[tokio::test]
async fn a_long_iterator_is_stored_in_order_with_one_receipt() {
    let rig = Rig::with(people()).await;
    let values = (0..3000).chain([5]).map(|id| json!({ "id": id, "note": "x".repeat(500) })).chain([json!(7)]);
    let connector = rig.connector.clone();
    let sum = tokio::spawn(async move { connector.push_stream(PEOPLE, values).await }).await.unwrap().unwrap();
    assert_eq!((sum.values, sum.records, sum.duplicates, sum.rejects), (3002, 3000, 1, 1));
    assert!(rig.payloads(PEOPLE, None, 1000).await.unwrap().iter().all(|payload| payload.size <= 512 << 10));
    let ids = rig.all(PEOPLE).await.into_iter().map(|record| record.external_id.unwrap());
    assert!(ids.eq((0..1000).map(|id| id.to_string())));
}

#[tokio::test]
async fn a_stream_is_taken_no_faster_than_it_is_stored() {
    let rig = Rig::with(people()).await;
    let most_ahead = AtomicU64::new(0);
    let values = stream::iter(0..100).then(async |id| {
        most_ahead.fetch_max(id - rig.status(PEOPLE).await.unwrap().received, Ordering::Relaxed);
        json!({ "id": id, "photo": "x".repeat(100_000) })
    });
    assert_eq!(rig.push_stream(PEOPLE, values).await.unwrap().records, 100);
    assert!((1..=6).contains(&most_ahead.into_inner()));
}

#[tokio::test]
async fn a_value_does_not_wait_for_the_next() {
    let rig = Rig::with(people()).await;
    let endless = stream::iter([json!({ "id": 1 })]).chain(stream::pending());
    tokio::select! {
        _ = rig.push_stream(PEOPLE, endless) => panic!("it ended"),
        () = eventually(async || rig.status(PEOPLE).await.unwrap().received == 1) => {}
    }
}

#[tokio::test]
async fn an_error_ends_it_and_tells_how_far_it_came() {
    let rig = Rig::with(people()).await;
    let lines = [r#"{"id":1}"#, r#"{"id":2}"#, "Abebe", r#"{"id":4}"#];
    let error = rig.push_stream(PEOPLE, lines.map(Json::from_text)).await.unwrap_err();
    assert_eq!(error.to_string(), "the first 2 values are stored, but then: the stream failed");
    assert!(error.source().is_some());
    assert_eq!((error.values_stored(), rig.ledger(PEOPLE).await.received), (2, 2));
    assert_eq!(rig.push_stream("nobody", Vec::<Value>::new()).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn text_and_bytes_are_refused_and_not_kept_as_rejects() {
    let rig = Rig::with(people()).await;
    let text = r#"[{"id":"a\\","b":"\"{"}]"#;
    for refused in [
        rig.push(PEOPLE, text).await.map(drop),
        rig.push(PEOPLE, &text.as_bytes().to_vec()).await.map(drop),
        rig.push(PEOPLE, &Bytes::from(text)[..]).await.map(drop),
        rig.push(PEOPLE, &[text, text]).await.map(drop),
        rig.push_all(Pushes::new().with(PEOPLE, text)).await.map(drop),
        rig.stage(PEOPLE, text).map(drop),
        rig.push_stream(PEOPLE, text.lines()).await.map(drop),
        rig.push_stream(PEOPLE, text.bytes()).await.map(drop),
    ] {
        let error = refused.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("push_bytes"), "{error}");
    }
    assert_eq!(rig.ledger(PEOPLE).await.received, 0);
    assert_eq!(rig.push(PEOPLE, &Json::from_text(text).unwrap()).await.unwrap().records, 1);
    assert_eq!(rig.push(PEOPLE, &json!(["stray\\", { "id": "b" }])).await.unwrap().rejects, 1);
    assert_eq!(rig.push(PEOPLE, &with_ids(&[])).await.unwrap().records, 0);
}

#[tokio::test]
async fn lists_are_opened_and_a_task_may_borrow_what_it_pushes() {
    let rig = Rig::with(people()).await;
    let connector = rig.connector.clone();
    let push = async move {
        let lists = [with_ids(&["a", "b"]), json!([]), with_ids(&["c"])];
        let first = connector.push_stream(PEOPLE, lists.iter().map(|list| list.to_owned()).filter(|it| it.is_array()));
        (first.await, connector.push_stream(PEOPLE, stream::iter(&lists).map(|list| list.to_owned())).await)
    };
    let (first, again) = tokio::spawn(push).await.unwrap();
    let sums = [first, again].map(|sum| sum.map(|it| (it.values, it.records, it.duplicates, it.rejects)).unwrap());
    assert_eq!(sums, [(3, 3, 0, 0), (3, 0, 3, 0)]);
}

#[tokio::test]
async fn a_result_never_passes_for_a_record() {
    let rig = Rig::with(connector_core::PipelineSpec::push(PEOPLE).deliver_with("scripted")).await;
    let results: [Result<Value, u8>; 2] = [Ok(json!({ "id": 1 })), Err(7)];
    for refused in [
        rig.push(PEOPLE, &results).await.map(drop),
        rig.push(PEOPLE, &results[1]).await.map(drop),
        rig.push(PEOPLE, &[None, results.first()]).await.map(drop),
        rig.push_stream(PEOPLE, &results).await.map(drop),
        rig.push_stream(PEOPLE, results.clone()).await.map(drop),
    ] {
        assert!(refused.unwrap_err().to_string().contains("is a `Result`"));
    }
    assert_eq!(rig.push(PEOPLE, &json!({ "Ok": true })).await.unwrap().records, 1);
}

#[tokio::test]
async fn nor_does_a_key_or_an_index() {
    let rig = Rig::with(people()).await;
    let by_id = std::collections::BTreeMap::from([("a", json!({ "id": "a" }))]);
    for refused in [rig.push_stream(PEOPLE, &by_id).await, rig.push_stream(PEOPLE, by_id.values().enumerate()).await] {
        assert!(refused.unwrap_err().to_string().contains("tuples"));
    }
    assert_eq!(rig.ledger(PEOPLE).await.received, 0);
}
