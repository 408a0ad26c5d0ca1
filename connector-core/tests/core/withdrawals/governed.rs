//! Withdrawals and followers under erasure, retention and exports.

use std::time::Duration;

use connector_core::engine::Decision;
use connector_core::model::{Direction, Span};

use super::*;

const DAY: Duration = Duration::from_secs(86_400);

fn kept_for_a_day(mut spec: PipelineSpec) -> PipelineSpec {
    spec.retention = Some(Span(DAY));
    spec
}

#[tokio::test]
async fn erasing_a_household_reaches_its_members_but_not_one_that_has_moved() {
    let rig = Rig::with(people()).await;
    rig.apply(telling(follower())).await.unwrap();
    send(&rig, household("H-100", "stays moves")).await;
    send(&rig, json!([household("H-100", "stays"), household("H-200", "moves")])).await;
    rig.push(PEOPLE, &household("H-100", "stays unsent")).await.unwrap();
    rig.deliver_due(MEMBERS).await.unwrap();
    rig.erase(PEOPLE, "H-100").await.unwrap();

    let mut left = Vec::new();
    for member in rig.all(MEMBERS).await {
        left.extend(rig.content(member.id).await.unwrap().original);
        assert!(member.external_id.is_some_and(|id| id == "moves" || id.starts_with("erased:")));
    }
    assert_eq!(left, [r#"{"id":"moves","household":{"id":"H-200"}}"#]);
    rig.reset(MEMBERS, true).await.unwrap();
    assert_eq!(send(&rig, household("H-100", "stays")).await, "moves");
    rig.ledger(MEMBERS).await;
}

#[tokio::test]
async fn retention_waits_for_a_follower_and_what_it_wiped_before_is_told() {
    let rig = Rig::with(kept_for_a_day(people())).await;
    let deliver_and_expire = async |record| {
        rig.push(PEOPLE, &record).await.unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();
        rig.clock.advance(DAY * 2);
        rig.apply_retention().await.unwrap();
    };
    deliver_and_expire(household("H", "a")).await;
    rig.apply(follower()).await.unwrap();
    deliver_and_expire(household("J", "b")).await;
    assert_eq!(news(&rig).await, "b");
    assert!(reason(&rig, MEMBERS, State::Dead).await.contains("retention has wiped its parent"));
}

#[tokio::test]
async fn a_withdrawal_of_what_has_been_wiped_is_held() {
    let rig = Rig::with(kept_for_a_day(telling(people()))).await;
    send(&rig, json!({ "id": "A" })).await;
    rig.clock.advance(DAY * 2);
    rig.apply_retention().await.unwrap();
    rig.withdraw(PEOPLE, "A").await.unwrap();
    assert_eq!(news(&rig).await, "");
    assert!(reason(&rig, PEOPLE, State::Held).await.contains("has been wiped"));
}

#[tokio::test]
async fn in_an_export_it_needs_a_decision_and_shows_nothing_that_an_earlier_one_kept_back() {
    let mut spec = flagged().withdrawal(MappingSpec::template(json!({ "gone": "$.id", "phone": "$.phone" })));
    spec.direction = Direction::Export;
    let rig = Rig::with(spec).await;
    send(&rig, json!([{ "id": "A", "phone": "0712" }, { "id": "B" }])).await;
    let first = Decision::new("one", "data office").redact("$.phone");
    rig.release(PEOPLE, &RecordFilter::all().external_id("A"), &first).await.unwrap();
    assert_eq!(news(&rig).await, "A");

    assert_eq!(send(&rig, json!([deletion("A"), deletion("B")])).await, "");
    assert_eq!(rig.states(PEOPLE).await, "delivered superseded held discarded");
    rig.release(PEOPLE, &RecordFilter::all(), &Decision::new("two", "data office")).await.unwrap();
    news(&rig).await;
    assert_eq!(rig.taken(), [r#"{"id":"A"}"#, r#"{"gone":"A"}"#]);
}

#[tokio::test]
async fn a_decision_releases_neither_a_held_withdrawal_nor_a_member_that_waits() {
    let rig = Rig::with(flagged()).await;
    rig.apply(follower()).await.unwrap();
    send(&rig, household("H", "a")).await;
    rig.receiver.answer_once(Err(connector_core::Failure::dead("no such village")));
    send(&rig, json!([household("J", "b"), deletion("H")])).await;
    let released = rig.release(MEMBERS, &RecordFilter::all(), &Decision::new("one", "data office")).await.unwrap();
    let status = rig.ledger(MEMBERS).await;
    assert_eq!((released, status.held_withdrawals, status.held_members), (0, 1, 1));
}

#[tokio::test]
async fn an_erasure_waits_for_a_withdrawal_that_needs_the_content() {
    let rig = Rig::with(telling(people())).await;
    send(&rig, json!({ "id": "A" })).await;
    rig.withdraw(PEOPLE, "A").await.unwrap();
    assert!(rig.erase(PEOPLE, "A").await.unwrap_err().to_string().contains("has not reached the receiver"));
    assert_eq!(news(&rig).await, "-A");
    rig.erase(PEOPLE, "A").await.unwrap();
}

#[tokio::test]
async fn an_erasure_waits_for_a_follower_to_read_the_withdrawal() {
    let rig = Rig::with(telling(people())).await;
    rig.apply(telling(follower())).await.unwrap();
    send(&rig, household("H-100", "a")).await;
    rig.withdraw(PEOPLE, "H-100").await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert!(rig.erase(PEOPLE, "H-100").await.unwrap_err().to_string().contains("the receiver of `members`"));
    assert_eq!(news(&rig).await, "-a");
    rig.erase(PEOPLE, "H-100").await.unwrap();
}
