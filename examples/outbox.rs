//! The outbox pattern: a push commits, or rolls back, together with the host's own write.
//!
//! `cargo run --example outbox`
//!
//! `connector_postgres` has the same functions.

use connector_core::model::PluginSpec;
use connector_core::{Connector, PipelineSpec};
use connector_sqlite::sea_orm::{ConnectionTrait, DatabaseConnection, Statement, TransactionTrait};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Enrols a household in the host's own table, and tells the registry if and only if that commits.
async fn enrol(database: &DatabaseConnection, connector: &Connector, id: &str, size: u8) -> Result<()> {
    let transaction = database.begin().await?;
    let push = connector.stage("enrolments", &json!({ "id": id, "size": size }))?;
    connector_sqlite::push_in(&transaction, &push).await?;
    let insert = "INSERT INTO households VALUES (?, ?)";
    let insert = Statement::from_sql_and_values(database.get_database_backend(), insert, [id.into(), size.into()]);
    transaction.execute_raw(insert).await?;
    Ok(transaction.commit().await?)
}

/// Returns what was delivered.
async fn run() -> Result<String> {
    let folder = tempfile::tempdir()?;
    let store = connector_sqlite::open(folder.path().join("host.db")).await?;
    // A host that already has a pool hands it to `connector_sqlite::from_connection` instead.
    let database = store.connection().clone();
    database.execute_unprepared("CREATE TABLE households (id TEXT PRIMARY KEY, size INTEGER CHECK (size > 0))").await?;

    let connector = Connector::builder(store).build().await?;
    let out = folder.path().join("enrolments.jsonl");
    let to_file = PluginSpec::new("file").with("path", out.to_string_lossy());
    connector.apply(PipelineSpec::push("enrolments").id_path("$.id").deliver_with(to_file)).await?;

    enrol(&database, &connector, "H-1", 4).await?;
    if let Err(error) = enrol(&database, &connector, "H-2", 0).await {
        println!("H-2 is rolled back, and its push with it: {error}");
    }

    // A service has `spawn_workers` do this.
    connector.deliver_due("enrolments").await?;
    Ok(std::fs::read_to_string(out)?)
}

#[tokio::main]
async fn main() -> Result<()> {
    print!("delivered {}", run().await?);
    Ok(())
}

#[tokio::test]
async fn only_the_push_that_committed_is_delivered() {
    assert_eq!(run().await.unwrap(), "{\"id\":\"H-1\",\"size\":4}\n");
}
