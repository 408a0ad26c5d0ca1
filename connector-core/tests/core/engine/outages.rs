//! Telling a record's fault from the receiver's.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use connector_core::deliverer::{Call, Reply};
use connector_core::model::MappingSpec;
use connector_core::{Delivery, Failure, Json, State};
use serde_json::json;
use tokio::sync::Notify;

use super::failures::{attempts, holding, holds};
use crate::support::{PEOPLE, Rig, people, with_ids};

fn times_sent(rig: &Rig, id: &str) -> usize {
    rig.receiver.calls().iter().filter(|call| holds(call, id)).count()
}

fn fail_those_with(rig: &Rig, start: &'static str, failure: &Failure) {
    let is_bad = move |call: &Call| call.records.iter().any(|it| it.external_id.as_ref().unwrap().starts_with(start));
    let failure = failure.clone();
    rig.receiver.answer_with(move |call| if is_bad(call) { Err(failure.clone()) } else { Ok(Reply::delivered()) });
}

async fn one_more(rig: &Rig, id: &str) {
    rig.push(PEOPLE, &with_ids(&[id])).await.unwrap();
    rig.deliver_rounds(PEOPLE, 30).await;
}

#[tokio::test]
async fn what_died_in_an_outage_was_sent_at_most_max_attempts_times_and_arrives_once_anything_does() {
    for failure in [Failure::retry("500"), Failure::bad_gateway("502"), Failure::reject("400")] {
        for (max_attempts, call_size) in [(1, 50), (2, 50), (5, 50), (1, 1), (5, 1)] {
            let rig = holding(&["A", "B", "C"], |spec| spec.delivery.max_attempts = max_attempts).await;
            rig.receiver.limit_calls_to(call_size);
            fail_those_with(&rig, "", &failure);
            rig.deliver_rounds(PEOPLE, 30).await;
            assert_eq!(rig.states(PEOPLE).await, "dead dead dead");
            assert!(failure.reason == "400" || times_sent(&rig, "B") == max_attempts as usize);

            rig.receiver.recover();
            // Saving the pipeline must not make it forget.
            rig.resume(PEOPLE).await.unwrap();
            one_more(&rig, "D").await;
            assert_eq!((rig.ledger(PEOPLE).await.count(State::Delivered), rig.taken().len()), (4, 4), "{failure}");
        }
    }
}

#[tokio::test]
async fn a_receiver_that_comes_back_shaky_or_for_one_call_kills_nobody() {
    let rig = holding(&["A", "B", "C"], |_| {}).await;
    fail_those_with(&rig, "", &Failure::retry("500"));
    rig.deliver_rounds(PEOPLE, 30).await;
    rig.receiver.answer_once(Ok(Reply::delivered()));
    one_more(&rig, "D").await;
    assert_eq!(rig.states(PEOPLE).await, "dead dead dead delivered");

    rig.receiver.recover();
    one_more(&rig, "E").await;
    assert_eq!(rig.ledger(PEOPLE).await.count(State::Delivered), 5);
}

#[tokio::test]
async fn a_record_that_dies_alone_goes_once_more_after_a_success_and_then_stays_dead() {
    let rig = holding(&["bad"], |_| {}).await;
    fail_those_with(&rig, "bad", &Failure::retry("500"));
    rig.deliver_rounds(PEOPLE, 9).await;
    assert_eq!((times_sent(&rig, "bad"), rig.all(PEOPLE).await[0].unproven), (3, true));
    for id in ["A", "B", "C"] {
        one_more(&rig, id).await;
    }
    assert_eq!((times_sent(&rig, "bad"), rig.all(PEOPLE).await[0].unproven), (4, false));
    assert_eq!(rig.states(PEOPLE).await, "dead delivered delivered delivered");
}

#[tokio::test]
async fn bad_records_that_fail_in_a_row_are_not_taken_for_an_outage_for_ever() {
    let bad = Vec::from_iter((0..12).map(|nth| format!("bad-{nth}")));
    let rig = holding(&Vec::from_iter(bad.iter().map(String::as_str)), |_| {}).await;
    fail_those_with(&rig, "bad", &Failure::retry("500"));
    for nth in 0..5 {
        rig.deliver_rounds(PEOPLE, 30).await;
        one_more(&rig, &format!("good-{nth}")).await;
    }
    assert!(rig.all(PEOPLE).await[..12].iter().all(|record| record.state == State::Dead && !record.unproven));
    assert!(bad.iter().all(|id| times_sent(&rig, id) <= 3 + 3 + 2));
}

