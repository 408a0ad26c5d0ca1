//! Living in a host's database, and in its transactions.

use std::time::Duration;

use connector_core::model::RecordFilter;
use connector_core::plugin::NoSettings;
use connector_core::store::RecordQuery;
use connector_core::{Connector, Delivery, ErrorKind, Failure, PipelineSpec, State, Store, Transport};
use connector_sql::{SqlStore, push_in};
use futures_util::future::join_all;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::support::{Place, column};

on_both_stores!(
    every_name_in_a_hosts_database_has_our_prefix,
    a_push_commits_and_rolls_back_with_the_hosts_own_write,
    so_does_one_through_sqlx_or_the_bare_statement,
    processes_that_race_for_the_outbox_accept_each_push_once,
    a_push_that_takes_several_commits_leaves_the_outbox_once_and_in_its_turn,
    a_pipeline_is_not_retired_over_a_push_in_the_outbox,
    a_push_that_commits_after_its_pipeline_was_retired_is_counted_and_kept,
    an_erasure_reaches_the_outbox_from_a_process_that_cannot_deliver,
    a_worker_finds_work_that_nobody_announced,
    u0000_in_a_record_an_id_and_an_error_does_no_harm,
);

/// A process with the pipeline `people`, and what it delivers. It refuses a record that has a `refusal`.
async fn process(store: SqlStore) -> (Connector, UnboundedReceiver<Value>) {
    let (delivered, deliveries) = unbounded_channel();
    let deliver = move |delivery: Delivery<Value>| {
        let person = delivery.value();
        std::future::ready(match person["refusal"].as_str() {
            Some(reason) => Err(Failure::reject(reason)),
            None => delivered.send(person.clone()).map_err(Failure::unavailable),
        })
    };
    let connector = Connector::builder(store).deliver_fn("channel", deliver).build().await.unwrap();
    connector.apply(PipelineSpec::push("people").id_path("$.id").deliver_with("channel")).await.unwrap();
    (connector, deliveries)
}

async fn every_name_in_a_hosts_database_has_our_prefix(place: &Place) {
    place.share(&place.connect().await).await.unwrap();
    let names = place.relations().await;
    assert!(names.len() > 20 && names.iter().all(|name| name.starts_with("connector_")), "{names:?}");
}

async fn a_push_commits_and_rolls_back_with_the_hosts_own_write(place: &Place) {
    let database = place.connect().await;
    database.execute_unprepared("CREATE TABLE people (id BIGINT)").await.unwrap();
    let (connector, mut deliveries) = process(place.share(&database).await.unwrap()).await;
    for (id, commits) in [(1, false), (2, true)] {
        let transaction = database.begin().await.unwrap();
        transaction.execute_unprepared(&format!("INSERT INTO people VALUES ({id})")).await.unwrap();
        push_in(&transaction, &connector.stage("people", &json!([{ "id": id }])).unwrap()).await.unwrap();
        if commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
    }
    assert_eq!(connector.deliver_due("people").await.unwrap().delivered, 1);
    assert_eq!(deliveries.try_recv().unwrap(), json!({ "id": 2 }));
    assert_eq!(column::<i64>(&database, "SELECT id FROM people").await, [2]);
}

async fn so_does_one_through_sqlx_or_the_bare_statement(place: &Place) {
    let database = place.connect().await;
    let (connector, mut deliveries) = process(place.share(&database).await.unwrap()).await;
    let workers = connector.spawn_workers();
    macro_rules! push_twice {
        ($pool:expr, $statement:expr, $commits:expr) => {{
            let mut transaction = $pool.begin().await.unwrap();
            let [one, other] = [0, 1].map(|nth| connector.stage("people", &json!({ "id": format!("{nth} {}", $commits) })).unwrap());
            push_in(&mut transaction, &one).await.unwrap();
            let (pipeline, body, traceparent) = other.parameters();
            sqlx::query($statement).bind(pipeline).bind(body).bind(traceparent).execute(&mut *transaction).await.unwrap();
            if $commits { transaction.commit().await } else { transaction.rollback().await }.unwrap();
        }};
    }
    for commits in [false, true] {
        match place {
            Place::Sqlite(_) => {
                push_twice!(database.get_sqlite_connection_pool(), connector_sqlite::PUSH_STATEMENT, commits)
            }
            Place::Postgres(_) => {
                push_twice!(database.get_postgres_connection_pool(), connector_postgres::PUSH_STATEMENT, commits)
            }
        }
        connector.wake();
    }
    for id in ["0 true", "1 true"] {
        assert_eq!(deliveries.recv().await.unwrap(), json!({ "id": id }));
    }
    workers.shutdown().await;
}

