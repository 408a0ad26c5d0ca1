use std::time::Duration;

use connector_core::deliverer::Reply;
use connector_core::engine::{AccessRole, Identity, ReplayOptions};
use connector_core::model::{EachSpec, Span};
use connector_core::plugin::NoSettings;
use connector_core::transport::{Page, PageRequest};
use connector_core::{
    Connector, ErrorKind, Event, EventKind, Failure, PipelineSpec, Position, RecordFilter, Transport, async_trait,
};
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::PATIENCE;
use crate::support::{PEOPLE, Rig, people, with_ids};

async fn read(connector: &Connector, after: Position, count: usize) -> Vec<Event> {
    let events = connector.events(after).await.unwrap().take(count).try_collect();
    tokio::time::timeout(PATIENCE, events).await.unwrap().unwrap()
}

fn told(events: &[Event]) -> Vec<String> {
    let tell = |event: &Event| match &event.kind {
        EventKind::Record(it) => {
            let word = it.correlation_id.as_deref().or(it.error.as_deref()).unwrap_or("-");
            format!("{} {}: {word}", it.external_id.as_deref().unwrap_or("?"), it.state)
        }
        EventKind::FaultRaised(side, fault) => format!("{side} fault: {}", fault.reason),
        EventKind::FaultCleared(side) => format!("{side} cleared"),
        EventKind::RunEnded(run) => format!("run {} after {} pages", run.outcome, run.pages),
        other => panic!("{other:?}"),
    };
    events.iter().map(tell).collect()
}

#[tokio::test]
async fn a_late_reader_gets_each_change_as_it_was() {
    let rig = Rig::with(people()).await;
    rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    rig.receiver.answer_once(Err(Failure::unavailable("it is down")));
    rig.receiver.answer_once(Ok(Reply::delivered().correlation_id("one").reject(1, "first")));
    rig.receiver.answer_once(Err(Failure::dead("second")));
    rig.deliver_rounds(PEOPLE, 3).await;
    rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default()).await.unwrap();
    rig.discard(PEOPLE, &RecordFilter::all(), "moved away").await.unwrap();

    let expected = [
        "receiver fault: it is down",
        "a delivered: one",
        "b failed: first",
        "receiver cleared",
        "b dead: second",
        "b waiting: -",
        "b discarded: moved away",
    ];
    assert_eq!(told(&read(&rig, Position::START, 7).await), expected);
}

#[tokio::test]
async fn a_reader_goes_on_from_any_position_and_misses_none() {
    let mut spec = people();
    spec.delivery.batch_size = 1500;
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &Value::from_iter((0..2000).map(|id| json!({ "id": id })).chain([json!({})]))).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    let all = read(&rig, Position::START, 2001).await;
    assert!(all.is_sorted_by(|earlier, later| earlier.position < later.position));
    assert!(told(&all)[0].starts_with("? dead: ") && told(&all)[2000] == "1999 delivered: call-2");
    for had in [0, 1, 999, 1000, 1001, 1500, 1999] {
        let position = all[had].position.to_string().parse().unwrap();
        assert_eq!(read(&rig, position, 2000 - had).await, all[had + 1..]);
    }

    let mut from_now = rig.events(Position::NOW).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["late"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(told(&[from_now.recv().await.unwrap()]), ["late delivered: call-3"]);
}

#[tokio::test]
async fn a_position_of_another_database_is_refused() {
    let [ours, theirs] = [Rig::with(people()).await, Rig::with(people()).await];
    theirs.clock.advance(Duration::from_secs(1));
    theirs.push(PEOPLE, &json!({})).await.unwrap();
    let foreign = read(&theirs, Position::START, 1).await[0].position;
    for _ in 0..2 {
        assert_eq!(ours.events(foreign).await.unwrap_err().kind(), ErrorKind::Invalid);
        ours.push(PEOPLE, &json!({})).await.unwrap();
    }
    assert!(["", "1.2", "-1.0.0", "1.2.3.4", "x.y.z"].iter().all(|text| text.parse::<Position>().is_err()));
}

struct Flaky;

