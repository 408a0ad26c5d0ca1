//! An operator's act reaches what they saw, once, and never puts an old value over a new one.

use connector_core::deliverer::Reply;
use connector_core::engine::{ReplayOptions, Replayed};
use connector_core::model::{MappingSpec, RecordFilter, RecordId};
use connector_core::{ErrorKind, PipelineSpec, State};
use serde_json::{Value, json};

use crate::support::{PEOPLE, Rig, people};

const NAMED: &str = r#"{"id":"A","name":"x"}"#;

fn rec(number: u64) -> RecordId {
    format!("rec-1-{number}").parse().unwrap()
}

/// A record with no `name` is a dead letter at once.
async fn strict(mut spec: PipelineSpec) -> Rig {
    spec.delivery.max_attempts = 1;
    Rig::with(spec.schema(json!({ "required": ["name"] }))).await
}

fn with_no_id() -> PipelineSpec {
    PipelineSpec::push(PEOPLE).deliver_with("scripted")
}

async fn send(rig: &Rig, records: Value) {
    rig.push(PEOPLE, &records).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
}

async fn replay(rig: &Rig, filter: &RecordFilter, force: bool) -> Replayed {
    let replayed = rig.replay(PEOPLE, filter, ReplayOptions::default().force(force)).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    replayed
}

#[tokio::test]
async fn a_bulk_act_reaches_no_record_that_came_to_match_after_its_count() {
    let rig = strict(people()).await;
    send(&rig, json!([{ "id": 1 }, { "id": 2, "name": "x" }])).await;
    rig.push(PEOPLE, &json!([{ "id": 3 }, { "id": 4, "name": "x" }])).await.unwrap();
    let delivered = RecordFilter::all().state(State::Delivered);
    let counted = rig.replay(PEOPLE, &delivered, ReplayOptions::default().dry_run(true)).await.unwrap();
    let seen = counted.as_of.unwrap();
    send(&rig, json!({ "id": 5 })).await;

    assert_eq!(rig.discard(PEOPLE, &RecordFilter::all().state(State::Dead).as_of(seen), "old").await.unwrap(), 1);
    let delivered = delivered.as_of(seen);
    assert_eq!([replay(&rig, &delivered, false).await.replayed, replay(&rig, &delivered, true).await.replayed], [1, 0]);
    assert_eq!(rig.states(PEOPLE).await, "discarded delivered dead delivered dead delivered");
}

#[tokio::test]
async fn two_clicks_replay_once_whether_they_come_together_or_in_turn() {
    for (spec, force) in [(with_no_id(), false), (with_no_id(), true), (people(), false), (people(), true)] {
        let rig = strict(spec).await;
        send(&rig, json!({ "id": "A", "name": "x" })).await;
        let filter = RecordFilter::all().id(rec(1)).state(State::Delivered);
        let options = ReplayOptions::default().force(force);
        let (one, other) =
            tokio::try_join!(rig.replay(PEOPLE, &filter, options), rig.replay(PEOPLE, &filter, options)).unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();
        let third = replay(&rig, &filter, force).await;
        assert_eq!((one.replayed + other.replayed, third.replayed, third.outdated + third.copied), (1, 0, 1));
        assert_eq!(rig.taken(), [NAMED; 2]);
    }
}

#[tokio::test]
async fn two_clicks_correct_once_and_both_succeed() {
    let firsts = [json!({ "id": "A" }), json!({ "id": "A", "name": "typo" }), json!("no object")];
    for (first, spec) in firsts.iter().flat_map(|first| [(first, people()), (first, with_no_id())]) {
        let rig = strict(spec).await;
        send(&rig, json!([first])).await;
        let seen = rig.trace(rec(1)).await.unwrap().as_of;
        tokio::try_join!(rig.correct(rec(1), NAMED), rig.correct_as_of(rec(1), NAMED, seen)).unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();
        rig.correct(rec(1), NAMED).await.unwrap();
        rig.correct_as_of(rec(1), NAMED, seen).await.unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();
        assert_eq!(rig.taken().iter().filter(|taken| *taken == NAMED).count(), 1, "{first}");
    }
}

