use std::time::Duration;

use connector_core::deliverer::Reply;
use connector_core::engine::{AccessRole, Identity};
use connector_core::{ErrorKind, Failure, Outcome, Receipt, State, Upload};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::PATIENCE;
use crate::support::{PEOPLE, Rig, people, with_ids};

fn told(outcomes: &[Outcome]) -> Vec<String> {
    let tell = |it: &Outcome| {
        let word = it.correlation_id.as_deref().or(it.error.as_deref()).unwrap_or("-");
        let again = if it.duplicate { " again" } else { "" };
        format!("{} {}{again}: {word}", it.external_id.as_deref().unwrap_or("?"), it.state)
    };
    outcomes.iter().map(tell).collect()
}

async fn now(rig: &Rig, receipt: &Receipt) -> Vec<Outcome> {
    rig.outcomes(receipt, Duration::ZERO).await.unwrap()
}

#[tokio::test]
async fn each_item_has_its_outcome_in_the_order_pushed() {
    let rig = Rig::with(people()).await;
    rig.push(PEOPLE, &with_ids(&["a", "gone"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.erase(PEOPLE, "gone").await.unwrap();

    rig.receiver.answer_once(Ok(Reply::delivered().correlation_id("second").fail(1, Failure::dead("no such village"))));
    let workers = rig.spawn_workers();
    let items = json!([{ "id": "b" }, { "id": "a" }, { "id": "gone" }, { "id": "c" }, { "id": "b" }, {}]);
    let outcomes = rig.outcomes(&rig.push(PEOPLE, &items).await.unwrap(), PATIENCE).await.unwrap();
    let expected = [
        "b delivered: second",
        "a delivered again: call-1",
        "? discarded: it is of somebody who was erased, so it was not kept",
        "c dead: no such village",
        "b delivered again: second",
    ];
    assert_eq!(told(&outcomes[..5]), expected);
    assert!(outcomes[5].state == State::Dead && outcomes[5].error.as_ref().unwrap().contains("id"));
    assert!(outcomes.iter().all(|outcome| !outcome.pending));
    workers.shutdown().await;
}

#[tokio::test]
async fn at_the_time_limit_they_are_as_they_stand() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(1, "not yet")));
    let receipt = rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    assert_eq!(told(&now(&rig, &receipt).await), ["a waiting: -", "b waiting: -"]);
    rig.deliver_due(PEOPLE).await.unwrap();
    let outcomes = rig.outcomes(receipt.payload_id, Duration::from_millis(20)).await.unwrap();
    assert_eq!(told(&outcomes), ["a delivered: -", "b failed: not yet"]);
    assert_eq!([outcomes[0].pending, outcomes[1].pending], [false, true]);
}

#[tokio::test]
async fn a_death_is_an_outcome_even_if_it_is_unproven_and_an_erased_id_is_none() {
    let mut spec = people();
    spec.delivery.max_attempts = 1;
    let rig = Rig::with(spec).await;
    rig.receiver.answer_once(Err(Failure::reject("no")));
    let receipt = rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    let outcome = &now(&rig, &receipt).await[0];
    assert_eq!((outcome.state, outcome.pending, outcome.unproven), (State::Dead, false, true));
    rig.erase(PEOPLE, "a").await.unwrap();
    assert_eq!(now(&rig, &receipt).await[0].external_id, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runtime_that_stands_idle_holds_up_no_other() {
    let rig = Rig::with(people()).await;
    let receipt = rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    let (connector, id) = (rig.connector.clone(), receipt.payload_id);
    let wait_and_idle = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(connector.outcomes(id, Duration::from_millis(120))).unwrap();
        runtime
    };
    let idle = tokio::task::spawn_blocking(wait_and_idle).await.unwrap();
    let deliver = async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        rig.deliver_due(PEOPLE).await.unwrap();
    };
    let both = async { tokio::join!(rig.outcomes(id, 2 * PATIENCE), deliver).0.unwrap() };
    let outcomes = tokio::time::timeout(PATIENCE, both).await;
    idle.shutdown_background();
    assert_eq!(outcomes.unwrap()[0].state, State::Delivered);
}

#[tokio::test]
async fn a_duplicate_is_of_the_version_that_it_repeats_and_a_repeated_request_has_the_first_ones() {
    let rig = Rig::with(people().version_path("$.v")).await;
    let versions = rig.push(PEOPLE, &json!([{ "id": "a", "v": 1 }, { "id": "a", "v": 2 }])).await.unwrap();
    let upload = Upload::new(r#"[{"id":"a","v":2},{"id":"n","v":1},{"id":"a","v":1}]"#).idempotency_key("k");
    let first = now(&rig, &rig.push_bytes(PEOPLE, upload.clone()).await.unwrap()).await;
    let ids = Vec::from_iter(versions.record_ids().map(Some));
    assert_eq!([first[0].record, first[2].record], [ids[1], ids[0]]);
    assert_eq!(now(&rig, &rig.push_bytes(PEOPLE, upload).await.unwrap()).await, first);
}

#[tokio::test]
async fn a_payload_that_takes_several_commits_has_them_all() {
    let rig = Rig::with(people()).await;
    let person = |id: usize| json!({ "id": id, "photo": "x".repeat(100_000) });
    rig.push(PEOPLE, &Value::from_iter((0..100).step_by(3).map(person))).await.unwrap();
    let outcomes = now(&rig, &rig.push(PEOPLE, &Value::from_iter((0..100).map(person))).await.unwrap()).await;
    let found = Vec::from_iter(outcomes.into_iter().map(|it| (it.external_id.unwrap(), it.duplicate)));
    assert_eq!(found, Vec::from_iter((0..100).map(|id| (id.to_string(), id % 3 == 0))));
}

#[tokio::test]
async fn many_can_wait_at_once() {
    let rig = Rig::with(people()).await;
    rig.receiver.limit_calls_to(1);
    let workers = rig.spawn_workers();
    let handle = async |id: usize| {
        let receipt = rig.push(PEOPLE, &json!({ "id": id })).await.unwrap();
        rig.outcomes(&receipt, PATIENCE).await.unwrap()[0].state
    };
    assert_eq!(join_all((0..100).map(handle)).await, [State::Delivered; 100]);
    workers.shutdown().await;
}

#[tokio::test]
async fn another_tenant_finds_none_and_a_viewer_sees_no_content() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_once(Err(Failure::dead("Abebe is unknown")));
    let receipt = rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    let refused = rig.for_tenant("other").outcomes(&receipt, PATIENCE).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::NotFound);
    let viewer = rig.on_behalf_of(&Identity::new("v", AccessRole::Viewer));
    assert_eq!(told(&viewer.outcomes(&receipt, PATIENCE).await.unwrap()), ["? dead: -"]);
}

#[tokio::test]
async fn a_record_that_died_unproven_and_went_again_meanwhile_is_told_as_delivered() {
    let mut spec = people();
    (spec.delivery.max_attempts, spec.delivery.batch_size) = (1, 1);
    let rig = Rig::with(spec).await;
    let first = rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    rig.receiver.answer_once(Err(Failure::retry("perhaps")));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.outcomes(&first, Duration::ZERO).await.unwrap()[0].state, State::Dead);
    let later = rig.push(PEOPLE, &with_ids(&["b", "a", "c"])).await.unwrap();
    let (outcomes, _) = tokio::join!(biased; rig.outcomes(&later, PATIENCE), async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        rig.drain().await
    });
    assert!(outcomes.unwrap().iter().all(|outcome| outcome.state == State::Delivered));
}
