use connector_core::deliverer::Reply;
use connector_core::engine::{ReplayOptions, Replayed, Upload};
use connector_core::model::{MappingSpec, RecordFilter};
use connector_core::{ErrorKind, PipelineSpec, State};
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

fn mapping_from(path: &str) -> PipelineSpec {
    let mut spec = people().mapping(MappingSpec::template(json!({ "name": { "$path": path, "required": true } })));
    spec.delivery.max_attempts = 1;
    spec
}

async fn replay(rig: &Rig, filter: RecordFilter, force: bool) -> Replayed {
    let replayed = rig.replay(PEOPLE, &filter, ReplayOptions::default().force(force)).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    replayed
}

#[tokio::test]
async fn a_wrong_mapping_fills_the_dead_letter_queue_and_a_replay_after_the_fix_empties_it_in_order() {
    let rig = Rig::with(mapping_from("$.nmae")).await;
    let records: Vec<_> = (0..1200).map(|nth| json!({ "id": nth, "name": nth })).collect();
    rig.push(PEOPLE, &records).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().dead, 1200);
    assert_eq!(rig.tally(PEOPLE, &RecordFilter::all()).await.unwrap().len(), 1, "they share one cause");

    rig.apply(mapping_from("$.name")).await.unwrap();
    let rehearsed = rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default().dry_run(true)).await.unwrap();
    assert_eq!((rehearsed.replayed, rig.ledger(PEOPLE).await.count(State::Dead)), (1200, 1200));
    assert_eq!(replay(&rig, RecordFilter::all(), false).await.replayed, 1200);
    assert_eq!(rig.taken(), (0..1200).map(|nth| format!(r#"{{"name":{nth}}}"#)).collect::<Vec<_>>());
    assert_eq!(rig.ledger(PEOPLE).await.received, 1200);
}

#[tokio::test]
async fn records_that_went_out_under_a_wrong_mapping_are_picked_by_its_version_and_sent_again_once() {
    let rig = Rig::with(mapping_from("$.id")).await;
    rig.push(PEOPLE, &json!({ "id": "A", "name": "first" })).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.apply(mapping_from("$.name")).await.unwrap();
    rig.push(PEOPLE, &json!({ "id": "B", "name": "second" })).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();

    let wrong = || RecordFilter::all().state(State::Delivered).mapping_version(1);
    assert_eq!(replay(&rig, wrong(), false).await.replayed, 1);
    assert_eq!(replay(&rig, wrong(), false).await.outdated, 1);
    assert_eq!(rig.taken(), [r#"{"name":"A"}"#, r#"{"name":"second"}"#, r#"{"name":"first"}"#]);
    let [original, _, copy] = &rig.all(PEOPLE).await[..] else { panic!("three records") };
    assert_eq!((original.correlation_id.as_deref(), copy.correlation_id.as_deref()), (Some("call-1"), Some("call-3")));
    assert_eq!((copy.replay_of, rig.ledger(PEOPLE).await.received), (Some(original.id), 3));
    assert_eq!(rig.trace(copy.id).await.unwrap().provenance.payload, original.payload);
    assert_eq!(rig.content(original.id).await.unwrap().mapped.unwrap().as_str(), r#"{"name":"A"}"#);
}

#[tokio::test]
async fn a_bulk_replay_leaves_out_an_old_version_unless_it_is_forced() {
    let mut spec = people();
    spec.delivery.max_attempts = 1;
    let rig = Rig::with(spec).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "no").reject(1, "no").reject(2, "no")));
    rig.push(PEOPLE, &json!([{ "id": "H-8" }, { "id": "H-9", "size": 3 }, { "id": "H-10" }, { "id": "H-11" }]))
        .await
        .unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.push(PEOPLE, &json!({ "id": "H-9", "size": 5 })).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();

    replay(&rig, RecordFilter::all(), false).await;
    assert_eq!(rig.calls_made()[2..], ["H-8 H-10"]);
    assert_eq!(rig.states(PEOPLE).await, "delivered superseded delivered delivered delivered");
    let old = RecordFilter::all().state(State::Superseded);
    assert_eq!(replay(&rig, old.clone(), false).await.outdated, 1);
    replay(&rig, old, true).await;
    assert_eq!(rig.taken().last().unwrap(), r#"{"id":"H-9","size":3}"#);
}

#[tokio::test]
async fn of_two_dead_versions_only_the_later_is_sent() {
    let rig = Rig::with(mapping_from("$.nmae")).await;
    rig.push(PEOPLE, &json!([{ "id": "A", "name": "old" }, { "id": "A", "name": "new" }])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.apply(mapping_from("$.name")).await.unwrap();
    replay(&rig, RecordFilter::all(), false).await;
    assert_eq!(
        (rig.taken(), rig.states(PEOPLE).await),
        (vec![r#"{"name":"new"}"#.into()], "superseded delivered".into())
    );
}

#[tokio::test]
async fn a_reject_is_read_again_from_its_own_bytes_and_what_it_yields_counts_as_received() {
    let rig = Rig::with(people().records_path("rows")).await;
    rig.push(PEOPLE, &json!([{ "rows": [{ "id": "A" }] }, { "items": [{ "id": "B" }, { "id": "C" }] }])).await.unwrap();
    assert_eq!(replay(&rig, RecordFilter::all(), false).await.unreadable, 1);
    rig.apply(people().records_path("items")).await.unwrap();
    assert_eq!(replay(&rig, RecordFilter::all(), false).await.replayed, 1);
    assert_eq!(rig.states(PEOPLE).await, "delivered superseded delivered delivered");
    assert_eq!(rig.calls_made(), ["A", "B C"]);
}

#[tokio::test]
async fn a_correction_is_sent_in_place_of_the_original_and_stored_beside_it() {
    let rig = Rig::with(mapping_from("$.name")).await;
    rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
    rig.push_bytes(PEOPLE, Upload::new(r#"{"id":"B","name":"cut"#)).await.unwrap();
    let [record, reject] = [0, 1].map(|nth| format!("rec-1-{}", nth + 1).parse().unwrap());
    assert_eq!(rig.correct(record, "{}").await.unwrap_err().kind(), ErrorKind::Invalid, "it is still waiting");
    rig.deliver_due(PEOPLE).await.unwrap();
    for (id, wrong) in [(record, "[1]"), (record, "{"), (reject, "{")] {
        assert_eq!(rig.correct(id, wrong).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    rig.correct(record, r#"{"id":"A","name":2.50}"#).await.unwrap();
    rig.correct(reject, r#"{"id":"B","name":"whole"}"#).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"name":2.50}"#, r#"{"name":"whole"}"#]);
    assert_eq!(rig.content(record).await.unwrap().original.unwrap(), r#"{"id":"A"}"#);
}

#[tokio::test]
async fn a_discard_needs_a_reason_keeps_it_and_can_be_undone() {
    let rig = Rig::with(people()).await;
    rig.push(PEOPLE, &with_ids(&["A", "B"])).await.unwrap();
    let operator = rig.acting_as("night shift");
    let first = RecordFilter::all().external_id("A");
    assert_eq!(operator.discard(PEOPLE, &first, " ").await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(operator.discard(PEOPLE, &first, "a test entry").await.unwrap(), 1);
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.discard(PEOPLE, &RecordFilter::all(), "too late").await.unwrap(), 0);
    assert_eq!(rig.all(PEOPLE).await[0].error.as_deref(), Some("a test entry"));
    let act = rig.audit_log(Some(PEOPLE), None, 1).await.unwrap().remove(0).what;
    assert_eq!((act.actor.as_str(), act.action.as_str()), ("night shift", "discard"));

    replay(&rig, first.state(State::Discarded), false).await;
    assert_eq!(rig.states(PEOPLE).await, "discarded delivered delivered");
}
