use connector_core::{Connector, Delivery, ErrorKind, Json, PipelineSpec};
use futures_util::future::join_all;
use sea_orm::ConnectionTrait;

use crate::support::{Place, column};

on_both_stores!(
    processes_that_start_together_make_the_schema_once,
    a_database_of_a_newer_release_is_refused_untouched,
    a_migration_that_fails_leaves_nothing_half_made,
    the_stored_versions_of_a_busy_id_are_indexed_as_new_ones_are,
);

async fn processes_that_start_together_make_the_schema_once(place: &Place) {
    let stores = join_all((0..8).map(|_| place.open())).await;
    assert_eq!(
        column::<i64>(stores[0].connection(), "SELECT step FROM connector_migrations ORDER BY step").await,
        [1, 2, 3, 4, 5, 6, 7]
    );
}

async fn a_database_of_a_newer_release_is_refused_untouched(place: &Place) {
    let database = place.connect().await;
    let newer = "CREATE TABLE connector_migrations (step BIGINT); INSERT INTO connector_migrations VALUES (999)";
    database.execute_unprepared(newer).await.unwrap();
    for error in [place.try_open().await.unwrap_err(), place.share(&database).await.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains("written by a newer release"), "{error}");
    }
    assert_eq!(place.relations().await, ["connector_migrations"]);
}

async fn a_migration_that_fails_leaves_nothing_half_made(place: &Place) {
    let database = place.connect().await;
    database.execute_unprepared("CREATE TABLE connector_outbox (theirs BIGINT)").await.unwrap();
    assert!(place.try_open().await.unwrap_err().to_string().contains("connector_outbox"));
    assert_eq!(place.relations().await, ["connector_outbox"]);
    database.execute_unprepared("DROP TABLE connector_outbox").await.unwrap();
    place.open().await;
}

async fn the_stored_versions_of_a_busy_id_are_indexed_as_new_ones_are(place: &Place) {
    let builder = Connector::builder(place.open().await).deliver_fn("sink", |_: Delivery<Json>| async { Ok(()) });
    let connector = builder.build().await.unwrap();
    connector.apply(PipelineSpec::push("p").id_path("id").deliver_with("sink")).await.unwrap();
    let edits =
        (0..50).map(|edit| serde_json::json!({ "id": if edit % 5 == 0 { "calm" } else { "busy" }, "edit": edit }));
    connector.push("p", &Vec::from_iter(edits)).await.unwrap();

    let database = place.connect().await;
    let keys = "SELECT coalesce(busy_key, 0) FROM connector_records ORDER BY id";
    let as_new = column::<i64>(&database, keys).await;
    assert_eq!(as_new.iter().filter(|key| **key != 0).count(), 24);
    let back_to_the_step_before = "DROP INDEX connector_records_busy; ALTER TABLE connector_records DROP busy_key;
        ALTER TABLE connector_arrivals DROP body_at; ALTER TABLE connector_ledgers DROP progress;
        ALTER TABLE connector_childless DROP payload; DROP TABLE connector_events; DROP TABLE connector_duplicates;
        ALTER TABLE connector_outbox DROP traceparent; ALTER TABLE connector_arrivals DROP withdrawn_since;
        ALTER TABLE connector_payloads DROP withdrawals; DROP TABLE connector_members;
        DELETE FROM connector_migrations WHERE step >= 5";
    database.execute_unprepared(back_to_the_step_before).await.unwrap();
    assert_eq!(column::<i64>(place.open().await.connection(), keys).await, as_new);
}
