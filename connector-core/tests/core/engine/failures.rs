//! A test for each thing that can happen to a call.

use std::time::Duration;

use connector_core::deliverer::{Call, Reply};
use connector_core::model::{Category, MappingSpec, Span};
use connector_core::{Delivery, Failure, Json, PipelineSpec, State};
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

pub(super) async fn holding(ids: &[&str], tune: impl FnOnce(&mut PipelineSpec)) -> Rig {
    let mut spec = people();
    spec.delivery.max_attempts = 3;
    tune(&mut spec);
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &with_ids(ids)).await.unwrap();
    rig
}

pub(super) fn holds(call: &Call, id: &str) -> bool {
    call.records.iter().any(|record| record.external_id.as_deref() == Some(id))
}

pub(super) async fn attempts(rig: &Rig) -> Vec<u32> {
    rig.all(PEOPLE).await.iter().map(|record| record.attempts).collect()
}

#[tokio::test]
async fn an_outage_spends_no_attempt_and_the_backlog_drains_when_it_ends() {
    let rig = holding(&["A", "B", "C"], |spec| spec.delivery.batch_size = 2).await;
    rig.receiver.answer_with(|_| Err(Failure::unavailable("no route")));
    rig.deliver_rounds(PEOPLE, 10).await;
    assert_eq!((rig.states(PEOPLE).await.as_str(), attempts(&rig).await), ("waiting waiting waiting", vec![0; 3]));
    assert_eq!(rig.ledger(PEOPLE).await.fault.unwrap().category, Category::Transient);

    rig.receiver.recover();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 3);
    assert_eq!(rig.ledger(PEOPLE).await.fault, None);
    let calls = rig.receiver.calls();
    let mut whole = calls.iter().filter(|call| call.records.len() == 2);
    assert!(whole.all(|call| call.id == calls[0].id), "the same members go under the same id");
    assert_eq!(rig.taken(), ["A", "B", "C"].map(|id| format!(r#"{{"id":"{id}"}}"#)));
}

#[tokio::test]
async fn the_back_off_doubles_to_32_times_honours_retry_after_and_ends_when_the_pipeline_is_saved() {
    let rig = holding(&["A"], |_| {}).await;
    rig.receiver.answer_with(|_| Err(Failure::unavailable("busy")));
    for longest in [5, 10, 20, 40, 80, 160, 160].map(Duration::from_secs) {
        let wait = rig.deliver_due(PEOPLE).await.unwrap().resumes_at.unwrap().since(rig.now());
        assert!(wait <= longest && wait > longest * 3 / 4, "{wait:?} for {longest:?}");
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 0);
        rig.clock.advance(wait);
    }
    rig.receiver.answer_once(Err(Failure::unavailable("429").after(Duration::from_secs(900))));
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().resumes_at, Some(rig.now() + Duration::from_secs(900)));

    rig.receiver.recover();
    rig.apply(people()).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
}

#[tokio::test]
async fn a_gateway_that_refuses_twenty_runs_drops_nothing_and_shows_a_configuration_fault() {
    let rig = holding(&["A", "B"], |_| {}).await;
    rig.receiver.answer_with(|_| Err(Failure::blocked("HTTP 403")));
    assert_eq!(rig.deliver_rounds(PEOPLE, 20).await.calls, 20 + 16, "from the fifth on, each is followed by a trial");
    let fault = rig.ledger(PEOPLE).await.fault.unwrap();
    assert_eq!((fault.category, fault.reason.as_str()), (Category::Configuration, "HTTP 403"));
    assert_eq!(attempts(&rig).await, [0, 0]);
    rig.receiver.recover();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 2);
}

#[tokio::test]
async fn after_an_unknown_outcome_the_same_call_goes_once_more_before_anything_newer() {
    let rig = holding(&["A", "B", "C"], |spec| spec.delivery.batch_size = 2).await;
    rig.receiver.answer_once(Err(Failure::retry("timed out")));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.calls_made(), ["A B", "A B", "C"]);
    assert_eq!(rig.receiver.calls()[0].id, rig.receiver.calls()[1].id);
    assert_eq!(
        (rig.states(PEOPLE).await.as_str(), attempts(&rig).await),
        ("delivered delivered delivered", vec![1, 1, 0])
    );
}

#[tokio::test]
async fn a_record_that_always_breaks_the_receiver_dies_alone_and_takes_nobody_with_it() {
    let rig = holding(&["A", "B", "C"], |_| {}).await;
    rig.receiver
        .answer_with(|call| if holds(call, "B") { Err(Failure::retry("HTTP 500")) } else { Ok(Reply::delivered()) });
    rig.deliver_rounds(PEOPLE, 6).await;
    assert_eq!(rig.calls_made(), ["A B C", "A B C", "A", "B", "C", "B", "B"]);
    assert_eq!(rig.states(PEOPLE).await, "delivered dead delivered");
    assert_eq!(rig.all(PEOPLE).await[1].category, Some(Category::Transient));
}

#[tokio::test]
async fn three_unknown_outcomes_in_a_row_start_the_back_off() {
    let rig = holding(&["A", "B", "C", "D"], |spec| spec.delivery.batch_size = 1).await;
    rig.receiver.answer_with(|_| Err(Failure::retry("HTTP 504")));
    let report = rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!((report.calls, report.resumes_at.is_some()), (3, true));
    assert_eq!(rig.states(PEOPLE).await, "failed failed waiting waiting");
}

