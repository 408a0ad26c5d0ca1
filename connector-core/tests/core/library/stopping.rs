use std::sync::Arc;
use std::time::Duration;

use connector_core::deliverer::Reply;
use connector_core::{Connector, Delivery, Failure, Json, PipelineSpec, State};
use tokio::sync::{Semaphore, mpsc};

use super::PATIENCE;
use crate::support::{PEOPLE, Rig, people, with_ids};

/// Each call tells its id as it begins, and ends once it has a permit.
async fn gated() -> (Rig, mpsc::UnboundedReceiver<String>, Arc<Semaphore>) {
    let (begin, begun) = mpsc::unbounded_channel();
    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    let deliver = async move |delivery: Delivery<Json>| {
        begin.send(delivery.call_id().to_string()).ok();
        held.acquire().await.map(|permit| permit.forget()).map_err(Failure::unavailable)
    };
    let rig = Rig::built(|builder| builder.deliver_fn("gated", deliver)).await;
    rig.apply(people().deliver_with("gated")).await.unwrap();
    (rig, begun, gate)
}

#[tokio::test]
async fn a_call_that_outlasts_the_grace_is_cut_short_and_made_again_at_once() {
    let (rig, mut begun, gate) = gated().await;
    let workers = rig.spawn_workers();
    rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    let call = begun.recv().await.unwrap();
    let left = workers.shutdown_within(Duration::from_millis(10)).await.unwrap();
    assert_eq!((left.cut_short, left.to_string().as_str()), (1, "2 to send, 0 held and 0 dead, in people"));
    let record = &rig.all(PEOPLE).await[0];
    assert_eq!((record.state, record.attempts, record.maybe_stored), (State::Waiting, 0, true));

    gate.add_permits(2);
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 2);
    assert_eq!(begun.recv().await.unwrap(), call);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_call_that_blocks_its_thread_is_not_made_again_until_it_ends() {
    let (begin, mut begun) = mpsc::unbounded_channel();
    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    let deliver = async move |_: Delivery<Json>| {
        begin.send(()).ok();
        let wait = || tokio::runtime::Handle::current().block_on(held.acquire()).map(drop);
        tokio::task::block_in_place(wait).map_err(Failure::unavailable)
    };
    let rig = Rig::built(|builder| builder.deliver_fn("blocking", deliver)).await;
    rig.apply(people().deliver_with("blocking")).await.unwrap();
    let workers = rig.spawn_workers();
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    begun.recv().await.unwrap();
    let left = workers.shutdown_within(Duration::ZERO).await;
    let meanwhile = tokio::time::timeout(PATIENCE, rig.deliver_due(PEOPLE)).await;
    gate.add_permits(2);
    assert_eq!((left.unwrap().cut_short, meanwhile.unwrap().unwrap().busy), (1, true));
    assert!(rig.drain().await.unwrap().is_empty());
    assert_eq!(rig.all(PEOPLE).await[0].attempts, 0);
}

#[tokio::test]
async fn a_call_that_ends_within_the_grace_is_settled() {
    let (rig, mut begun, gate) = gated().await;
    let workers = rig.spawn_workers();
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    begun.recv().await.unwrap();
    let (left, ()) = tokio::join!(biased; workers.shutdown_within(PATIENCE), async { gate.add_permits(1) });
    assert!(left.unwrap().is_empty());
}

#[tokio::test]
async fn a_drain_waits_for_what_a_worker_is_sending() {
    let (rig, mut begun, gate) = gated().await;
    let workers = rig.spawn_workers();
    rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    begun.recv().await.unwrap();
    assert!(tokio::time::timeout(Duration::from_millis(100), rig.drain()).await.is_err());
    gate.add_permits(2);
    assert!(rig.drain().await.unwrap().is_empty());
    workers.shutdown().await;
}

#[tokio::test]
async fn a_drain_that_is_dropped_gives_its_pipeline_back() {
    let (rig, mut begun, gate) = gated().await;
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    tokio::select! {
        _ = rig.drain() => panic!("it did not wait for its call"),
        _ = begun.recv() => gate.add_permits(1),
    }
    // Writes that are queued behind the end of its call, and then behind the lease's release.
    for _ in 0..2 {
        tokio::task::yield_now().await;
        rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    }
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
}

#[tokio::test]
async fn a_drain_returns_with_what_is_not_due() {
    let rig = Rig::with(people()).await;
    for slug in ["down", "paused"] {
        rig.apply(PipelineSpec::push(slug).deliver_with("scripted")).await.unwrap();
        rig.push(slug, &with_ids(&[slug])).await.unwrap();
    }
    rig.pause("paused").await.unwrap();
    rig.push(PEOPLE, &with_ids(&["a", "wrong", "hopeless"])).await.unwrap();
    rig.receiver.answer_with(|call| match call.records.len() {
        1 => Err(Failure::unavailable("down")),
        _ => Ok(Reply::delivered().reject(1, "no").fail(2, Failure::dead("never"))),
    });
    assert_eq!(rig.drain().await.unwrap().to_string(), "3 to send, 0 held and 1 dead, in down, paused, people");
    assert_eq!(rig.receiver.calls().len(), 2);
}

#[tokio::test]
async fn a_drain_follows_records_from_one_pipeline_into_another() {
    let handle = Arc::new(std::sync::OnceLock::<Connector>::new());
    let onward = handle.clone();
    let rig = Rig::built(|builder| {
        builder.deliver_fn("onward", async move |record: Delivery<Json>| {
            onward.get().unwrap().push(PEOPLE, record.value()).await.map(drop).map_err(Failure::unavailable)
        })
    })
    .await;
    handle.set(rig.connector.clone()).unwrap();
    rig.apply_all(&[people(), PipelineSpec::push("zero").deliver_with("onward")], Default::default()).await.unwrap();
    rig.push("zero", &with_ids(&["a"])).await.unwrap();
    assert!(rig.drain().await.unwrap().is_empty());
    assert_eq!(rig.status(PEOPLE).await.unwrap().count(State::Delivered), 1);
}
