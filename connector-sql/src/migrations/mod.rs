//! The schema, and bringing a database up to it.

use sea_orm::DatabaseConnection;

use connector_core::{Error, ErrorKind, Result};

use crate::db::{Dialect, Session, database_error};

/// A released step never changes: add another.
pub(crate) const STEPS: &[&str] = &[
    include_str!("0001_first.sql"),
    include_str!("0002_retrials.sql"),
    include_str!("0003_reading.sql"),
    include_str!("0004_privacy.sql"),
    include_str!("0005_load.sql"),
    include_str!("0006_events.sql"),
    include_str!("0007_withdrawals.sql"),
];

/// Each word in braces, for SQLite and for PostgreSQL.
const WORDS: &[(&str, &str, &str)] = &[
    ("{on_sqlite}", "", "--"),
    ("{on_postgres}", "--", ""),
    ("{id}", "INTEGER PRIMARY KEY", "BIGINT PRIMARY KEY"),
    ("{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
    ("{bytes}", "BLOB", "BYTEA"),
    ("{clustered}", "WITHOUT ROWID", ""),
    // SQLite ends every index with the row's id by itself. For the other form, see `Dialect::indexed`.
    ("{then_id}", "", ", (id + 0)"),
    ("{often_updated}", "", "WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 10000)"),
    ("{origin_less_proof}", Dialect::Sqlite.origin_less_proof(), Dialect::Postgres.origin_less_proof()),
];

/// The bytes of "connectr", as the key of PostgreSQL's advisory lock.
const LOCK: i64 = i64::from_be_bytes(*b"connectr");

/// The tables that hold a deployment on either database.
#[cfg(all(feature = "postgres", feature = "sqlite"))]
pub(crate) fn shared_tables() -> impl Iterator<Item = &'static str> {
    STEPS.iter().flat_map(|step| step.lines()).filter_map(|line| line.strip_prefix("CREATE TABLE ")?.split(' ').next())
}

/// Whether the database has our tables. It only reads, refuses those of a newer release, and closes the pool.
pub async fn has_schema(database: DatabaseConnection) -> Result<bool> {
    let done = steps_done(&Session::SeaOrm((&database).into())).await?;
    database.close().await.map_err(database_error).map(|()| done > 0)
}

/// Of several processes that start at once, one does the steps and the others wait for it.
pub(crate) async fn migrate(session: Session<'_>) -> Result<()> {
    let dialect = session.dialect();
    if dialect == Dialect::Postgres {
        session.script(&format!("SELECT pg_advisory_xact_lock({LOCK})")).await?;
    }
    session.script("CREATE TABLE IF NOT EXISTS connector_migrations (step BIGINT PRIMARY KEY)").await?;
    for (nth, step) in STEPS.iter().enumerate().skip(steps_done(&session).await?) {
        let fill = |text: String, &(word, sqlite, postgres)| text.replace::<&str>(word, dialect.pick(sqlite, postgres));
        session.script(&WORDS.iter().fold((*step).to_owned(), fill)).await?;
        session.run(session.sql("INSERT INTO connector_migrations (step) VALUES (?)").bind(nth + 1)).await?;
    }
    session.commit().await
}

pub(crate) async fn steps_done(session: &Session<'_>) -> Result<usize> {
    let tables = session.dialect().pick(
        "SELECT count(*) FROM sqlite_schema WHERE name = 'connector_migrations'",
        "SELECT count(to_regclass('connector_migrations'))",
    );
    if session.all::<i64>(session.sql(tables)).await? == [0] {
        return Ok(0);
    }
    let done = session.all(session.sql("SELECT step FROM connector_migrations")).await?.into_iter().max().unwrap_or(0);
    if done > STEPS.len() {
        let message = format!(
            "this database was written by a newer release of Connector (its schema is {done}, and ours is {}); \
             run that release or a later one. Nothing was changed",
            STEPS.len()
        );
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    Ok(done)
}