#[tokio::test]
async fn a_record_that_draws_any_failure_while_others_pass_dies_and_blocks_nobody() {
    let failures = [
        Failure::bad_gateway("502"),
        Failure::unavailable("503"),
        Failure::blocked("403"),
        Failure::configuration("key"),
    ];
    for (failure, call_size) in failures.iter().flat_map(|failure| [(failure, 1), (failure, 50)]) {
        let rig = holding(&["bad-1", "A", "bad-2", "B"], |_| {}).await;
        rig.receiver.limit_calls_to(call_size);
        fail_those_with(&rig, "bad", failure);
        rig.deliver_rounds(PEOPLE, 30).await;
        assert_eq!((&*rig.states(PEOPLE).await, rig.taken().len()), ("dead delivered dead delivered", 2), "{failure}");
    }
}

#[tokio::test]
async fn the_back_off_that_retries_cause_holds_no_new_record() {
    let rig = holding(&["bad"], |spec| spec.delivery.max_attempts = 9).await;
    fail_those_with(&rig, "bad", &Failure::retry("500"));
    rig.deliver_rounds(PEOPLE, 3).await;
    assert!(rig.deliver_due(PEOPLE).await.unwrap().resumes_at.is_some());
    rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
}

#[tokio::test]
async fn a_call_keeps_its_members_and_its_id_through_502s_and_through_dying_of_them() {
    for (max_attempts, rounds) in [(5, 3), (2, 9)] {
        let rig = holding(&["A", "B"], |spec| spec.delivery.max_attempts = max_attempts).await;
        fail_those_with(&rig, "", &Failure::bad_gateway("502"));
        rig.deliver_rounds(PEOPLE, rounds).await;
        rig.receiver.recover();
        one_more(&rig, "C").await;
        let calls =
            Vec::from_iter(rig.receiver.calls().into_iter().filter(|call| holds(call, "A") || holds(call, "B")));
        assert!(calls.len() > 2 && calls.iter().all(|call| call.id == calls[0].id));
        assert_eq!(rig.states(PEOPLE).await, "delivered delivered delivered");
    }
}

#[tokio::test]
async fn being_asked_to_wait_never_counts_against_a_record() {
    let rig = holding(&["A", "B"], |_| {}).await;
    let quota = |call: &Call| {
        if call.records.len() > 1 {
            Err(Failure::unavailable("429").after(Duration::ZERO))
        } else {
            Ok(Reply::delivered())
        }
    };
    rig.receiver.answer_with(quota);
    assert_eq!((rig.deliver_rounds(PEOPLE, 9).await.calls, attempts(&rig).await), (9, vec![0, 0]));
}

#[tokio::test]
async fn a_slower_success_does_not_erase_a_retry_after() {
    let refused = Arc::new(Notify::new());
    let deliver = move |delivery: Delivery<Json>| {
        let refused = refused.clone();
        async move {
            if delivery.external_id() == Some("slow") {
                refused.notified().await;
                return Ok(());
            }
            refused.notify_one();
            Err(Failure::unavailable("429").after(Duration::from_secs(900)))
        }
    };
    let rig = Rig::built(|it| it.deliver_fn("limited", deliver)).await;
    let mut spec = people().deliver_with("limited");
    spec.delivery.concurrency = 2;
    rig.apply(spec).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["slow", "refused"])).await.unwrap();
    let report = rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!((report.calls, report.delivered), (2, 1));
    assert_eq!(rig.ledger(PEOPLE).await.resumes_at, Some(rig.now() + Duration::from_secs(900)));
}

#[tokio::test]
async fn an_outage_that_is_reported_for_each_record_kills_nobody_for_good() {
    for call_size in [1, 50] {
        let rig = holding(&["A", "B", "C"], |_| {}).await;
        rig.receiver.limit_calls_to(call_size);
        // It begins in the middle of the first call.
        rig.receiver.answer_with(|call| {
            let failed = (0..call.records.len()).skip(usize::from(holds(call, "A")));
            Ok(failed.fold(Reply::delivered(), |reply, place| reply.reject(place, "no database")))
        });
        rig.deliver_rounds(PEOPLE, 9).await;
        assert_eq!(rig.states(PEOPLE).await, "delivered dead dead");
        rig.receiver.recover();
        one_more(&rig, "D").await;
        assert_eq!(rig.ledger(PEOPLE).await.count(State::Delivered), 4);
    }
}

#[tokio::test]
async fn records_that_are_named_again_after_a_success_stay_dead() {
    let rig = holding(&["bad-1", "bad-2", "A"], |_| {}).await;
    rig.receiver.answer_with(|call| {
        let bad = call.records.iter().zip(0..).filter(|(it, _)| it.value.as_str().contains("bad"));
        Ok(bad.fold(Reply::delivered(), |reply, (_, place)| reply.reject(place, "no such village")))
    });
    rig.deliver_rounds(PEOPLE, 9).await;
    for id in ["B", "C", "D", "E"] {
        one_more(&rig, id).await;
    }
    assert_eq!((times_sent(&rig, "bad-1"), times_sent(&rig, "bad-2")), (4, 5));
}

