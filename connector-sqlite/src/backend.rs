use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use sea_orm::ConnectionTrait;

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::{Backend, BlockingConnection, Connections, database_error, driver_error, lock};

use crate::stale_copies::StaleCopies;

const EMPTY_THE_LOG: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

/// SQLite has no way to wake another process, so those find changes by polling.
#[derive(Default)]
pub(crate) struct Sqlite {
    /// For a file that the store has opened itself.
    pub(crate) stale_copies: Option<Arc<Mutex<StaleCopies>>>,
}

#[async_trait]
impl Backend for Sqlite {
    fn erased(&self, words: &[String]) {
        if let Some(copies) = &self.stale_copies {
            lock(copies).watch_for(words);
        }
    }

    /// `secure_delete` has zeroed the rows. Their earlier versions are in the write-ahead log until it is emptied.
    async fn scrub(&self, connections: &Connections) -> Result<()> {
        empty_the_log(connections).await?;
        if self.copies_are_left().await? {
            // The copy that it makes could be too large for memory.
            let vacuum = "PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY";
            match connections.writing_thread() {
                Some(writer) => writer.run(|connection| connection.script(vacuum)).await?,
                None => connections.pool.execute_unprepared(vacuum).await.map(drop).map_err(database_error)?,
            }
            empty_the_log(connections).await?;
            // Seeing the file clean is what lets go of the words.
            self.copies_are_left().await?;
        }
        Ok(())
    }
}

impl Sqlite {
    async fn copies_are_left(&self) -> Result<bool> {
        let Some(copies) = self.stale_copies.clone() else { return Ok(false) };
        let looked = tokio::task::spawn_blocking(move || lock(&copies).are_left()).await;
        looked
            .unwrap_or_else(|stopped| Err(stopped.into()))
            .map_err(|error| Error::new(ErrorKind::Unavailable, format!("the database's file cannot be read: {error}")))
    }
}

async fn empty_the_log(connections: &Connections) -> Result<()> {
    let pool = connections.pool.get_sqlite_connection_pool();
    let busy = match connections.writing_thread() {
        Some(writer) => writer.run(|connection| number(connection, EMPTY_THE_LOG)).await?,
        None => sqlx::query_scalar(EMPTY_THE_LOG).fetch_one(pool).await.map_err(driver_error)?,
    };
    if busy != Some(0) {
        let message = "a long read keeps wiped data in the database's write-ahead log; try again when it has ended";
        return Err(Error::new(ErrorKind::Unavailable, message));
    }
    Ok(())
}

/// The first column of a statement's one row.
pub(crate) fn number(connection: &dyn BlockingConnection, query: &str) -> Result<Option<i64>> {
    let mut found = None;
    connection.run(query, &[], &mut |row| row.number(0).map(|number| found = number))?;
    Ok(found)
}