#[tokio::test]
async fn a_refused_sender_spends_no_attempt_and_shows_the_fault() {
    let rig = holding(&["A", "B", "C"], |spec| spec.delivery.batch_size = 2).await;
    rig.receiver.answer_with(|_| Err(Failure::configuration("PARTNER_NOT_REGISTERED")));
    let fault = rig.deliver_rounds(PEOPLE, 20).await.fault.unwrap();
    assert_eq!((rig.states(PEOPLE).await.as_str(), attempts(&rig).await), ("waiting waiting waiting", vec![0; 3]));
    assert_eq!((fault.category, fault.reason.as_str()), (Category::Configuration, "PARTNER_NOT_REGISTERED"));
}

#[tokio::test]
async fn a_batch_refused_for_an_unnamed_record_is_halved_until_that_one_is_alone() {
    let rig = holding(&["R1", "R2", "R3", "R4", "R5"], |_| {}).await;
    rig.receiver
        .answer_with(|call| if holds(call, "R3") { Err(Failure::reject("HTTP 400")) } else { Ok(Reply::delivered()) });
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.calls_made(), ["R1 R2 R3 R4 R5", "R1 R2 R3", "R1 R2", "R3", "R4 R5"]);
    assert_eq!(attempts(&rig).await, [0, 0, 1, 0, 0]);
    rig.deliver_rounds(PEOPLE, 4).await;
    assert_eq!(rig.states(PEOPLE).await, "delivered delivered dead delivered delivered");
    assert_eq!((rig.all(PEOPLE).await[2].category, rig.ledger(PEOPLE).await.fault), (Some(Category::Permanent), None));
}

#[tokio::test]
async fn when_all_of_several_are_refused_alone_the_fault_is_ours() {
    let rig = holding(&["A", "B", "C"], |spec| spec.delivery.batch_size = 2).await;
    rig.receiver.answer_with(|_| Err(Failure::reject("HTTP 422")));
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().fault.unwrap().category, Category::Configuration);
    assert_eq!(rig.states(PEOPLE).await, "failed failed waiting");
}

#[tokio::test]
async fn a_record_that_the_receiver_names_fails_alone_and_every_record_gets_the_correlation_id() {
    let rig = holding(&["A", "B", "C"], |_| {}).await;
    rig.receiver.answer_once(Ok(Reply::delivered().correlation_id("corr-7").reject(1, "no such village")));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.states(PEOPLE).await, "delivered failed delivered");
    let found = rig.search("corr-7", 10).await.unwrap();
    assert_eq!(
        found.iter().map(|(_, it)| it.error.as_deref()).collect::<Vec<_>>(),
        [None, Some("no such village"), None]
    );
}

#[tokio::test]
async fn the_others_go_again_without_an_attempt_when_the_reply_says_that_they_were_not_taken() {
    let rig = holding(&["A", "B", "C"], |_| {}).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "bad").others_wait()));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!((rig.calls_made(), attempts(&rig).await), (vec!["A B C".into(), "B C".into()], vec![1, 0, 0]));
}

#[tokio::test]
async fn a_record_that_fails_its_mapping_or_schema_is_held_back_and_the_batch_goes_without_it() {
    let mapping = MappingSpec::template(json!({ "size": { "$path": "$.size", "as": "integer" } }));
    let rig = Rig::with(people().mapping(mapping).schema(json!({ "properties": { "size": { "minimum": 1 } } }))).await;
    let sizes = json!([{ "id": "A", "size": "many" }, { "id": "B", "size": "0" }, { "id": "C", "size": "4" }]);
    rig.push(PEOPLE, &sizes).await.unwrap();
    rig.deliver_rounds(PEOPLE, 6).await;
    assert_eq!(rig.calls_made(), ["C"]);
    let outcomes: Vec<_> = rig.all(PEOPLE).await.iter().map(|it| (it.state, it.attempts, it.category)).collect();
    assert_eq!(outcomes[..2], [Category::Configuration, Category::Validation].map(|why| (State::Dead, 5, Some(why))));
}

#[tokio::test]
async fn a_failed_record_steps_aside_and_is_retried_when_due_in_a_call_of_its_own() {
    let rig = holding(&["A", "B"], |_| {}).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "not yet")));
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["C"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["D", "E"])).await.unwrap();
    rig.clock.advance(Duration::from_secs(5));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.calls_made(), ["A B", "C", "A", "D E"]);
    let story = rig.trace(rig.all(PEOPLE).await[0].id).await.unwrap().steps;
    assert_eq!(story.iter().map(|step| step.event.as_str()).collect::<Vec<_>>(), ["received", "refused", "delivered"]);
}

#[tokio::test]
async fn calls_that_a_run_never_began_spend_no_attempt() {
    let rig = holding(&["A", "B", "C"], |_| {}).await;
    rig.receiver.limit_calls_to(1);
    rig.receiver.answer_once(Ok(Reply::delivered()));
    rig.receiver.answer_once(Err(Failure::bad_gateway("HTTP 502")));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!((rig.states(PEOPLE).await.as_str(), attempts(&rig).await), ("delivered failed waiting", vec![0, 1, 0]));
}

#[tokio::test]
async fn a_deliverer_that_panics_or_hangs_fails_that_record_alone() {
    let rig = Rig::built(|builder| {
        builder.deliver_fn("flaky", |delivery: Delivery<Json>| async move {
            assert!(!delivery.value().as_str().contains("panics"), "on purpose");
            if delivery.value().as_str().contains("hangs") {
                std::future::pending::<()>().await;
            }
            Ok(())
        })
    })
    .await;
    let mut spec = people().deliver_with("flaky");
    (spec.delivery.max_attempts, spec.delivery.timeout) = (1, Span(Duration::from_millis(1)));
    rig.apply(spec).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["panics", "hangs", "fine"])).await.unwrap();
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(rig.states(PEOPLE).await, "dead dead delivered");
}