#[tokio::test]
async fn a_version_that_an_older_one_has_followed_goes_again_under_a_new_call_id() {
    let rig = holding(&[], |spec| spec.delivery.max_attempts = 9).await;
    fail_those_with(&rig, "", &Failure::retry("504"));
    for says in ["eligible", "deceased"] {
        rig.push(PEOPLE, &json!({ "id": "A", "says": says })).await.unwrap();
        rig.deliver_rounds(PEOPLE, 2).await;
    }
    rig.receiver.recover();
    rig.deliver_rounds(PEOPLE, 9).await;
    let mut seen = HashSet::new();
    let stored = Vec::from_iter(rig.receiver.calls().into_iter().filter(|call| seen.insert(call.id)));
    let says = Vec::from_iter(rig.receiver.calls().iter().map(|it| it.records[0].value.as_str().contains("deceased")));
    assert!(says.windows(2).any(|pair| pair == [true, false]), "the older one did follow");
    assert!(stored.len() > 2 && stored[stored.len() - 1].records[0].value.as_str().contains("deceased"));
}

#[tokio::test]
async fn an_undone_edit_is_sent_only_if_the_edit_may_have_been_stored() {
    for (failure, times) in [(Failure::reject("400"), 1), (Failure::retry("500"), 2)] {
        let rig = holding(&["A"], |_| {}).await;
        rig.receiver.answer_with(move |call| {
            if call.records[0].value.as_str().contains("bad") { Err(failure.clone()) } else { Ok(Reply::delivered()) }
        });
        rig.deliver_due(PEOPLE).await.unwrap();
        rig.push(PEOPLE, &json!({ "id": "A", "says": "bad" })).await.unwrap();
        rig.deliver_rounds(PEOPLE, 9).await;
        one_more(&rig, "A").await;
        assert_eq!((&*rig.states(PEOPLE).await, rig.taken().len()), ("delivered superseded delivered", times));
    }
}

#[tokio::test]
async fn the_receiver_may_hold_a_revived_version_though_an_older_one_was_delivered_since() {
    for (is_taken, last, is_sent) in [(false, "old", true), (true, "old", true), (true, "new", false)] {
        let rig = holding(&[], |spec| {
            *spec = spec.clone().mapping(MappingSpec::template(json!({ "says": "$.says" })));
            spec.version_path = Some("$.v".into());
        })
        .await;
        let push = async |v: u32, says: &str| {
            rig.push(PEOPLE, &json!({ "id": "A", "v": v, "says": says })).await.unwrap();
            rig.deliver_rounds(PEOPLE, 30).await;
        };
        fail_those_with(&rig, "", &Failure::retry("500"));
        push(2, "new").await;
        rig.receiver.answer_with(move |call| {
            let passes = is_taken || call.records[0].value.as_str().contains("old");
            if passes { Ok(Reply::delivered()) } else { Err(Failure::retry("500")) }
        });
        push(1, "old").await;
        let calls = rig.receiver.calls();
        assert!(calls[calls.len() - 1].records[0].value.as_str().contains("new"), "it was revived");
        push(3, last).await;
        assert_eq!(rig.receiver.calls().len() - calls.len(), usize::from(is_sent), "{is_taken} {last}");
    }
}

#[tokio::test]
async fn a_fixed_version_gets_past_one_that_keeps_being_turned_away() {
    for concurrency in [1, 3] {
        let rig = holding(&[], |spec| spec.delivery.concurrency = concurrency).await;
        rig.receiver.limit_calls_to(1);
        rig.receiver.answer_with(|call| {
            let is_bad = call.records[0].value.as_str().contains("bad");
            if is_bad { Err(Failure::blocked("403")) } else { Ok(Reply::delivered()) }
        });
        rig.push(PEOPLE, &json!([{ "id": "A", "says": "bad" }, { "id": "B", "says": "bad" }])).await.unwrap();
        one_more(&rig, "B").await;
        assert!(rig.states(PEOPLE).await.ends_with("superseded delivered"), "{concurrency}");
    }
}

#[tokio::test]
async fn an_outage_is_over_though_a_bad_record_fails_beside_each_success() {
    let rig = holding(&["A", "B"], |spec| spec.delivery.concurrency = 3).await;
    rig.receiver.limit_calls_to(1);
    fail_those_with(&rig, "", &Failure::reject("400"));
    rig.deliver_rounds(PEOPLE, 30).await;
    assert_eq!(rig.states(PEOPLE).await, "dead dead");
    fail_those_with(&rig, "bad", &Failure::blocked("403"));
    rig.push(PEOPLE, &with_ids(&["bad"])).await.unwrap();
    one_more(&rig, "C").await;
    assert_eq!(rig.ledger(PEOPLE).await.count(State::Delivered), 3);
}
