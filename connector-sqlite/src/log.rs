//! Keeping the write-ahead log short.
//!
//! SQLite starts the log again only at a moment when nobody reads from it, and under steady readers none comes. So
//! writes pause for one: briefly at first, and near the bound for as long as it takes, the large ones first.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use sqlx::AssertSqlSafe;
use tokio::sync::Mutex;

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::{BlockingConnection, Connections, driver_error};

use crate::driver::{BUSY_TIMEOUT, number, with_patience};

const MIB: u64 = 1 << 20;
/// From this size on, a pause is tried each time that the log has grown by `TRIED_EVERY`.
const LONG: u64 = 80 * MIB;
const TRIED_EVERY: u64 = 16 * MIB;
/// Past these, a commit waits until the log is emptied. One commit may add a payload and an index's pages.
const FULL_FOR_LARGE: u64 = 120 * MIB;
const FULL: u64 = 200 * MIB;
const LARGE: usize = 64 << 10;
/// How long one pause waits for readers, and so holds up other writes.
const PAUSE: Duration = Duration::from_millis(400);
const BETWEEN_PAUSES: Duration = Duration::from_millis(50);
const EMPTY: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

pub(crate) struct Log {
    pub(crate) file: LogFile,
    /// Its size at the last pause that failed. Whoever holds this makes the next one.
    tried_at: Mutex<u64>,
}

#[derive(Clone)]
pub(crate) struct LogFile(PathBuf);

impl LogFile {
    pub(crate) fn size(&self) -> u64 {
        self.0.metadata().map_or(0, |about| about.len())
    }

    pub(crate) fn written_at(&self) -> Option<SystemTime> {
        self.0.metadata().and_then(|about| about.modified()).ok()
    }
}

impl Log {
    /// SQLite keeps the log beside the file that a link leads to.
    pub(crate) fn of(database: &Path) -> Self {
        let mut path = database.canonicalize().unwrap_or_else(|_| database.to_owned()).into_os_string();
        path.push("-wal");
        Self { file: LogFile(path.into()), tried_at: Mutex::new(0) }
    }

    /// Returns when a commit of this weight may add to the log.
    pub(crate) async fn keep_short(&self, connections: &Connections, weight: usize) -> Result<()> {
        let full = if weight >= LARGE { FULL_FOR_LARGE } else { FULL };
        let began = Instant::now();
        while let size @ LONG.. = self.file.size() {
            // Beside another's pause, a commit that has room takes its place in the writer's line.
            if let Ok(mut tried_at) = self.tried_at.try_lock()
                && (size >= full || size.abs_diff(*tried_at) >= TRIED_EVERY)
            {
                *tried_at = if try_to_empty(connections).await? { 0 } else { size };
                tokio::time::sleep(if *tried_at >= full { BETWEEN_PAUSES } else { Duration::ZERO }).await;
            } else if size >= full {
                tokio::time::sleep(BETWEEN_PAUSES).await;
            } else {
                break;
            }
            if began.elapsed() > BUSY_TIMEOUT {
                return Err(held_by_a_reader(
                    "keeps the database's write-ahead log from being emptied, and it is full",
                ));
            }
        }
        Ok(())
    }
}

/// Empties the log into the database, in pauses between which others write.
pub(crate) async fn empty(connections: &Connections) -> Result<()> {
    let began = Instant::now();
    while !try_to_empty(connections).await? {
        if began.elapsed() > BUSY_TIMEOUT {
            return Err(held_by_a_reader("keeps wiped data in the database's write-ahead log"));
        }
        tokio::time::sleep(BETWEEN_PAUSES).await;
    }
    Ok(())
}

fn held_by_a_reader(what: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("a long read {what}; try again when it has ended"))
}

pub(crate) fn try_to_empty_on(connection: &dyn BlockingConnection) -> Result<bool> {
    Ok(with_patience(PAUSE, || number(connection, EMPTY))? == Some(0))
}

async fn try_to_empty(connections: &Connections) -> Result<bool> {
    if connections.writer.is_some() {
        return connections.on_writer(try_to_empty_on).await;
    }
    let on_the_hosts = async {
        let mut connection = connections.pool.get_sqlite_connection_pool().acquire().await?;
        let usual: i64 = sqlx::query_scalar("PRAGMA busy_timeout").fetch_one(&mut *connection).await?;
        // As one text, so that the host's connection gets its own setting back even if we are cancelled.
        let script = format!("PRAGMA busy_timeout = {}; {EMPTY}; PRAGMA busy_timeout = {usual}", PAUSE.as_millis());
        let rows = sqlx::raw_sql(AssertSqlSafe(script)).fetch_all(&mut *connection).await?;
        Ok(rows.get(1).is_some_and(|busy| sqlx::Row::try_get(busy, 0).is_ok_and(|busy: i64| busy == 0)))
    };
    on_the_hosts.await.map_err(driver_error)
}
