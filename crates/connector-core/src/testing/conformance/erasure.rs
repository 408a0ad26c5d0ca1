use bytes::Bytes;

use super::support::*;
use crate::model::{Arrival, CallId, Record, State};
use crate::store::{Commit, Erasure, Intake, LogEntry, LogQuery, Patch, Update};

fn erasing(external_id: &str) -> Commit {
    Commit { erasures: vec![Erasure::new(ONE, external_id)], ..Commit::default() }
}

fn replaying(number: u64, arrival: Arrival) -> Intake {
    Intake { body: None, ..intake(ONE, [Arrival { replay_of: Some(id(number)), ..arrival }]) }
}

pub async fn an_erasure_wipes_the_id_and_every_body_that_held_it(store: Subject) {
    store.push([versioned("x", 1), arrival("y", "a")]).await;
    store.push([versioned("x", 1), arrival("z", "a")]).await;
    store.push([arrival("y", "a")]).await;
    let (call, earlier_call) = (CallId([1; 16]), CallId([2; 16]));
    let (error, correction) = (Patch::Set("x is wrong".into()), Some(Bytes::from_static(b"x")));
    store.shift(&[1], Update { error, correction, call: Some(call), ..to(State::Discarded) }).await;
    let about = |subject: String| LogEntry { subject: Some(subject.clone()), ..entry("log", &subject) };
    store.append([id(1).to_string(), call.to_string(), earlier_call.to_string(), id(2).to_string()].map(about)).await;
    let (before, other, counts) = (store.record(1).await, store.record(2).await, store.ledger(ONE).await);

    let mut erasure = erasing("x");
    erasure.erasures[0].calls.push(earlier_call);
    store.write(erasure).await;
    store.scrub().await.unwrap();
    let alias = Erasure::new(ONE, "x").alias();
    let external_id = Some(alias.clone());
    let wiped = Record { external_id, original: None, correction: None, version: None, error: None, ..before };
    assert_eq!((store.record(1).await, store.record(2).await), (wiped, other));
    assert_eq!(store.bodies().await, [3]);
    assert_eq!(store.logged(LogQuery::new("log", 9)).await, [id(2).to_string()]);
    assert!(store.matching(in_one().external_id("x")).await.is_empty());
    assert_eq!(store.matching(in_one().external_id(alias)).await, [1]);
    assert_eq!(store.ledger(ONE).await, counts);
}

pub async fn an_id_is_erased_only_when_its_records_are_settled(store: Subject) {
    store.push([arrival("x", "a")]).await;
    store.refuses(erasing("x")).await;
    assert_eq!(store.bodies().await, [1]);
    store.write(Commit { moves: moving(&[1], State::Waiting, to(State::Discarded)).moves, ..erasing("x") }).await;
    assert_eq!(store.record(1).await.original, None);
}

pub async fn a_tombstone_keeps_an_id_out_of_its_own_pipeline(store: Subject) {
    store.write(erasing("x")).await;
    store.write(erasing("x")).await;
    let receipt = store.push([arrival("x", "a"), arrival("y", "a")]).await;
    assert_eq!((receipt.records, receipt.duplicates), (1, 1));
    assert!(store.bodies().await.is_empty());
    assert_eq!(store.accept(intake(TWO, [arrival("x", "a")])).await.records, 1);
}

pub async fn an_erasure_reaches_the_rejects_that_held_the_id(store: Subject) {
    for text in ["became a record", "became a duplicate", "read after the erasure", "another person"] {
        store.push([reject(text)]).await;
    }
    store.write(moving(&[1, 2, 3, 4], State::Dead, to(State::Superseded))).await;
    store.write(accepting([replaying(1, arrival("x", "a")), replaying(2, arrival("x", "a"))])).await;
    store.shift(&[5], to(State::Delivered)).await;
    store.write(erasing("x")).await;
    store.accept(replaying(3, arrival("x", "a"))).await;

    assert_eq!(store.bodies().await, [4]);
    for number in 1..=5 {
        assert_eq!(store.record(number).await.original.is_some(), number == 4, "record {number}");
    }
}
