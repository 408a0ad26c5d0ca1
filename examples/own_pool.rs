//! A service with a sqlx pool of its own on the store's file. It shares no type with us, so sqlx 0.8 does as well as 0.9.
//!
//! `cargo run --example own_pool`

use connector_core::{Connector, Delivery, Failure, Json, PipelineSpec};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("host.db");
    let (delivered, mut deliveries) = tokio::sync::mpsc::channel(1);
    let connector = Connector::builder(connector_sqlite::open(&file).await?)
        .deliver_fn("onward", async move |household: Delivery<Json>| {
            delivered.send(household.into_value()).await.map_err(Failure::unavailable)
        })
        .build()
        .await?;
    connector.apply(PipelineSpec::push("enrolments").deliver_with("onward")).await?;
    let workers = connector.spawn_workers();

    // The store makes the checkpoints, in a way that is safe on an older SQLite too.
    let pool =
        SqlitePool::connect_with(SqliteConnectOptions::new().filename(file).pragma("wal_autocheckpoint", "0")).await?;
    let staged = connector.stage("enrolments", &serde_json::json!({ "id": "H-1" }))?;
    let (pipeline, body, traceparent) = staged.parameters();
    let mut transaction = pool.begin().await?;
    let push = sqlx::query(connector_sqlite::PUSH_STATEMENT).bind(pipeline).bind(body).bind(traceparent);
    push.execute(&mut *transaction).await?;
    sqlx::query("CREATE TABLE households AS SELECT 'H-1' AS id").execute(&mut *transaction).await?;
    transaction.commit().await?;
    connector.wake();

    let household = deliveries.recv().await.ok_or("the deliverer is gone")?;
    assert_eq!(household.as_str(), r#"{"id":"H-1"}"#);
    let version: String = sqlx::query_scalar("SELECT sqlite_version()").fetch_one(&pool).await?;
    println!("delivered {} on SQLite {version}", household.as_str());
    workers.shutdown().await;
    Ok(())
}

#[test]
fn the_example_runs() {
    main().unwrap();
}