#[async_trait]
impl Transport for Flaky {
    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        match request.position.as_deref() {
            Some("fixed") => Ok(Page::default()),
            _ => Err(Failure::blocked("no login")),
        }
    }

    fn parse_position(&self, text: &str) -> connector_core::Result<String> {
        Ok(text.to_owned())
    }
}

#[tokio::test]
async fn runs_and_faults_are_told_once_each() {
    let rig = Rig::built(|builder| builder.transport("flaky", |_: NoSettings, _| Ok(Flaky))).await;
    rig.apply(PipelineSpec::new(PEOPLE, "flaky").deliver_with("scripted")).await.unwrap();
    for _ in 0..2 {
        rig.fetch(PEOPLE).await.unwrap();
    }
    rig.set_position(PEOPLE, "fixed").await.unwrap();
    rig.fetch(PEOPLE).await.unwrap();
    rig.push(PEOPLE, &json!({})).await.unwrap();
    rig.receiver.answer_with(|_| Err(Failure::blocked("no key")));
    rig.deliver_rounds(PEOPLE, 3).await;
    rig.resume(PEOPLE).await.unwrap();
    let expected = [
        "source fault: no login",
        "run failed after 0 pages",
        "run failed after 0 pages",
        "source cleared",
        "run complete after 1 pages",
        "receiver fault: no key",
        "receiver cleared",
    ];
    assert_eq!(told(&read(&rig, Position::START, 7).await), expected);
}

#[tokio::test]
async fn a_path_that_matches_nothing_is_a_fault_of_the_data() {
    let mut spec = people();
    spec.each = Some(serde_json::from_value::<EachSpec>(json!({ "path": "$.members" })).unwrap());
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &Value::from_iter((0..50).map(|id| json!({ "id": id })))).await.unwrap();
    let workers = rig.spawn_workers();
    assert!(told(&read(&rig, Position::START, 1).await)[0].starts_with("data fault: `each.path` matched in none"));
    workers.shutdown().await;
}

#[tokio::test]
async fn events_keep_to_tenants_roles_erasures_and_retention() {
    let mut spec = people().tenant("north");
    spec.retention = Some(Span::from_secs(7200));
    let rig = Rig::with(spec).await;
    rig.apply(PipelineSpec::push("south").tenant("south").deliver_with("scripted")).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["abebe-1"])).await.unwrap();
    rig.receiver.answer_once(Err(Failure::blocked("not abebe-1")));
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "abebe-1 is unknown")));
    rig.deliver_rounds(PEOPLE, 2).await;
    rig.push("south", &json!({})).await.unwrap();
    rig.deliver_due("south").await.unwrap();

    assert_eq!(read(&rig.for_tenant("south"), Position::START, 1).await[0].pipeline, "south");
    let viewer = rig.on_behalf_of(&Identity::new("v", AccessRole::Viewer));
    assert_eq!(told(&read(&viewer, Position::START, 2).await)[1], "? failed: -");
    assert!(told(&read(&rig, Position::START, 2).await).iter().all(|text| text.contains("abebe-1")));
    rig.erase(PEOPLE, "abebe-1").await.unwrap();
    assert!(told(&read(&rig, Position::START, 4).await).iter().all(|text| !text.contains("abebe-1")));
    rig.clock.advance(Duration::from_secs(86_400));
    rig.apply_retention().await.unwrap();
    assert_eq!(told(&read(&rig, Position::START, 4).await)[0], "receiver fault: its reason is no longer kept");
}

#[tokio::test]
async fn a_stream_tells_where_it_stands_even_before_its_first_event() {
    let rig = Rig::with(people()).await;
    for ids in [["a", "b"], ["c", "d"]] {
        let saved = rig.events(Position::NOW).await.unwrap().position().to_string();
        rig.push(PEOPLE, &with_ids(&ids)).await.unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();
        let mut events = rig.events(saved.parse().unwrap()).await.unwrap();
        let first = events.recv().await.unwrap();
        assert_eq!(events.position(), first.position);
        assert!(told(&[first])[0].starts_with(ids[0]));
    }
}
