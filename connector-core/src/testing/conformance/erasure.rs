use bytes::Bytes;

use super::support::*;
use crate::model::{Arrival, CallId, Digest, Origin, PayloadId, Record, State};
use crate::rules::TombstoneKeys;
use crate::store::{Commit, Erasure, Intake, LogEntry, LogQuery, Patch, PayloadQuery, Update};

const ALIAS: &str = "erased:x";

/// The erasure of `x`, whose records these are.
fn erasure(own: &[u64]) -> Erasure {
    let own = own.iter().copied().map(id).collect();
    Erasure { pipeline: ONE, names: vec![Digest::of("x")], own, alias: ALIAS.into(), ..Erasure::default() }
}

fn erasing(erasure: Erasure) -> Commit {
    Commit { erasures: vec![erasure], ..Commit::default() }
}

fn replaying(number: u64, arrival: Arrival) -> Intake {
    Intake { body: None, ..intake(ONE, [Arrival { replay_of: Some(id(number)), ..arrival }]) }
}

pub async fn an_erasure_wipes_the_id_and_every_body_that_held_it(store: Subject) {
    store.push([versioned("x", 1), arrival("y", "a")]).await;
    store.push([versioned("x", 1), arrival("z", "a")]).await;
    store.push([arrival("y", "a")]).await;
    let call = CallId([1; 16]);
    let error = Patch::Set("x is wrong".into());
    let correction = Some(Bytes::from_static(b"x"));
    store.move_all(&[1], Update { error, correction, call: Some(call), ..to(State::Discarded) }).await;
    let about = |subject: String| LogEntry { subject: Some(subject.clone()), ..entry("log", &subject) };
    store.append([id(1).to_string(), call.to_string(), id(2).to_string()].map(about)).await;
    let before = store.record(1).await;
    let other = store.record(2).await;
    let counts = store.ledger(ONE).await;

    store.write(erasing(erasure(&[1]))).await;
    store.scrub().await.unwrap();
    let external_id = Some(ALIAS.to_owned());
    let digest = Digest::default();
    let wiped = Record { external_id, digest, original: None, correction: None, version: None, error: None, ..before };
    assert_eq!((store.record(1).await, store.record(2).await), (wiped, other));
    assert_eq!(store.bodies().await, [3]);
    assert_eq!(store.logged(LogQuery::new("log", 9)).await, [id(2).to_string()]);
    assert!(store.matching(in_one().external_id("x")).await.is_empty());
    assert_eq!(store.matching(in_one().external_id(ALIAS)).await, [1]);
    assert_eq!(store.ledger(ONE).await, counts);
}

pub async fn an_id_is_erased_only_when_its_records_are_settled(store: Subject) {
    store.push([arrival("x", "a")]).await;
    store.refuses(erasing(erasure(&[1]))).await;
    assert_eq!(store.bodies().await, [1]);
    let discarding = moving(&[1], State::Waiting, to(State::Discarded));
    store.write(Commit { erasures: vec![erasure(&[1])], ..discarding }).await;
    assert_eq!(store.record(1).await.original, None);
}

pub async fn a_tombstone_keeps_an_id_out_of_its_own_pipeline(store: Subject) {
    store.write(erasing(erasure(&[]))).await;
    store.write(erasing(erasure(&[]))).await;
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
    store.move_all(&[5], to(State::Delivered)).await;
    store.write(erasing(erasure(&[5]))).await;
    store.accept(replaying(3, arrival("x", "a"))).await;

    assert_eq!(store.bodies().await, [4]);
    for number in 1..=5 {
        assert_eq!(store.record(number).await.original.is_some(), number == 4, "record {number}");
    }
}

pub async fn an_erasure_rewrites_what_others_hold_of_the_person(store: Subject) {
    let origin = Origin { proof: Some("a \"proof\" \\".into()), endpoint: "\0".into(), ..Origin::default() };
    store.accept(Intake { origin: origin.clone(), ..intake(ONE, [versioned("names x", 1), arrival("y", "a")]) }).await;
    store.push([reject("x and y")]).await;
    store.move_all(&[1], Update { correlation_id: Some("x".into()), ..to(State::Delivered) }).await;
    store.move_all(&[2], Update { error: Patch::Set("x".into()), ..to(State::Dead) }).await;
    store.append([entry("log", "x"), entry("log", "x and y")]).await;
    let logged = store.entries(&LogQuery::new("log", 9)).await.unwrap();
    let second = PayloadId::new(ONE, 2);
    let renamed = Origin { endpoint: "erased".into(), ..Origin::default() };
    store
        .write(erasing(Erasure {
            naming: vec![id(1)],
            cut: vec![(id(3), Bytes::from_static(b"y"))],
            bodies: vec![second],
            origins: vec![(second, renamed.clone())],
            errors: vec![(id(2), "wiped".into())],
            correlated: vec![id(1)],
            entries: vec![(logged[0].id, Some("y".into())), (logged[1].id, None)],
            ..erasure(&[])
        }))
        .await;

    let naming = store.record(1).await;
    assert_eq!((naming.external_id.as_deref(), naming.original, naming.correlation_id), (Some("names x"), None, None));
    assert!(naming.version.is_some() && store.bodies().await.is_empty());
    assert_eq!(store.record(2).await.error.unwrap(), "wiped");
    assert_eq!(store.record(3).await.original.unwrap(), "y");
    assert_eq!(store.logged(LogQuery::new("log", 9)).await, ["y"]);
    let origins = store.payloads(&PayloadQuery::new(ONE, 9)).await.unwrap().into_iter().map(|payload| payload.origin);
    assert_eq!(Vec::from_iter(origins), [Origin { proof: None, ..origin }, renamed]);
}

pub async fn a_tombstone_is_under_the_secret_key_unless_a_process_without_it_feeds_the_pipeline(store: Subject) {
    let keys = TombstoneKeys { secret: Some(Digest::of("secret")), ..TombstoneKeys::default() };
    let keyed = |pipeline| {
        let mut intake = intake(pipeline, [arrival("x", "a")]);
        intake.policy.keys = keys;
        intake
    };
    store.accept(intake(TWO, [arrival("y", "a")])).await;
    for pipeline in [ONE, TWO] {
        store.write(erasing(Erasure { pipeline, keys, ..erasure(&[]) })).await;
        assert!(store.accept(keyed(pipeline)).await.held_erased);
    }
    assert!(store.commit(&accepting([intake(ONE, [arrival("y", "a")])])).await.is_err());
    assert!(store.accept(intake(TWO, [arrival("x", "a")])).await.held_erased);
}
