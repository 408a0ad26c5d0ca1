use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::engine::{EventKind, Position};
use connector_core::model::Category;
use connector_core::{Delivery, Failure, Json, State};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

#[derive(Serialize, Deserialize)]
struct Person {
    id: String,
    size: Option<u8>,
}

type Batches = Arc<Mutex<Vec<String>>>;

/// Its deliverer answers for each id by the rule, which also gets the number of the call, from 1.
async fn batching(rule: fn(&str, usize) -> Result<String, Failure>) -> (Rig, Batches) {
    let batches = Batches::default();
    let seen = batches.clone();
    let rig = Rig::built(|builder| {
        builder.deliver_batch_fn("batch", async move |batch: Vec<Delivery<Person>>| {
            let ids = Vec::from_iter(batch.iter().map(|it| it.value().id.as_str()));
            let mut seen = seen.lock().unwrap();
            seen.push(ids.join(" "));
            Ok(ids.into_iter().filter(|id| *id != "forgotten").map(|id| rule(id, seen.len())).collect())
        })
    })
    .await;
    rig.apply(people().deliver_with("batch")).await.unwrap();
    (rig, batches)
}

#[tokio::test]
async fn each_record_of_a_batch_has_its_own_outcome() {
    let (rig, batches) = batching(|id, _| match id {
        "wrong" => Err(Failure::reject("no")),
        "hopeless" => Err(Failure::dead("never")),
        "unsure" => Err(Failure::retry("perhaps")),
        _ => Ok(format!("r-{id}")),
    })
    .await;
    let records = json!([{ "id": "a" }, { "id": "odd", "size": "Abebe" }, { "id": "wrong" }, { "id": "hopeless" }, { "id": "unsure" }, { "id": "b" }]);
    rig.push(PEOPLE, &records).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.states(PEOPLE).await, "delivered failed failed dead failed delivered");
    assert_eq!(*batches.lock().unwrap(), ["a wrong hopeless unsure b"]);
    let all = rig.all(PEOPLE).await;
    assert_eq!([0, 5].map(|nth| all[nth].correlation_id.clone().unwrap()), ["r-a", "r-b"]);
    assert!(all[1].error.as_ref().unwrap().ends_with("Person: `size` must be u8"));
    assert_eq!(Vec::from_iter(all.iter().map(|record| record.maybe_stored)), [false, false, false, false, true, false]);
}

#[tokio::test]
async fn a_receiver_that_goes_away_within_a_batch_costs_no_attempt() {
    let (rig, batches) =
        batching(|id, call| if id == "a" || call > 3 { Ok(id.into()) } else { Err(Failure::unavailable("down")) })
            .await;
    rig.push(PEOPLE, &with_ids(&["a", "b", "c"])).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().fault.unwrap().reason, "down");
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(*batches.lock().unwrap(), ["a b c", "b c", "b c", "b c"]);
    assert!(rig.all(PEOPLE).await.iter().all(|record| (record.state, record.attempts) == (State::Delivered, 0)));
}

#[tokio::test]
async fn one_record_that_is_never_taken_holds_up_no_other_and_is_then_a_fault() {
    let (rig, _) =
        batching(|id, _| if id == "stuck" { Err(Failure::unavailable("locked")) } else { Ok(id.into()) }).await;
    rig.push(PEOPLE, &with_ids(&["stuck"])).await.unwrap();
    rig.push_stream(PEOPLE, (0..500).map(|id| json!({ "id": id.to_string() }))).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 500);
    for id in 500..510 {
        rig.clock.advance(Duration::from_secs(160));
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().fault.unwrap().reason, "locked");
        rig.push(PEOPLE, &json!({ "id": id.to_string() })).await.unwrap();
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
    }
    let stuck = &rig.all(PEOPLE).await[0];
    assert_eq!((stuck.state, stuck.attempts, stuck.error.as_deref()), (State::Failed, 0, Some("locked")));
}

