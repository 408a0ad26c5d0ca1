use bytes::Bytes;
use futures_util::future::join_all;

use super::support::*;
use crate::model::{Activity, Arrival, CallId, Category, Digest, MappingStamp, PipelineKey, Record, Resend, State};
use crate::store::{Commit, DocumentQuery, DocumentWrite, Expect, LogQuery, Patch, Update};

pub async fn a_move_writes_keeps_and_clears_as_it_says(store: Subject) {
    store.push(people(0..2)).await;
    let before = store.record(1).await;
    let untouched = store.record(2).await;
    let update = Update {
        attempts: 3,
        in_doubt: true,
        due_at: Some(minute(9)),
        replayed: true,
        category: Patch::Set(Category::Validation),
        error: Patch::Set("no\0".into()),
        release: Patch::Set("decision".into()),
        call: Some(CallId([7; 16])),
        correlation_id: Some("c\0".into()),
        mapping: Some(MappingStamp { profile: Some("profile".into()), version: 4, route: i64::MIN }),
        resend: Some(Resend::Reset),
        unproven: true,
        retrials: 2,
        maybe_stored: true,
        overtaken: 4,
        correction: Some(Bytes::from_static(b"{}")),
        ..to(State::Failed)
    };
    store.move_all(&[1], update.clone()).await;
    let failed = Record {
        state: State::Failed,
        updated_at: minute(1),
        attempts: 3,
        in_doubt: true,
        due_at: update.due_at,
        replays: 1,
        category: Some(Category::Validation),
        error: Some("no\0".into()),
        release: Some("decision".into()),
        call: update.call,
        correlation_id: update.correlation_id,
        mapping: update.mapping,
        resend: update.resend,
        unproven: true,
        retrials: 2,
        maybe_stored: true,
        overtaken: 4,
        changed: 1,
        correction: update.correction,
        ..before
    };
    assert_eq!(store.record(1).await, failed);

    store.write(moving(&[1], State::Failed, to(State::Dead))).await;
    let dead = Record {
        state: State::Dead,
        attempts: 0,
        in_doubt: false,
        unproven: false,
        retrials: 0,
        maybe_stored: false,
        overtaken: 0,
        due_at: None,
        changed: 2,
        ..failed
    };
    assert_eq!(store.record(1).await, dead);

    let mapping = Some(MappingStamp::default());
    let clearing = Update { category: Patch::Clear, error: Patch::Clear, release: Patch::Clear, ..to(State::Dead) };
    store.write(moving(&[1], State::Dead, Update { mapping: mapping.clone(), ..clearing })).await;
    let cleared = Record { category: None, error: None, release: None, mapping, changed: 3, ..dead };
    assert_eq!(store.record(1).await, cleared);
    assert_eq!(store.record(2).await, untouched);
    assert_eq!(store.ledger(ONE).await.of(State::Dead), 1);
}

pub async fn a_move_touches_only_the_records_that_it_names(store: Subject) {
    store.push(people(0..6)).await;
    store.move_all(&[5, 1, 3], to(State::Sending)).await;
    store.move_all(&[], to(State::Dead)).await;
    assert_eq!(store.matching(in_one().state(State::Sending)).await, [1, 3, 5]);
    assert_eq!(store.ledger(ONE).await.of(State::Waiting), 3);
}

pub async fn each_record_of_a_move_gets_its_own_output(store: Subject) {
    store.push(people(0..200)).await;
    let numbers = [4, 1, 2, 190, 9];
    let output = |number: u64| Digest::of(number.to_string());
    let mut commit = moving(&numbers, State::Waiting, to(State::Sending));
    commit.moves[0].outputs = numbers.map(output).into();
    store.write(commit).await;
    store.write(moving(&numbers, State::Sending, to(State::Delivered))).await;
    for number in [1, 2, 3, 4, 9, 190] {
        assert_eq!(store.record(number).await.output, numbers.contains(&number).then(|| output(number)));
    }
}

pub async fn a_moment_leaves_out_what_arrived_or_changed_since(store: Subject) {
    store.push(people(0..3)).await;
    store.move_all(&[1, 2], to(State::Dead)).await;
    let seen = store.ledger(ONE).await.as_of();
    store.write(moving(&[2], State::Dead, to(State::Dead))).await;
    store.push(people(3..4)).await;
    assert_eq!(store.matching(in_one().as_of(seen)).await, [1, 3]);

    let guarded = |number| {
        let mut commit = moving(&[number], State::Dead, to(State::Discarded));
        commit.moves[0].unchanged_since = Some(seen.changes);
        commit
    };
    store.refuses(guarded(2)).await;
    store.write(guarded(1)).await;
}

pub async fn a_guard_that_fails_undoes_the_whole_commit(store: Subject) {
    store.push(people(0..3)).await;
    store.move_all(&[3], to(State::Sending)).await;
    let before = store.ledger(ONE).await;
    let with_more = |commit: Commit| Commit {
        documents: vec![DocumentWrite::new("kind", "key", Expect::Any, Some("text".into()))],
        intakes: vec![intake(ONE, people(5..7))],
        entries: vec![entry("log", "text")],
        ..commit
    };
    store.refuses(with_more(moving(&[1, 2, 3], State::Waiting, to(State::Delivered)))).await;
    store.refuses(with_more(moving(&[1, 99], State::Waiting, to(State::Delivered)))).await;
    store.refuses(with_more(Commit { outbox_taken: vec![1], ..Commit::default() })).await;

    assert_eq!(store.ledger(ONE).await, before);
    assert!(store.documents(&DocumentQuery::all("kind")).await.unwrap().is_empty());
    assert!(store.logged(LogQuery::new("log", 9)).await.is_empty());
    assert!(store.outbox(&[], 9).await.unwrap().is_empty());
}

