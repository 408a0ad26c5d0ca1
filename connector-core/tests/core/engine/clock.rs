//! A wall clock that steps back lengthens no wait, and changes no order.

use std::sync::Arc;
use std::time::Duration;

use connector_core::Failure;
use connector_core::deliverer::Reply;
use connector_core::model::Span;
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_step_ends_a_back_off_and_a_retry_delay_also_if_no_process_saw_it() {
    let answers = [Err(Failure::unavailable("away")), Ok(Reply::delivered().reject(0, "not yet"))];
    for (answer, restarts) in answers.iter().flat_map(|answer| [(answer, false), (answer, true)]) {
        let store = Arc::new(connector_sqlite::open_in_memory().await.unwrap());
        let mut rig = Rig::on(store.clone(), |builder| builder).await;
        rig.apply(people()).await.unwrap();
        rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
        rig.receiver.answer_once(answer.clone());
        rig.deliver_due(PEOPLE).await.unwrap();
        rig.clock.advance(Duration::from_secs(3));
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 0);
        if restarts {
            rig = Rig::on(store, |builder| builder).await;
        }
        // A process that is running sees even a step that is shorter than the wait has lasted.
        rig.clock.step_back(if restarts { HOUR } else { Duration::from_secs(2) });
        assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
    }
}

#[tokio::test]
async fn a_step_between_two_runs_does_not_stretch_the_interval() {
    let mut spec = people();
    (spec.delivery.batch_size, spec.delivery.interval) = (1, Span::from_secs(30));
    let rig = Rig::with(spec).await;
    let clock = rig.clock.clone();
    rig.receiver.answer_with(move |_| {
        clock.step_back(HOUR);
        Ok(Reply::delivered())
    });
    rig.push(PEOPLE, &with_ids(&["A", "B"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    let [first, second] = &rig.receiver.calls()[..] else { panic!("two calls") };
    assert!(second.now <= first.now - HOUR + Duration::from_secs(30));
}

#[tokio::test]
async fn a_wait_that_begins_after_a_step_lasts_as_long_as_ever() {
    let rig = Rig::with(people()).await;
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.clock.step_back(HOUR);
    rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
    rig.receiver.answer_once(Err(Failure::unavailable("429").after(Duration::from_secs(60))));
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.clock.advance(Duration::from_secs(59));
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 0);
}

#[tokio::test]
async fn a_step_does_not_let_an_older_version_win() {
    let rig = Rig::with(people().version_path("$.at")).await;
    let now = rig.now();
    rig.push(PEOPLE, &json!({ "id": "A", "at": now })).await.unwrap();
    rig.clock.step_back(HOUR * 24);
    rig.push(PEOPLE, &json!({ "id": "A", "at": now - HOUR })).await.unwrap();
    assert_eq!(rig.states(PEOPLE).await, "waiting superseded");
}