#[tokio::test]
async fn many_that_are_turned_away_step_aside_and_then_go_together() {
    let (rig, batches) = batching(|id, call| match id.ends_with('0') && call <= 20 {
        true => Err(Failure::unavailable("locked")),
        false => Ok(id.into()),
    })
    .await;
    rig.push_stream(PEOPLE, (0..1000).map(|id| json!({ "id": id.to_string() }))).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 900);
    assert_eq!(rig.deliver_rounds(PEOPLE, 2).await.delivered, 100);
    assert_eq!(batches.lock().unwrap().len(), 24);
    let told = rig.events(Position::START).await.unwrap().recv().await.unwrap();
    assert!(matches!(told.kind, EventKind::Record(outcome) if outcome.error.as_deref() == Some("locked")));
}

#[tokio::test]
async fn a_call_that_has_nothing_taken_starts_the_back_off_however_its_records_fail() {
    let (rig, _) = batching(|id, _| match id {
        "0" => Err(Failure::retry("timed out")),
        _ => Err(Failure::unavailable("not tried")),
    })
    .await;
    rig.push_stream(PEOPLE, (0..100).map(|id| json!({ "id": id.to_string() }))).await.unwrap();
    let report = rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!((report.calls, report.failed, report.fault.unwrap().reason.as_str()), (1, 1, "not tried"));
}

#[tokio::test]
async fn a_receiver_that_takes_some_is_left_alone_for_no_longer_than_it_asks() {
    let (rig, batches) = batching(|id, call| match id.parse() == Ok(call) {
        true => Ok(id.into()),
        false => Err(Failure::unavailable("throttled").after(Duration::from_millis(50))),
    })
    .await;
    rig.push(PEOPLE, &with_ids(&["1", "2", "3"])).await.unwrap();
    for _ in 0..3 {
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 1);
        rig.clock.advance(Duration::from_millis(50));
    }
    assert_eq!(*batches.lock().unwrap(), ["1 2 3", "2 3", "3"]);
}

#[tokio::test]
async fn a_receiver_that_takes_only_some_of_each_call_costs_no_attempt() {
    let (rig, _) = batching(|id, call| match call % 3 != 0 && (id.parse::<usize>().unwrap() + call) % 4 == 0 {
        true => Ok(id.into()),
        false => Err(Failure::unavailable("throttled")),
    })
    .await;
    rig.push_stream(PEOPLE, (0..100).map(|id| json!({ "id": id.to_string() }))).await.unwrap();
    assert_eq!(rig.deliver_rounds(PEOPLE, 20).await.delivered, 100);
    assert!(rig.all(PEOPLE).await.iter().all(|record| record.attempts == 0));
}

#[tokio::test]
async fn the_longest_wait_that_any_record_was_given_is_kept() {
    for ids in [&["a", "60", "600"][..], &["60", "600"]] {
        let (rig, _) = batching(|id, _| match id.parse() {
            Ok(seconds) => Err(Failure::unavailable("throttled").after(Duration::from_secs(seconds))),
            Err(_) => Ok(id.into()),
        })
        .await;
        rig.push(PEOPLE, &with_ids(ids)).await.unwrap();
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 1);
        rig.clock.advance(Duration::from_secs(599));
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 0);
        rig.clock.advance(Duration::from_secs(1));
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 1);
        assert!(rig.all(PEOPLE).await.iter().all(|record| record.attempts == 0));
    }
}

#[tokio::test]
async fn a_records_key_is_its_own_in_any_batch_and_in_no_other_database() {
    let keys = Batches::default();
    for _ in 0..2 {
        let seen = keys.clone();
        let deliver = async move |batch: Vec<Delivery<Person>>| {
            seen.lock().unwrap().extend(batch.iter().map(|it| it.call_id().to_string()));
            Ok(if batch.len() == 2 { vec![Ok(()), Err(Failure::retry("perhaps"))] } else { vec![Ok(())] })
        };
        let rig = Rig::built(|builder| builder.deliver_batch_fn("batch", deliver)).await;
        rig.apply(people().deliver_with("batch")).await.unwrap();
        rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
        assert_eq!(rig.deliver_rounds(PEOPLE, 2).await.delivered, 2);
        assert_eq!(rig.all(PEOPLE).await[1].call.map(|id| id.to_string()).as_ref(), keys.lock().unwrap().last());
    }
    let keys = keys.lock().unwrap();
    let first_seen = keys.iter().map(|key| keys.iter().position(|it| it == key).unwrap());
    assert_eq!(Vec::from_iter(first_seen), [0, 1, 1, 3, 4, 4]);
}

