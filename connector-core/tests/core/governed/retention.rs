use std::time::Duration;

use connector_core::deliverer::Reply;
use connector_core::model::{PluginSpec, RecordFilter};
use connector_core::{ErrorKind, PipelineSpec};
use serde_json::json;

use super::{files_hold, force_everything, on_disk, push_and_deliver};
use crate::support::{PEOPLE, Rig, people, with_ids};

const DAY: Duration = Duration::from_secs(86_400);

fn kept_for_30_days() -> PipelineSpec {
    let mut spec = people();
    (spec.retention, spec.delivery.max_attempts) = (Some((30 * DAY).into()), 1);
    spec
}

async fn after_days(rig: &Rig, days: u32) -> u64 {
    rig.clock.advance(days * DAY);
    rig.apply_retention().await.unwrap()
}

#[tokio::test]
async fn retention_wipes_content_and_keeps_the_books_and_the_duplicates() {
    let (rig, folder) = on_disk(kept_for_30_days()).await;
    let person = json!({ "id": "a", "name": "MARKER" });
    push_and_deliver(&rig, person.clone()).await;
    let before = rig.all(PEOPLE).await;
    assert_eq!(after_days(&rig, 29).await, 0);
    assert!(files_hold(&folder, "MARKER"));

    after_days(&rig, 2).await;
    assert!(!files_hold(&folder, "MARKER"));
    assert_eq!(rig.all(PEOPLE).await, before);
    assert_eq!(rig.calls(Some(PEOPLE), None, 10).await.unwrap().len(), 0);
    assert_eq!(rig.audit_log(Some(PEOPLE), None, 10).await.unwrap().len(), 1);
    assert_eq!(force_everything(&rig).await.wiped, 1);
    assert_eq!(rig.push(PEOPLE, &person).await.unwrap().duplicates, 1);
}

#[tokio::test]
async fn nothing_unsettled_is_wiped_and_only_a_reject_keeps_its_payload() {
    let rig = Rig::with(kept_for_30_days()).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "no")));
    push_and_deliver(&rig, with_ids(&["dead"])).await;
    rig.push(PEOPLE, &with_ids(&["waiting"])).await.unwrap();
    rig.push(PEOPLE, &json!(["a reject"])).await.unwrap();
    let kept = async || {
        let mut kept = Vec::new();
        for record in rig.all(PEOPLE).await {
            let body = rig.payload_with_body(record.payload).await.unwrap().body;
            kept.push((rig.content(record.id).await.unwrap().original.is_some(), body.is_some()));
        }
        kept
    };
    after_days(&rig, 100).await;
    assert_eq!(kept().await, [(true, false), (true, false), (true, true)]);
    let dead = rig.all(PEOPLE).await[0].id;
    assert!(rig.trace(dead).await.unwrap().steps.iter().any(|step| step.event == "refused"));

    rig.discard(PEOPLE, &RecordFilter::all(), "given up").await.unwrap();
    after_days(&rig, 29).await;
    assert_eq!(kept().await, [(true, false); 3], "the time runs from when a record is settled");
    after_days(&rig, 2).await;
    assert_eq!(kept().await, [(false, false); 3]);
}

#[tokio::test]
async fn retention_goes_through_any_number_of_records_and_only_where_it_is_set() {
    let rig = Rig::with(people()).await;
    rig.push(PEOPLE, &(0..1100).map(|id| json!({ "id": id })).collect::<Vec<_>>()).await.unwrap();
    rig.discard(PEOPLE, &RecordFilter::all(), "a trial").await.unwrap();
    assert_eq!(after_days(&rig, 1000).await, 0);
    rig.apply(kept_for_30_days()).await.unwrap();
    assert_eq!(after_days(&rig, 0).await, 1100 + 1100 + 1, "the records, their steps and the body");
    assert_eq!(after_days(&rig, 0).await, 0);
}

#[tokio::test]
async fn a_worker_applies_retention_by_itself() {
    let rig = Rig::with(kept_for_30_days()).await;
    push_and_deliver(&rig, with_ids(&["a"])).await;
    rig.clock.advance(31 * DAY);
    let id = rig.all(PEOPLE).await[0].id;
    let workers = rig.spawn_workers();
    let wiped = async {
        while rig.content(id).await.unwrap().original.is_some() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wiped).await.unwrap();
    workers.shutdown().await;
}

#[tokio::test]
async fn retiring_waits_for_unsettled_records_then_drops_the_secrets_and_keeps_the_history() {
    let mut spec = kept_for_30_days();
    spec.transport.plugin = "webhook".into();
    spec.transport.verify = Some(PluginSpec::new("hmac_sha256").with("secret", "shared"));
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    assert_eq!(rig.retire(PEOPLE).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(rig.pipeline(PEOPLE).await.unwrap().secrets, ["transport.verify.secret"]);

    rig.deliver_due(PEOPLE).await.unwrap();
    rig.retire(PEOPLE).await.unwrap();
    assert_eq!(rig.pipeline(PEOPLE).await.unwrap().secrets, [""; 0]);
    assert_eq!(rig.push(PEOPLE, &with_ids(&["b"])).await.unwrap_err().kind(), ErrorKind::Disabled);
    assert!(after_days(&rig, 31).await > 0, "retention goes on");
    assert_eq!(rig.states(PEOPLE).await, "delivered");
    assert_eq!(rig.erase(PEOPLE, "a").await.unwrap().records, 1);
}
