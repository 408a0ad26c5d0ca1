use connector_core::deliverer::Reply;
use connector_core::engine::{Decision, ReplayOptions, Upload};
use connector_core::model::RecordFilter;
use connector_core::{ErrorKind, Failure, Json};
use serde_json::json;

use super::{export, files_hold, force_everything, on_disk, push_and_deliver};
use crate::support::{PEOPLE, Rig, people};

#[tokio::test]
async fn after_an_erasure_a_marker_is_nowhere_in_the_sqlite_files() {
    let (rig, folder) = on_disk(people().version_path("$.v")).await;
    let id = "MARKER-id";
    // Long enough to spill over the pages of its row.
    let version = |v: u32| json!({ "id": id, "v": format!("MARKER-{v}"), "name": "MARKER ".repeat(2000) });
    push_and_deliver(&rig, json!([version(1), { "id": "other", "name": "BYSTANDER" }])).await;
    push_and_deliver(&rig, json!([version(1), { "id": "another" }])).await;
    force_everything(&rig).await;
    rig.receiver.answer_with(|_| Err(Failure::reject("MARKER is no name")));
    push_and_deliver(&rig, json!([version(2)])).await;
    let refused = rig.all(PEOPLE).await.pop().unwrap();
    rig.correct(refused.id, version(3).to_string()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.discard(PEOPLE, &RecordFilter::all(), "MARKER asked").await.unwrap();
    rig.push(PEOPLE, &version(4)).await.unwrap();
    assert!(files_hold(&folder, "MARKER"));

    let erased = rig.acting_as("officer").erase(PEOPLE, id).await.unwrap();
    assert_eq!((erased.records, erased.discarded), (4, 1));
    assert!(!files_hold(&folder, "MARKER"));
    assert!(files_hold(&folder, "BYSTANDER"));
    assert_eq!(rig.ledger(PEOPLE).await.backlog(), 0);
    let act = rig.audit_log(Some(PEOPLE), None, 1).await.unwrap().remove(0).what;
    assert_eq!((&*act.actor, &*act.action, act.detail), ("officer", "erase", erased.alias));

    let receipt = rig.push(PEOPLE, &json!([version(5), { "id": "later" }])).await.unwrap();
    assert_eq!((receipt.records, receipt.duplicates), (1, 1));
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn an_erasure_wipes_the_answers_to_every_call_that_the_record_was_in() {
    let (rig, folder) = on_disk(export()).await;
    let echo = |mut reply: Reply| {
        reply.text = Some("you sent MARKER".into());
        Ok(reply)
    };
    rig.push(PEOPLE, &json!([{ "id": "bad" }, { "id": "a", "name": "MARKER" }, { "id": "b" }])).await.unwrap();
    rig.release(PEOPLE, &RecordFilter::all(), &Decision::new("d", "data office")).await.unwrap();
    rig.receiver.answer_once(echo(Reply::delivered().reject(0, "no").others_wait()));
    rig.receiver.answer_once(echo(Reply::delivered().reject(0, "MARKER is no name")));
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(rig.calls_made()[..2], ["bad a b", "a b"]);
    assert_eq!(rig.states(PEOPLE).await, "delivered delivered delivered");
    rig.erase(PEOPLE, "a").await.unwrap();
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn the_others_of_a_wiped_payload_replay_from_their_own_text() {
    let rig = Rig::with(people()).await;
    let receipt = rig.push(PEOPLE, &json!([{ "id": "a" }, { "id": "b" }])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.erase(PEOPLE, "a").await.unwrap();
    assert_eq!(rig.payload_with_body(receipt.payload_id).await.unwrap().body, None);
    let replayed = force_everything(&rig).await;
    assert_eq!((replayed.replayed, replayed.wiped), (1, 1));
    assert_eq!(rig.calls_made(), ["a b", "b"]);
    let erased = rig.all(PEOPLE).await.remove(0);
    assert_eq!(erased.correlation_id.unwrap(), "call-1");
    assert_eq!(rig.correct(erased.id, "{}").await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn a_reject_that_turns_out_to_hold_an_erased_id_is_wiped_when_it_is_read() {
    let (rig, folder) = on_disk(people()).await;
    rig.push(PEOPLE, &json!({ "rows": [{ "id": "a", "name": "MARKER" }, { "id": "b" }] })).await.unwrap();
    assert_eq!(rig.erase(PEOPLE, "a").await.unwrap().records, 0);
    rig.apply(people().records_path("rows")).await.unwrap();
    rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.receiver.taken(), [Json::from_text(r#"{"id":"b"}"#).unwrap()]);
    rig.erase(PEOPLE, "a").await.unwrap();
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn a_reject_is_erased_by_its_digest() {
    let (rig, folder) = on_disk(people()).await;
    let upload = || Upload::new("id,name\na,MARKER,extra\nb,fine").file_name("people.csv");
    rig.push_bytes(PEOPLE, upload()).await.unwrap();
    let digest = rig.all(PEOPLE).await.remove(0).external_id.unwrap();
    assert_eq!(rig.erase(PEOPLE, &digest).await.unwrap().discarded, 1);
    assert_eq!(rig.push_bytes(PEOPLE, upload()).await.unwrap().duplicates, 2);
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn an_erasure_reaches_one_pipeline_of_ones_own_tenant() {
    let rig = Rig::with(people()).await;
    let mut second = people();
    second.slug = "second".into();
    rig.apply(second).await.unwrap();
    for slug in [PEOPLE, "second"] {
        rig.push(slug, &json!({ "id": "a" })).await.unwrap();
    }
    assert_eq!(rig.for_tenant("south").erase("second", "a").await.unwrap_err().kind(), ErrorKind::NotFound);
    rig.erase(PEOPLE, "a").await.unwrap();
    assert_eq!([rig.states(PEOPLE).await, rig.states("second").await], ["discarded", "waiting"]);
}
