//! A pipeline is healthy only when nothing needs a person.

use std::time::Duration;

use connector_core::engine::{AccessRole, Address, Identity, Trouble};
use connector_core::http::Request;
use connector_core::model::{FaultSide, MappingSpec, PluginSpec, RecordFilter, Span};
use connector_core::{Failure, PipelineSpec};
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

const MINUTE: Duration = Duration::from_secs(60);

async fn concerns(rig: &Rig) -> Vec<(Trouble, FaultSide, u64)> {
    let status = rig.status(PEOPLE).await.unwrap();
    assert_eq!(status.healthy, status.concerns.is_empty());
    status.concerns.iter().map(|it| (it.cause, it.side, it.records)).collect()
}

#[tokio::test]
async fn failed_and_dead_records_count_also_while_it_is_paused_or_disabled() {
    let rig = Rig::with(people().schema(json!({ "required": ["name"] }))).await;
    rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    assert_eq!(concerns(&rig).await, []);
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(concerns(&rig).await, [(Trouble::FailedRecords, FaultSide::Data, 2)]);
    rig.deliver_rounds(PEOPLE, 6).await;
    rig.pause(PEOPLE).await.unwrap();
    rig.disable(PEOPLE).await.unwrap();
    assert_eq!(concerns(&rig).await, [(Trouble::DeadLetters, FaultSide::Data, 2)]);

    let viewer = rig.on_behalf_of(&Identity::new("v", AccessRole::Viewer));
    let reasons =
        [rig.status(PEOPLE).await, viewer.status(PEOPLE).await].map(|it| it.unwrap().concerns.remove(0).reason);
    assert!(reasons[0].as_ref().unwrap().contains("`name`") && reasons[1].is_none(), "{reasons:?}");
    rig.discard(PEOPLE, &RecordFilter::all(), "sent in error").await.unwrap();
    assert_eq!(concerns(&rig).await, []);
}

#[tokio::test]
async fn a_receivers_fault_is_one_concern_however_much_waits_behind_it() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_with(|_| Err(Failure::bad_gateway("502")));
    rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["c"])).await.unwrap();
    rig.clock.advance(60 * MINUTE);
    assert_eq!(concerns(&rig).await, [(Trouble::ReceiverFault, FaultSide::Receiver, 3)]);
}

#[tokio::test]
async fn a_backlog_is_stuck_when_none_leaves_and_not_when_it_is_only_old() {
    let rig = Rig::with(people()).await;
    rig.push(PEOPLE, &with_ids(&["a", "b", "c"])).await.unwrap();
    rig.clock.advance(2 * MINUTE);
    assert_eq!(concerns(&rig).await, [(Trouble::StuckBacklog, FaultSide::Connector, 3)]);
    rig.discard(PEOPLE, &RecordFilter::all().external_id("a"), "it leaves the queue").await.unwrap();
    assert_eq!(concerns(&rig).await, []);
    rig.pause(PEOPLE).await.unwrap();
    assert_eq!(concerns(&rig).await, [(Trouble::StuckBacklog, FaultSide::Connector, 2)]);
}

#[tokio::test]
async fn refusals_count_until_a_request_is_taken_or_they_are_dismissed() {
    let verify = PluginSpec::new("shared_token").with("secret", "right");
    let rig = Rig::with(PipelineSpec::webhook(PEOPLE, verify).deliver_with("scripted")).await;
    let post = async |token| {
        rig.clock.advance(Duration::from_secs(1));
        let (head, ()) = Request::post("/").header("x-webhook-token", token).body(()).unwrap().into_parts();
        rig.receive(&Address::Slug(PEOPLE.into()), &head, "{}".into()).await.ok();
    };
    let refused = |count| [(Trouble::RefusedRequests, FaultSide::Source, count)];
    for token in ["wrong", "right", "wrong", "wrong"] {
        post(token).await;
    }
    rig.push(PEOPLE, &json!({})).await.unwrap();
    assert_eq!(concerns(&rig).await, refused(2), "an upload says nothing of the partner");
    post("right").await;
    assert_eq!(concerns(&rig).await, []);

    post("wrong").await;
    let seen = rig.refused_requests(Some(PEOPLE), None, 1).await.unwrap()[0].seq;
    post("wrong").await;
    rig.dismiss_refusals(PEOPLE, Some(seen)).await.unwrap();
    assert_eq!(concerns(&rig).await, refused(1));
    rig.dismiss_refusals(PEOPLE, None).await.unwrap();
    assert_eq!(concerns(&rig).await, []);
}

#[tokio::test]
async fn a_held_withdrawal_a_path_that_finds_nothing_and_a_quiet_source_each_count() {
    let mut spec = people().mapping(MappingSpec::template(json!({ "id": "$.id", "phone": "$.phone" })));
    spec.quiet_after = Some(Span::from_secs(3600));
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &json!([{ "id": "a", "tel": 1 }, { "id": "b", "tel": 2 }])).await.unwrap();
    rig.drain().await.unwrap();
    rig.withdraw(PEOPLE, "a").await.unwrap();
    rig.drain().await.unwrap();
    rig.clock.advance(61 * MINUTE);
    let expected = [
        (Trouble::HeldWithdrawals, FaultSide::Data, 1),
        (Trouble::UnmatchedPaths, FaultSide::Data, 2),
        (Trouble::QuietSource, FaultSide::Source, 0),
    ];
    assert_eq!(concerns(&rig).await, expected);
}

#[tokio::test]
async fn a_receivers_fault_outlasts_a_pause_and_not_its_records() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_with(|_| Err(Failure::blocked("401")));
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.pause(PEOPLE).await.unwrap();
    assert_eq!(concerns(&rig).await, [(Trouble::ReceiverFault, FaultSide::Receiver, 1)]);
    rig.discard(PEOPLE, &RecordFilter::all(), "sent in error").await.unwrap();
    assert_eq!((concerns(&rig).await, rig.status(PEOPLE).await.unwrap().fault), (vec![], None));
}

#[tokio::test]
async fn a_source_that_nothing_reads_counts_unless_the_pipeline_was_stopped() {
    let fetching = json!({
        "slug": PEOPLE, "transport": { "kind": "rest", "url": "http://127.0.0.1:9/rows" },
        "delivery": { "kind": "scripted" },
    });
    let follower = PipelineSpec::follow(PEOPLE, "parents").deliver_with("scripted");
    for spec in [serde_json::from_value(fetching).unwrap(), follower] {
        let rig = Rig::with(PipelineSpec::push("parents").id_path("$.id").deliver_with("scripted")).await;
        rig.apply(spec).await.unwrap();
        rig.push("parents", &with_ids(&["a"])).await.unwrap();
        assert_eq!(concerns(&rig).await, []);
        rig.clock.advance(12 * MINUTE);
        assert_eq!(concerns(&rig).await, [(Trouble::UnreadSource, FaultSide::Connector, 0)]);
        rig.pause(PEOPLE).await.unwrap();
        rig.clock.advance(12 * MINUTE);
        assert_eq!(concerns(&rig).await, []);
        rig.resume(PEOPLE).await.unwrap();
        assert_eq!(concerns(&rig).await, []);
    }
}

#[tokio::test]
async fn an_export_may_wait_a_day_for_its_decision() {
    let mut spec = people();
    spec.direction = connector_core::model::Direction::Export;
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    rig.clock.advance(23 * 60 * MINUTE);
    assert_eq!(concerns(&rig).await, []);
    rig.clock.advance(2 * 60 * MINUTE);
    assert_eq!(concerns(&rig).await, [(Trouble::UndecidedRecords, FaultSide::Data, 1)]);
}