async fn a_push_that_takes_several_commits_leaves_the_outbox_once_and_in_its_turn(place: &Place) {
    let store = place.open().await;
    let (connector, _deliveries) = process(store.clone()).await;
    let (rival, _theirs) = process(place.open().await).await;
    let large = Value::from_iter((1..7).map(|id| json!({ "id": id, "photo": "x".repeat(900_000) })));
    for push in [json!({ "id": 0 }), large, json!({ "id": 7 })] {
        push_in(store.connection(), &connector.stage("people", &push).unwrap()).await.unwrap();
    }
    for outcome in join_all([&connector, &rival].map(|process| process.deliver_due("people"))).await {
        outcome.unwrap();
    }
    let records = store.records(&RecordQuery::new(RecordFilter::all(), 99)).await.unwrap();
    assert_eq!(String::from_iter(records.into_iter().filter_map(|record| record.external_id)), "01234567");
    assert_eq!(connector.status("people").await.unwrap().received, 8);
}

async fn a_push_that_commits_after_its_pipeline_was_retired_is_counted_and_kept(place: &Place) {
    let store = place.open().await;
    let (connector, mut deliveries) = process(store.clone()).await;
    let staged = connector.stage("people", &json!({ "id": 1 })).unwrap();
    connector.retire("people").await.unwrap();
    push_in(store.connection(), &staged).await.unwrap();
    connector.deliver_due("people").await.unwrap();
    let status = connector.status("people").await.unwrap();
    assert!(status.count(State::Waiting) == 1 && status.fault.is_some(), "{status:?}");

    process(store).await;
    connector.deliver_due("people").await.unwrap();
    assert_eq!(deliveries.try_recv().unwrap(), json!({ "id": 1 }));
}

async fn an_erasure_reaches_the_outbox_from_a_process_that_cannot_deliver(place: &Place) {
    let store = place.open().await;
    let (host, mut deliveries) = process(store.clone()).await;
    push_in(store.connection(), &host.stage("people", &json!([{ "id": 1 }, { "id": 2 }])).unwrap()).await.unwrap();
    let stock = Connector::builder(store.clone()).build().await.unwrap();
    assert_eq!(stock.erase("people", "1").await.unwrap().discarded, 1);
    assert!(store.outbox(&[], 9).await.unwrap().is_empty());
    assert_eq!(host.deliver_due("people").await.unwrap().delivered, 1);
    assert_eq!(deliveries.try_recv().unwrap(), json!({ "id": 2 }));

    let mut custom = PipelineSpec::push("custom").deliver_with("channel");
    custom.transport.plugin = "own".into();
    let builder = Connector::builder(store.clone()).deliver_fn("channel", async |_: Delivery<Value>| Ok(()));
    let owner = builder.transport("own", |_: NoSettings, _| Ok(Own)).build().await.unwrap();
    owner.apply(custom).await.unwrap();
    let staged = owner.stage("custom", &json!({ "id": 1 })).unwrap();
    push_in(store.connection(), &staged).await.unwrap();
    for refused in [stock.erase("custom", "1").await.map(drop), stock.retire("custom").await] {
        assert!(refused.unwrap_err().to_string().contains("in the outbox"));
    }
    owner.deliver_due("custom").await.unwrap();
    stock.retire("custom").await.unwrap();
    push_in(store.connection(), &staged).await.unwrap();
    stock.deliver_due("custom").await.unwrap();
    assert_eq!(stock.status("custom").await.unwrap().count(State::Dead), 1);
}

