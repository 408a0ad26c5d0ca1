//! The outbox pattern: a push commits, or rolls back, together with the host's own write, from any driver.
//!
//! `cargo run --example outbox`
//!
//! `connector_postgres` has the same names.

use connector_core::store::Staged;
use connector_core::{Connector, PipelineSpec, PluginSpec};
use connector_sqlite::sea_orm::{ConnectionTrait, DatabaseConnection, Statement, TransactionTrait};
use connector_sqlite::sqlx::{self, SqlitePool};
use connector_sqlite::{PUSH_STATEMENT, push_in};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ENROL: &str = "INSERT INTO households VALUES (?, ?)";

async fn with_sqlx(pool: &SqlitePool, push: &Staged, id: &str, size: u8) -> Result<()> {
    let mut transaction = pool.begin().await?;
    push_in(&mut transaction, push).await?;
    sqlx::query(ENROL).bind(id).bind(size).execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

async fn with_sea_orm(database: &DatabaseConnection, push: &Staged, id: &str, size: u8) -> Result<()> {
    let transaction = database.begin().await?;
    push_in(&transaction, push).await?;
    let enrol = Statement::from_sql_and_values(database.get_database_backend(), ENROL, [id.into(), size.into()]);
    transaction.execute_raw(enrol).await?;
    Ok(transaction.commit().await?)
}

fn with_any_driver(connection: &mut rusqlite::Connection, push: &Staged, id: &str, size: u8) -> Result<()> {
    let transaction = connection.transaction()?;
    transaction.execute(PUSH_STATEMENT, push.parameters())?;
    transaction.execute(ENROL, (id, size))?;
    Ok(transaction.commit()?)
}

/// Returns what was delivered.
async fn run() -> Result<String> {
    let folder = tempfile::tempdir()?;
    let (file, out) = (folder.path().join("host.db"), folder.path().join("enrolments.jsonl"));
    let store = connector_sqlite::open(&file).await?;
    // A host that already has a pool hands it to `connector_sqlite::from_connection` instead.
    let database = store.connection().clone();
    database.execute_unprepared("CREATE TABLE households (id TEXT PRIMARY KEY, size INTEGER CHECK (size > 0))").await?;

    let connector = Connector::builder(store).build().await?;
    let to_file = PluginSpec::new("file").with("path", out.to_string_lossy());
    connector.apply(PipelineSpec::push("enrolments").id_path("$.id").deliver_with(to_file)).await?;

    let stage = |id: &str| connector.stage("enrolments", &json!({ "id": id }));
    let pool = database.get_sqlite_connection_pool();
    with_sqlx(pool, &stage("H-1")?, "H-1", 4).await?;
    with_sea_orm(&database, &stage("H-2")?, "H-2", 2).await?;
    with_any_driver(&mut rusqlite::Connection::open(&file)?, &stage("H-3")?, "H-3", 5)?;
    if let Err(error) = with_sqlx(pool, &stage("H-4")?, "H-4", 0).await {
        println!("H-4 is rolled back, and its push with it: {error}");
    }

    // A service has workers, and calls `connector.wake()` after each commit.
    connector.drain().await?;
    Ok(std::fs::read_to_string(out)?)
}

#[tokio::main]
async fn main() -> Result<()> {
    print!("delivered:\n{}", run().await?);
    Ok(())
}

#[tokio::test]
async fn only_the_pushes_that_committed_are_delivered() {
    assert_eq!(run().await.unwrap(), "{\"id\":\"H-1\"}\n{\"id\":\"H-2\"}\n{\"id\":\"H-3\"}\n");
}
