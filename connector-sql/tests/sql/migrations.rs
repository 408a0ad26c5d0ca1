use connector_core::ErrorKind;
use futures_util::future::join_all;
use sea_orm::ConnectionTrait;

use crate::support::{Place, column};

on_both_stores!(
    processes_that_start_together_make_the_schema_once,
    a_database_of_a_newer_release_is_refused_untouched,
    a_migration_that_fails_leaves_nothing_half_made,
);

async fn processes_that_start_together_make_the_schema_once(place: &Place) {
    let stores = join_all((0..8).map(|_| place.open())).await;
    assert_eq!(
        column::<i64>(stores[0].connection(), "SELECT step FROM connector_migrations ORDER BY step").await,
        [1, 2, 3, 4]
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