pub async fn the_parts_of_a_commit_see_those_before_them(store: Subject) {
    store.push([arrival("x", "a")]).await;
    let mut commit = moving(&[1], State::Waiting, to(State::Dead));
    commit.moves.extend(moving(&[1], State::Dead, to(State::Superseded)).moves);
    commit.intakes.push(intake(ONE, [arrival("x", "a")]));
    assert_eq!(store.write(commit).await[0].records, 1);
    assert_eq!(store.ledger(ONE).await.of(State::Superseded), 1);
}

pub async fn of_concurrent_claims_exactly_one_wins(store: Subject) {
    store.push(people(0..4)).await;
    let claims =
        [[1, 2, 4], [4, 3, 2], [2, 4, 1], [4, 2, 3]].map(|ids| moving(&ids, State::Waiting, to(State::Sending)));
    let outcomes = join_all(claims.iter().map(|claim| store.commit(claim))).await;
    let lost: Vec<_> = outcomes.into_iter().filter_map(Result::err).map(|error| error.kind()).collect();
    assert_eq!(lost, [crate::ErrorKind::Conflict; 3]);
    assert_eq!(store.ledger(ONE).await.of(State::Sending), 3);
}

pub async fn counts_tell_the_last_arrival_and_the_oldest_pending(store: Subject) {
    for nth in 0..4 {
        store.accept(intake_at(nth as u64, people([nth]))).await;
    }
    store.accept(intake_at(8, people([0]))).await;
    store.accept(intake_at(9, [Arrival { replay_of: Some(id(1)), ..arrival("again", "a") }])).await;
    store.move_all(&[1], to(State::Dead)).await;
    store.move_all(&[2], to(State::Failed)).await;
    store.move_all(&[3], to(State::Sending)).await;
    let counts = store.ledger(ONE).await;
    assert_eq!((counts.received, counts.last_arrival, counts.oldest_pending), (6, Some(minute(3)), Some(minute(1))));

    store.write(moving(&[2], State::Failed, to(State::Delivered))).await;
    let unknown = PipelineKey::MAX;
    let listed = store.counts(&[unknown, ONE]).await.unwrap();
    assert_eq!((listed[0].pipeline, listed[0].received, listed[0].oldest_pending), (unknown, 0, None));
    assert_eq!((listed[1].pipeline, listed[1].oldest_pending), (ONE, Some(minute(2))));
}

pub async fn activity_is_counted_by_the_hour(store: Subject) {
    store.accept(intake_at(59, [arrival("x", "a"), arrival("y", "a"), reject("?")])).await;
    store.accept(intake_at(200, [arrival("x", "a")])).await;
    store.accept(intake(TWO, people(0..1))).await;
    store.move_all(&[1], to(State::Delivered)).await;
    store.move_all(&[2], Update { updated_at: minute(60), ..to(State::Dead) }).await;
    store.write(moving(&[2], State::Dead, to(State::Dead))).await;

    let hour = |at, received, delivered, dead| Activity { pipeline: ONE, hour: minute(at), received, delivered, dead };
    assert_eq!(store.activity(&[ONE], minute(0)).await.unwrap(), [hour(0, 3, 1, 1), hour(60, 0, 0, 1)]);
    assert_eq!(store.activity(&[ONE, TWO], minute(1)).await.unwrap(), [hour(60, 0, 0, 1)]);
}

pub async fn a_record_is_found_in_the_queue_however_many_have_passed_it(store: Subject) {
    let in_state = async |state| store.matching(in_one().state(state)).await;
    store.push(people(0..4500)).await;
    store.move_all(&[1], to(State::Dead)).await;
    store.move_all(&[2], to(State::Sending)).await;
    store.move_all(&(4..1500).collect::<Vec<_>>(), to(State::Delivered)).await;
    assert_eq!((in_state(State::Sending).await, in_state(State::Waiting).await[0]), (vec![2], 3));

    store.write(moving(&[2], State::Sending, to(State::Delivered))).await;
    store.move_all(&(1500..3000).collect::<Vec<_>>(), to(State::Delivered)).await;
    assert_eq!(in_state(State::Waiting).await[..2], [3, 3000]);

    store.move_all(&(3000..=4500).chain([3]).collect::<Vec<_>>(), to(State::Delivered)).await;
    store.accept(intake_at(7, people([9999]))).await;
    assert_eq!(store.ledger(ONE).await.oldest_pending, Some(minute(7)));
    store.write(moving(&[1], State::Dead, to(State::Waiting))).await;
    assert_eq!(in_state(State::Waiting).await, [1, 4501]);
    assert_eq!(store.ledger(ONE).await.oldest_pending, Some(minute(0)));
}