#[tokio::test]
async fn a_correction_overrides_a_discard_or_another_correction_only_if_its_author_has_seen_that() {
    let rig = strict(people()).await;
    send(&rig, json!([{ "id": "A" }, { "id": "B" }])).await;
    let seen = rig.as_of(PEOPLE).await.unwrap();
    let other = rig.acting_as("night shift");
    other.discard(PEOPLE, &RecordFilter::all().id(rec(1)), "consent withdrawn").await.unwrap();
    other.correct(rec(2), r#"{"id":"B","name":"right"}"#).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    for (number, content, told) in [
        (1, NAMED, "discarded by night shift (consent withdrawn)"),
        (2, r#"{"id":"B","name":"stale"}"#, "corrected by night shift"),
    ] {
        for refused in [rig.correct_as_of(rec(number), content, seen).await, rig.correct(rec(number), content).await] {
            let error = refused.unwrap_err();
            assert!(error.kind() == ErrorKind::Conflict && error.to_string().contains(told), "{error}");
        }
    }
    assert_eq!(rig.states(PEOPLE).await, "discarded delivered");

    rig.acting_as("day shift").correct_as_of(rec(1), NAMED, rig.as_of(PEOPLE).await.unwrap()).await.unwrap();
    let old = rig.trace(rec(1)).await.unwrap();
    let new = rig.trace(rec(3)).await.unwrap();
    assert_eq!(
        Vec::from_iter(old.steps.iter().map(|it| &*it.event)),
        ["received", "held back", "discarded", "corrected"]
    );
    assert_eq!((old.replayed_as, new.steps[0].actor.as_deref()), (vec![rec(3)], Some("day shift")));
}

#[tokio::test]
async fn a_correction_cannot_change_the_id() {
    let rig = strict(people()).await;
    send(&rig, json!({ "id": "B" })).await;
    for content in [NAMED, r#"{"name":"x"}"#] {
        assert!(rig.correct(rec(1), content).await.unwrap_err().to_string().contains("cannot change the id"));
    }
}

#[tokio::test]
async fn a_reject_that_is_read_at_last_keeps_its_place_in_time() {
    let rig = Rig::with(people()).await;
    send(&rig, json!([{ "ID": "A", "n": 1 }, { "ID": "B", "n": 1 }, { "ID": "C", "n": 1 }])).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(1, "not yet")));
    send(&rig, json!([{ "id": "A", "n": 2 }, { "id": "B", "n": 2 }])).await;
    assert!(rig.correct(rec(1), r#"{"id":"A","n":1}"#).await.unwrap_err().to_string().contains("kept as superseded"));
    rig.apply(people().id_path("id || ID")).await.unwrap();
    let replayed = replay(&rig, &RecordFilter::all().state(State::Dead), false).await;
    rig.deliver_rounds(PEOPLE, 2).await;
    assert_eq!((replayed.replayed, replayed.outdated), (1, 1));
    assert_eq!(rig.taken(), [r#"{"id":"A","n":2}"#, r#"{"ID":"C","n":1}"#, r#"{"id":"B","n":2}"#]);
}

#[tokio::test]
async fn a_replay_sends_all_under_the_same_mapping_and_what_differs_under_another() {
    let mapped = |template| people().mapping(MappingSpec::template(template));
    let rig = Rig::with(mapped(json!({ "id": "$.id" }))).await;
    send(&rig, json!([{ "id": "A" }, { "id": "B", "name": "x" }])).await;
    send(&rig, json!({ "id": "A", "review": "approved" })).await;
    let delivered = RecordFilter::all().state(State::Delivered);
    replay(&rig, &delivered, false).await;
    rig.apply(mapped(json!({ "id": "$.id", "name": "$.name" }))).await.unwrap();
    replay(&rig, &delivered, false).await;
    assert_eq!(rig.calls_made(), ["A B", "B A", "B"]);
}

#[tokio::test]
async fn a_newer_version_that_was_dead_is_not_followed_or_stood_in_for_by_an_older_one() {
    let mut spec = people().version_path("$.v").mapping(MappingSpec::template(json!({ "n": "$.n" })));
    spec.delivery.max_attempts = 1;
    let rig = Rig::with(spec).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "not yet")));
    for (v, n) in [(9, "new"), (5, "old")] {
        send(&rig, json!({ "id": "A", "v": v, "n": n })).await;
    }
    rig.push(PEOPLE, &json!({ "id": "A", "v": 7, "n": "between" })).await.unwrap();
    replay(&rig, &RecordFilter::all(), false).await;
    send(&rig, json!({ "id": "A", "v": 10, "n": "old" })).await;
    assert_eq!(rig.taken(), ["old", "new", "old"].map(|n| format!(r#"{{"n":"{n}"}}"#)));
}

#[tokio::test]
async fn a_replay_leaves_out_what_its_count_did_though_the_later_version_is_discarded_meanwhile() {
    let rig = strict(people()).await;
    send(&rig, json!({ "id": "A", "name": "x" })).await;
    send(&rig, json!({ "id": "A" })).await;
    let delivered = RecordFilter::all().state(State::Delivered);
    let counted = rig.replay(PEOPLE, &delivered, ReplayOptions::default().dry_run(true)).await.unwrap();
    rig.discard(PEOPLE, &RecordFilter::all().state(State::Dead), "no name").await.unwrap();
    let seen = delivered.clone().as_of(counted.as_of.unwrap());
    assert_eq!([counted.replayed, replay(&rig, &seen, false).await.replayed], [0, 0]);
    assert_eq!(replay(&rig, &delivered, false).await.replayed, 1);
}
