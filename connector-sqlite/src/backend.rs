use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use sea_orm::{ConnectionTrait, DatabaseConnection};
use sqlx::SqliteConnection;

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::{Backend, Direct, Threads, database_error, driver_error, on_thread};

use crate::strays::Strays;
use crate::threads::{Crew, lock};

const EMPTY_THE_LOG: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

/// SQLite has no way to wake another process, so those find changes by polling.
pub(crate) struct Sqlite {
    pub(crate) pool: DatabaseConnection,
    /// For a file that the store has opened itself.
    pub(crate) crews: Option<Crews>,
    /// The host writes through the pool. Were we to write beside it, either could starve or fail the other.
    pub(crate) is_lent: AtomicBool,
    pub(crate) before_writing: Option<&'static str>,
    /// A database in memory lives only as long as one of its connections, and a pool may replace its own.
    pub(crate) _keeper: Option<Mutex<SqliteConnection>>,
}

pub(crate) struct Crews {
    pub(crate) writer: Crew,
    pub(crate) readers: Crew,
    pub(crate) strays: Arc<Mutex<Strays>>,
}

impl Sqlite {
    pub(crate) fn on(pool: DatabaseConnection) -> Self {
        Self { pool, crews: None, is_lent: false.into(), before_writing: None, _keeper: None }
    }
}

#[async_trait]
impl Backend for Sqlite {
    fn writer(&self) -> &DatabaseConnection {
        &self.pool
    }

    fn reader(&self) -> &DatabaseConnection {
        &self.pool
    }

    fn writing_threads(&self) -> Option<&dyn Threads> {
        Some(&self.crews.as_ref().filter(|_| !self.is_lent.load(Ordering::Relaxed))?.writer)
    }

    fn reading_threads(&self) -> Option<&dyn Threads> {
        Some(&self.crews.as_ref()?.readers)
    }

    fn lent(&self) {
        self.is_lent.store(true, Ordering::Relaxed);
    }

    fn before_writing(&self) -> Option<&str> {
        self.before_writing
    }

    fn erased(&self, words: &[String]) {
        if let Some(crews) = &self.crews {
            lock(&crews.strays).watch_for(words);
        }
    }

    /// `secure_delete` has zeroed the rows. Their earlier versions are in the write-ahead log until it is emptied.
    async fn scrub(&self) -> Result<()> {
        self.empty_the_log().await?;
        if self.strays_are_left().await? {
            // The copy that it makes could be too large for memory.
            let vacuum = "PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY";
            match self.writing_threads() {
                Some(writer) => on_thread(writer, |connection| connection.script(vacuum)).await?,
                None => self.pool.execute_unprepared(vacuum).await.map(drop).map_err(database_error)?,
            }
            self.empty_the_log().await?;
            // Seeing the file clean is what lets go of the words.
            self.strays_are_left().await?;
        }
        Ok(())
    }
}

impl Sqlite {
    async fn strays_are_left(&self) -> Result<bool> {
        let Some(strays) = self.crews.as_ref().map(|crews| crews.strays.clone()) else { return Ok(false) };
        let looked = tokio::task::spawn_blocking(move || lock(&strays).are_left()).await;
        looked
            .unwrap_or_else(|stopped| Err(stopped.into()))
            .map_err(|error| Error::new(ErrorKind::Unavailable, format!("the database's file cannot be read: {error}")))
    }

    async fn empty_the_log(&self) -> Result<()> {
        let busy = match self.writing_threads() {
            Some(writer) => on_thread(writer, empty_the_log).await?,
            None => {
                let pool = self.pool.get_sqlite_connection_pool();
                sqlx::query_scalar(EMPTY_THE_LOG).fetch_one(pool).await.map_err(driver_error)?
            }
        };
        if busy {
            let message = "a long read keeps wiped data in the database's write-ahead log; try again when it has ended";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(())
    }
}

/// Whether a reader kept it from finishing.
fn empty_the_log(connection: &dyn Direct) -> Result<bool> {
    let mut busy = true;
    connection.run(EMPTY_THE_LOG, &[], &mut |row| row.number(0).map(|answer| busy = answer != Some(0)))?;
    Ok(busy)
}
