//! The baseline: durable inserts into SQLite under a unique id, and nothing else.

use std::time::Instant;

use connector_sqlite::sea_orm::{ConnectionTrait, DbBackend, Statement, Value};

use crate::Result;
use crate::workload::{Shape, id, person};

/// Records a second, with one commit for as many as the workload has in flight.
pub async fn per_second(shape: &Shape) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let store = connector_sqlite::open(folder.path().join("inserts.db")).await?;
    let database = store.connection();
    database.execute_unprepared("CREATE TABLE people (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, body TEXT)").await?;
    let values: Vec<Value> = shape.people.clone().flat_map(|it| [id(it).into(), person(it, true).into()]).collect();
    let began = Instant::now();
    for commit in values.chunks(2 * shape.per_request * shape.connections) {
        let sql = format!("INSERT INTO people (id, body) VALUES {}", vec!["(?, ?)"; commit.len() / 2].join(","));
        database.execute_raw(Statement::from_sql_and_values(DbBackend::Sqlite, sql, commit.iter().cloned())).await?;
    }
    Ok(shape.total() as f64 / began.elapsed().as_secs_f64())
}
