//! A service that answers a request with what became of it, and keeps a table of its own in step through events.
//!
//! `cargo run --example following`

use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use connector_core::{Connector, Delivery, EventKind, Failure, Json, Outcome, PipelineSpec, Position};
use connector_sqlite::sqlx::{self, SqlitePool};
use serde_json::Value;

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// An axum handler. It answers 202 if the registry is slow, since the records are stored and will go.
async fn enrol(
    State(connector): State<Connector>,
    headers: HeaderMap,
    axum::Json(households): axum::Json<Json>,
) -> Result<(StatusCode, axum::Json<Vec<Outcome>>), (StatusCode, String)> {
    let refuse = |error: connector_core::Error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string());
    let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let receipt = connector.with_traceparent(traceparent).push("households", &households).await.map_err(refuse)?;
    let outcomes = connector.outcomes(&receipt, Duration::from_secs(30)).await.map_err(refuse)?;
    let status = if outcomes.iter().any(|outcome| outcome.pending) { StatusCode::ACCEPTED } else { StatusCode::OK };
    Ok((status, axum::Json(outcomes)))
}

/// Writes each event together with its position, so it can be stopped anywhere and started again.
async fn keep_in_step(connector: Connector, database: SqlitePool) -> Result<()> {
    let saved: Option<String> = sqlx::query_scalar("SELECT position FROM progress").fetch_optional(&database).await?;
    let mut events = connector.events(saved.map_or(Ok(Position::START), |text| text.parse())?).await?;
    loop {
        let event = events.recv().await?;
        let mut transaction = database.begin().await?;
        if let EventKind::Record(Outcome { record: Some(record), external_id, state, .. }) = event.kind {
            let write = sqlx::query("REPLACE INTO enrolments VALUES (?, ?, ?)").bind(record.to_string());
            write.bind(external_id).bind(state.as_str()).execute(&mut *transaction).await?;
        }
        let save = sqlx::query("REPLACE INTO progress VALUES (1, ?)").bind(event.position.to_string());
        save.execute(&mut *transaction).await?;
        transaction.commit().await?;
    }
}

/// Returns the host's table.
async fn run() -> Result<Vec<(String, String)>> {
    let folder = tempfile::tempdir()?;
    let database = SqlitePool::connect(&format!("sqlite://{}/host.db?mode=rwc", folder.path().display())).await?;
    let tables = "CREATE TABLE enrolments (record TEXT PRIMARY KEY, id TEXT, state TEXT);
                  CREATE TABLE progress (one INTEGER PRIMARY KEY, position TEXT)";
    sqlx::raw_sql(tables).execute(&database).await?;

    let connector = Connector::builder(connector_sqlite::open(folder.path().join("connector.db")).await?)
        .deliver_fn("registry", async |household: Delivery<Value>| match household.value()["size"] == 0 {
            true => Err(Failure::dead("nobody lives there")),
            false => Ok(()),
        })
        .build()
        .await?;
    connector.apply(PipelineSpec::push("households").id_path("$.id").deliver_with("registry")).await?;
    let workers = connector.spawn_workers();

    let households = Json::from_text(r#"[{"id":"H-1","size":4},{"id":"H-2","size":0}]"#)?;
    let answer = enrol(State(connector.clone()), HeaderMap::new(), axum::Json(households)).await;
    let (status, outcomes) = answer.map_err(|(_, reason)| reason)?;
    println!("{status} {}", serde_json::to_string(&outcomes.0)?);

    // It starts late, and misses nothing.
    let follower = tokio::spawn(keep_in_step(connector, database.clone()));
    let mut table = Vec::new();
    while table.len() < 2 && !follower.is_finished() {
        table = sqlx::query_as("SELECT id, state FROM enrolments ORDER BY id").fetch_all(&database).await?;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    follower.abort();
    println!("{}", workers.shutdown_within(Duration::from_secs(20)).await?);
    Ok(table)
}

#[tokio::main]
async fn main() -> Result<()> {
    println!("{:?}", run().await?);
    Ok(())
}

#[tokio::test]
async fn the_hosts_table_says_what_became_of_each_household() {
    let _: axum::routing::MethodRouter<Connector> = axum::routing::post(enrol);
    assert_eq!(run().await.unwrap(), [("H-1".into(), "delivered".into()), ("H-2".into(), "dead".into())]);
}
