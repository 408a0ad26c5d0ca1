//! A withdrawal is a version of its id.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::deliverer::Reply;
use connector_core::{Delivery, ErrorKind, EventKind, Failure, Position};
use futures_util::StreamExt;

use super::*;

#[tokio::test]
async fn the_last_delivered_content_goes_through_its_own_mapping_and_no_schema() {
    let mapping = MappingSpec::template(json!({ "gone": "$.id", "n": "$.n" }));
    let rig = Rig::with(flagged().withdrawal(mapping).schema(json!({ "required": ["n", "id"] }))).await;
    send(&rig, json!({ "id": "A", "n": 1 })).await;
    send(&rig, json!({ "id": "A", "n": 2 })).await;
    send(&rig, json!({ "id": "A" })).await;
    send(&rig, deletion("A")).await;
    assert_eq!(rig.taken().last().unwrap(), r#"{"gone":"A","n":2}"#);
    assert_eq!(rig.states(PEOPLE).await, "delivered delivered superseded delivered");
    let marks = Vec::from_iter(rig.all(PEOPLE).await.iter().map(|record| json!(record)["withdrawal"].take()));
    assert_eq!(marks, [false, false, false, true]);
}

#[tokio::test]
async fn an_id_that_returns_is_delivered_with_the_same_content_as_often_as_it_does() {
    for spec in [flagged(), flagged().version_path("$.v")] {
        let rig = Rig::with(telling(spec)).await;
        for _ in 0..3 {
            assert_eq!(send(&rig, json!({ "id": "A", "v": 1 })).await, "A");
            for told in ["-A", ""] {
                assert_eq!(send(&rig, json!({ "id": "A", "v": 1, "deleted": true })).await, told);
            }
        }
    }
}

#[tokio::test]
async fn what_was_never_delivered_needs_no_call_and_no_replay_brings_it_back() {
    let rig = Rig::with(telling(flagged())).await;
    rig.receiver.answer_once(Err(Failure::dead("no such village")));
    send(&rig, json!({ "id": "A" })).await;
    rig.push(PEOPLE, &json!([{ "id": "B" }, { "id": "C" }])).await.unwrap();
    assert_eq!(send(&rig, json!([deletion("A"), deletion("B"), deletion("D")])).await, "C");
    assert_eq!(rig.states(PEOPLE).await, "superseded superseded delivered discarded discarded discarded");

    let superseded = RecordFilter::all().state(State::Superseded);
    let forced = rig.replay(PEOPLE, &superseded, ReplayOptions::default().force(true)).await.unwrap();
    assert_eq!((forced.replayed, forced.outdated), (0, 2));
    replay(&rig, PEOPLE, State::Discarded).await;
    assert_eq!(news(&rig).await, "");
}

#[tokio::test]
async fn a_call_whose_outcome_is_unknown_counts_as_delivered() {
    let mut spec = telling(flagged());
    spec.delivery.max_attempts = 1;
    let rig = Rig::with(spec).await;
    rig.receiver.answer_once(Err(Failure::retry("time-out")));
    send(&rig, json!({ "id": "A" })).await;
    assert_eq!(send(&rig, deletion("A")).await, "-A");
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(rig.states(PEOPLE).await, "superseded delivered");
}

#[tokio::test]
async fn an_older_version_that_comes_late_neither_undoes_a_withdrawal_nor_is_one() {
    let rig = Rig::with(telling(flagged().version_path("$.v"))).await;
    assert_eq!(send(&rig, json!([{ "id": "A", "v": 1 }, { "id": "B", "v": 5 }])).await, "A B");
    let deletions = json!([{ "id": "A", "v": 3, "deleted": true }, { "id": "B", "v": 3, "deleted": true }]);
    assert_eq!(send(&rig, deletions).await, "-A");
    assert_eq!(send(&rig, json!({ "id": "A", "v": 2 })).await, "");
}

#[tokio::test]
async fn with_no_mapping_it_is_held_until_it_is_dealt_with_or_one_is_added_or_the_id_returns() {
    let rig = Rig::with(flagged()).await;
    send(&rig, json!([{ "id": "A" }, { "id": "B" }, { "id": "C" }, { "id": "D" }])).await;
    assert_eq!(send(&rig, Value::from_iter(["A", "B", "C", "D"].map(deletion))).await, "");
    assert_eq!(rig.ledger(PEOPLE).await.held_withdrawals, 4);
    assert!(reason(&rig, PEOPLE, State::Held).await.contains("add `withdrawal.mapping`"));

    let by_hand = RecordFilter::all().external_id("A").external_id("B");
    assert_eq!(rig.discard(PEOPLE, &by_hand, "removed by hand").await.unwrap(), 2);
    // Somebody may have changed the receiver, so the same content is news.
    assert_eq!(send(&rig, json!([{ "id": "B" }, { "id": "C" }])).await, "B C");
    rig.apply(telling(flagged())).await.unwrap();
    assert_eq!(news(&rig).await, "-D");
    assert_eq!(rig.ledger(PEOPLE).await.count(State::Held), 0);
}

#[tokio::test]
async fn one_that_is_refused_is_retried_and_replayed_as_any_record() {
    let rig = Rig::with(telling(flagged())).await;
    send(&rig, json!({ "id": "A" })).await;
    rig.receiver.answer_once(Ok(Reply::delivered().fail(0, Failure::dead("it is locked"))));
    assert_eq!(send(&rig, deletion("A")).await, "");
    assert_eq!(replay(&rig, PEOPLE, State::Delivered).await.outdated, 1);
    replay(&rig, PEOPLE, State::Dead).await;
    assert_eq!(news(&rig).await, "-A");
}

#[tokio::test]
async fn a_host_withdraws_an_id_and_sees_that_in_its_function_its_outcomes_and_its_events() {
    let got = Arc::new(Mutex::new(Vec::new()));
    let sink = got.clone();
    let take = async move |delivery: Delivery<Value>| {
        sink.lock().unwrap().push(delivery.is_withdrawal());
        Ok(())
    };
    let rig = Rig::built(|builder| builder.deliver_fn("take", take)).await;
    rig.apply(telling(people()).deliver_with("take")).await.unwrap();
    send(&rig, json!({ "id": "A" })).await;
    assert_eq!(rig.withdraw(PEOPLE, "a").await.unwrap_err().kind(), ErrorKind::NotFound);
    for new in [1, 0] {
        let receipt = rig.withdraw(PEOPLE, "A").await.unwrap();
        rig.drain().await.unwrap();
        let outcome = rig.outcomes(&receipt, Duration::ZERO).await.unwrap().remove(0);
        assert_eq!((receipt.withdrawals, outcome.withdrawal, outcome.state), (new, true, State::Delivered));
    }
    assert_eq!(*got.lock().unwrap(), [false, true]);

    let events: Vec<_> = rig.events(Position::START).await.unwrap().take(2).collect().await;
    let EventKind::Record(last) = &events[1].as_ref().unwrap().kind else { panic!("{events:?}") };
    assert!(last.withdrawal);
    let trace = rig.trace(last.record.unwrap()).await.unwrap();
    assert_eq!(trace.steps[0].note.as_deref(), Some("as a withdrawal: the host program withdrew it"));
    let mapped = rig.content(trace.record.id).await.unwrap().mapped.unwrap();
    assert_eq!(mapped.as_str(), r#"{"gone":"A"}"#);
}

#[tokio::test]
async fn the_copy_of_a_replayed_version_is_not_sent_if_the_receiver_has_the_same() {
    let rig = Rig::with(people().version_path("$.n").mapping(MappingSpec::template(json!({ "id": "$.id" })))).await;
    rig.receiver.answer_once(Err(connector_core::Failure::dead("not now")));
    send(&rig, json!({ "id": "A", "n": 3 })).await;
    assert_eq!(send(&rig, json!({ "id": "A", "n": 2 })).await, "A");
    replay(&rig, PEOPLE, State::Dead).await;
    assert_eq!((&*news(&rig).await, rig.all(PEOPLE).await[2].state), ("", State::Delivered));
}
