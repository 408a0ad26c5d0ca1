use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use connector_core::deliverer::Reply;
use connector_core::model::Span;
use connector_core::{Connector, Delivery, Json, PipelineSpec};
use serde_json::{Value, json};

use crate::support::{PEOPLE, Rig, people, with_ids};

#[tokio::test]
async fn batches_go_in_the_order_received_and_no_closer_than_the_interval() {
    let mut spec = people();
    (spec.delivery.batch_size, spec.delivery.interval) = (2, Span::from_secs(30));
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &with_ids(&["A", "B", "C"])).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["D", "E"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.calls_made(), ["A B", "C D", "E"]);
    for pair in rig.receiver.calls().windows(2) {
        assert!(pair[1].now.since(pair[0].now) >= Duration::from_secs(30));
    }
}

#[tokio::test]
async fn the_versions_of_an_id_go_one_at_a_time_and_in_order_whatever_the_concurrency() {
    for (concurrency, call_size) in [(1, 50), (4, 50), (4, 1)] {
        let mut spec = people();
        (spec.delivery.batch_size, spec.delivery.concurrency, spec.delivery.interval) =
            (7, concurrency, Span::default());
        let rig = Rig::with(spec).await;
        rig.receiver.limit_calls_to(call_size);
        let mut random = fastrand::Rng::with_seed(7);
        let records: Vec<Value> = (0..120).map(|nth| json!({ "id": random.u8(..9), "nth": nth })).collect();
        rig.push(PEOPLE, &records).await.unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();

        let taken: Vec<Value> = rig.receiver.taken().iter().map(|json| json.parse().unwrap()).collect();
        for id in 0..9 {
            let of_id = |all: &[Value]| all.iter().filter(|it| it["id"] == id).cloned().collect::<Vec<_>>();
            assert_eq!(of_id(&taken), of_id(&records));
        }
        for call in rig.calls_made() {
            assert_eq!(call.split(' ').collect::<std::collections::HashSet<_>>().len(), call.split(' ').count());
        }
    }
}

#[tokio::test]
async fn a_backlog_of_full_batches_never_has_more_calls_in_flight_than_the_concurrency() {
    for concurrency in [1, 3] {
        let flying = Arc::new(AtomicUsize::new(0));
        let most = Arc::new(AtomicUsize::new(0));
        let seen = most.clone();
        let builder = Connector::builder(connector_sqlite::open_in_memory().await.unwrap());
        let builder = builder.deliver_fn("counting", move |_: Delivery<Json>| {
            most.fetch_max(flying.fetch_add(1, SeqCst) + 1, SeqCst);
            let flying = flying.clone();
            async move {
                tokio::time::sleep(Duration::from_millis(2)).await;
                flying.fetch_sub(1, SeqCst);
                Ok(())
            }
        });
        let connector = builder.build().await.unwrap();
        let mut spec = PipelineSpec::push(PEOPLE).deliver_with("counting");
        (spec.delivery.batch_size, spec.delivery.concurrency, spec.delivery.interval) =
            (4, concurrency, Span::default());
        connector.apply(spec).await.unwrap();
        connector.push(PEOPLE, &vec![json!({ "size": 1 }); 40]).await.unwrap();
        assert_eq!(connector.deliver_due(PEOPLE).await.unwrap().delivered, 40);
        assert_eq!(seen.load(SeqCst), concurrency);
    }
}

#[tokio::test]
async fn a_failed_version_is_superseded_when_a_later_one_is_delivered() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "bad")));
    rig.push(PEOPLE, &json!([{ "id": "A", "size": -1 }, { "id": "A", "size": 5 }])).await.unwrap();
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(rig.states(PEOPLE).await, "superseded delivered");
    assert_eq!(rig.taken(), [r#"{"id":"A","size":5}"#]);
}

#[tokio::test]
async fn the_waiting_versions_of_a_busy_id_do_not_keep_other_ids_out_of_a_batch() {
    let mut spec = people();
    spec.delivery.batch_size = 10;
    let rig = Rig::with(spec).await;
    let busy = (0..60).map(|nth| json!({ "id": "busy", "nth": nth }));
    rig.push(PEOPLE, &Value::from_iter(busy.chain((0..27).map(|id| json!({ "id": id }))))).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 87);

    let sizes = Vec::from_iter(rig.receiver.calls().iter().map(|call| call.records.len()));
    assert!(sizes[3..].iter().all(|size| *size == 1), "the others fit in three calls: {sizes:?}");
    let versions = rig.receiver.taken().into_iter().filter_map(|it| it.parse::<Value>().unwrap()["nth"].as_u64());
    assert!(versions.eq(0..60));
}
