//! Following records that another process delivers.

use std::collections::HashSet;
use std::time::Duration;

use connector_core::store::{Commit, EVENT_LOG, LogEntry, LogQuery};
use connector_core::{Connector, Delivery, EventKind, Json, PipelineSpec, Position, State, Store};
use futures_util::future::join_all;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::json;

use crate::support::Place;

on_both_stores!(a_host_follows_what_other_processes_deliver_and_misses_nothing);

const PATIENCE: Duration = Duration::from_secs(60);

async fn a_host_follows_what_other_processes_deliver_and_misses_nothing(place: &Place) {
    let process = async || {
        let builder = Connector::builder(place.open().await).deliver_fn("sink", async |_: Delivery<Json>| Ok(()));
        builder.build().await.unwrap()
    };
    let (host, slugs) = (process().await, ["a", "b", "c", "d"]);
    let specs = slugs.map(|slug| PipelineSpec::push(slug).id_path("$.id").deliver_with("sink"));
    host.apply_all(&specs, Default::default()).await.unwrap();
    let workers = [process().await, process().await].map(|other| other.spawn_workers());

    let push = async |slug| {
        let receipt = host.push(slug, &Vec::from_iter((0..30).chain([3]).map(|id| json!({ "id": id })))).await.unwrap();
        let outcomes = host.outcomes(&receipt, PATIENCE).await.unwrap();
        assert_eq!(Vec::from_iter(outcomes.iter().map(|outcome| outcome.state)), [State::Delivered; 31]);
    };
    let follow_with_restarts = async {
        let (mut position, mut seen) = (Position::START, HashSet::new());
        for _ in 0..20 {
            let mut events = host.events(position).await.unwrap();
            for _ in 0..6 {
                let event = tokio::time::timeout(PATIENCE, events.recv()).await.unwrap().unwrap();
                assert!(matches!(event.kind, EventKind::Record(outcome) if seen.insert(outcome.record)));
                position = event.position;
            }
        }
    };
    tokio::join!(join_all(slugs.map(push)), follow_with_restarts);
    join_all(workers.map(|workers| workers.shutdown())).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_reader_does_not_pass_an_event_that_has_yet_to_commit() {
    let place = Place::postgres().await;
    let (store, database) = (place.open().await, place.connect().await);
    let mut from_the_start = LogQuery::new(EVENT_LOG, 9);
    from_the_start.after = Some(0);
    let mut entry = LogEntry::default();
    (entry.log, entry.pipeline, entry.body) = (EVENT_LOG.into(), Some(Default::default()), "later".into());
    let mut later = Commit::default();
    later.entries.push(entry);

    let slow = database.begin().await.unwrap();
    let as_a_writer_does = "SELECT pg_advisory_xact_lock_shared('connector_events'::regclass::oid::bigint);
                            INSERT INTO connector_events (pipeline, at, body) VALUES (0, 0, 'slow')";
    slow.execute_unprepared(as_a_writer_does).await.unwrap();
    store.commit(&later).await.unwrap();
    assert!(store.entries(&from_the_start).await.is_err());
    slow.commit().await.unwrap();
    let bodies = store.entries(&from_the_start).await.unwrap().into_iter().map(|entry| entry.body);
    assert_eq!(Vec::from_iter(bodies), ["slow", "later"]);
}