struct Own;

impl Transport for Own {}

async fn processes_that_race_for_the_outbox_accept_each_push_once(place: &Place) {
    let store = place.open().await;
    let mut processes = Vec::new();
    for _ in 0..3 {
        processes.push(process(place.open().await).await);
    }
    let transaction = store.connection().begin().await.unwrap();
    for id in 0..100 {
        push_in(&transaction, &processes[0].0.stage("people", &json!({ "id": id })).unwrap()).await.unwrap();
    }
    transaction.commit().await.unwrap();
    processes[0].0.pause("people").await.unwrap();

    for report in join_all(processes.iter().map(|(connector, _)| connector.deliver_due("people"))).await {
        report.unwrap();
    }
    let records = store.records(&RecordQuery::new(RecordFilter::all(), 200)).await.unwrap();
    let ids: Vec<_> =
        records.iter().map(|record| record.external_id.as_ref().unwrap().parse::<u32>().unwrap()).collect();
    assert_eq!(ids, (0..100).collect::<Vec<_>>());
    assert_eq!(store.counts(&[records[0].id.pipeline()]).await.unwrap()[0].received, 100);
}

/// Behind a pooler, no notification arrives.
async fn a_worker_finds_work_that_nobody_announced(place: &Place) {
    let store = place.open().await;
    let (connector, mut deliveries) = process(store.clone()).await;
    let workers = connector.spawn_workers();
    let mut next = async || tokio::time::timeout(Duration::from_secs(60), deliveries.recv()).await.unwrap().unwrap();
    connector.push("people", &json!({ "id": 1 })).await.unwrap();
    assert_eq!(next().await, json!({ "id": 1 }));

    let silently = "INSERT INTO connector_outbox (pipeline, body) SELECT max(pipeline), ? FROM connector_ledgers";
    let body = if matches!(place, Place::Sqlite(_)) { r#"CAST('{"id":2}' AS BLOB)"# } else { r#"'{"id":2}'"# };
    store.connection().execute_unprepared(&silently.replace('?', body)).await.unwrap();
    assert_eq!(next().await, json!({ "id": 2 }));
    workers.shutdown().await;
}

async fn a_pipeline_is_not_retired_over_a_push_in_the_outbox(place: &Place) {
    let database = place.connect().await;
    let (connector, _deliveries) = process(place.share(&database).await.unwrap()).await;
    let transaction = database.begin().await.unwrap();
    push_in(&transaction, &connector.stage("people", &json!({ "id": 1 })).unwrap()).await.unwrap();
    transaction.commit().await.unwrap();
    assert_eq!(connector.retire("people").await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(connector.deliver_due("people").await.unwrap().delivered, 1);
    connector.retire("people").await.unwrap();
}

async fn u0000_in_a_record_an_id_and_an_error_does_no_harm(place: &Place) {
    let store = place.open().await;
    let (connector, mut deliveries) = process(store.clone()).await;
    let people = json!([{ "id": "a\0", "na\0me": "\0" }, { "id": "a", "refusal": "no\0pe" }]);
    assert_eq!(connector.push("people", &people).await.unwrap().records, 2);
    connector.deliver_due("people").await.unwrap();
    assert_eq!(deliveries.try_recv().unwrap(), people[0]);

    for (id, state, error) in [("a\0", State::Delivered, None), ("a", State::Failed, Some("no\0pe"))] {
        let found = store.records(&RecordQuery::new(RecordFilter::all().external_id(id), 2)).await.unwrap();
        assert_eq!(found.iter().map(|it| (it.state, it.error.as_deref())).collect::<Vec<_>>(), [(state, error)]);
    }
    assert_eq!(connector.push("peo\0ple", &people).await.unwrap_err().kind(), ErrorKind::NotFound);
}