#[tokio::test]
async fn too_few_outcomes_deliver_nothing() {
    let (rig, _) = batching(|id, _| Ok(id.into())).await;
    rig.push(PEOPLE, &with_ids(&["forgotten", "b"])).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 0);
    assert!(rig.all(PEOPLE).await[1].error.as_ref().unwrap().contains("1 outcomes for 2 records"));
}

#[tokio::test]
async fn what_is_wrong_for_good_is_tried_once_and_blames_nothing_else() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_with(|call| match call.records.iter().any(|record| record.value.as_str().contains("bad")) {
        true => Err(Failure::dead("never")),
        false => Ok(Default::default()),
    });
    rig.push(PEOPLE, &with_ids(&["bad-1", "bad-2"])).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().fault, None);
    rig.push(PEOPLE, &with_ids(&["a", "bad-3"])).await.unwrap();
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(rig.calls_made(), ["bad-1 bad-2", "bad-1", "bad-2", "a bad-3", "a", "bad-3"]);
    assert_eq!(rig.states(PEOPLE).await, "dead dead delivered dead");
    let record = &rig.all(PEOPLE).await[0];
    assert_eq!((record.attempts, record.unproven, record.category), (1, false, Some(Category::Permanent)));
}

#[tokio::test]
async fn a_function_maps_typed_records() {
    #[derive(Deserialize)]
    struct Row {
        size: String,
        fee: Json,
    }
    let prefix = String::from("north");
    let map = move |row: Row| {
        Ok(std::collections::BTreeMap::from([(format!("{prefix}-{}", row.size.parse::<u8>()?), row.fee)]))
    };
    let rig = Rig::built(|builder| builder.map_fn("fees", map)).await;
    rig.apply(people().mapping("fees")).await.unwrap();
    let rows = r#"[{"id":1,"size":"4","fee":2.50},{"id":2,"size":"many","fee":1},{"id":3,"size":"1"}]"#;
    rig.push(PEOPLE, &Json::from_text(rows).unwrap()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"north-4":2.50}"#]);
    let errors = Vec::from_iter(rig.all(PEOPLE).await.into_iter().filter_map(|record| record.error));
    assert!(errors[0] == "invalid digit found in string" && errors[1].ends_with("missing field `fee`"), "{errors:?}");
}

#[tokio::test]
async fn a_closure_that_captures_state_compiles_in_each_way_that_it_is_written() {
    let seen = Arc::new(tokio::sync::Mutex::new(0));
    let [one, two, three] = [(); 3].map(|()| seen.clone());
    let rig = Rig::built(|builder| {
        builder
            .deliver_fn("one", async move |_: Delivery<Json>| {
                *one.lock().await += 1;
                Ok(())
            })
            .deliver_fn("two", move |_: Delivery<Json>| async move {
                *two.lock().await += 10;
                Ok(())
            })
            .deliver_fn("three", move |_: Delivery<Json>| {
                let three = three.clone();
                async move {
                    *three.lock().await += 100;
                    Ok(())
                }
            })
    })
    .await;
    for kind in ["one", "two", "three"] {
        rig.apply(connector_core::PipelineSpec::push(kind).deliver_with(kind)).await.unwrap();
        rig.push(kind, &with_ids(&["a", "b"])).await.unwrap();
    }
    assert!(rig.drain().await.unwrap().is_empty());
    assert_eq!(*seen.lock().await, 222);
}
