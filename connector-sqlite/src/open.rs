use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use sea_orm::{DatabaseConnection, DbBackend};
use sqlx::ConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};

use connector_core::{Error, ErrorKind, Result};
use connector_sql::SqlStore;
use connector_sql::backend::{ConnectionThreads, Connections, driver_error, has_schema};

use crate::backend::{OwnFile, Sqlite};
use crate::checkpoints::{Checkpoints, can_lose_commits};
use crate::driver::{BUSY_TIMEOUT, Rusqlite, sqlite_error, wait_while_busy};
use crate::file::DatabaseFile;
use crate::log::Log;
use crate::stale_copies::StaleCopies;

const READERS: u32 = 4;
const CACHED_STATEMENTS: usize = 200;
const WRITER_CACHE_KIB: u32 = 6 * 1024;
/// A page that many commits change is copied from the log only once in this many.
const CHECKPOINT_PAGES: u32 = 4 * 1024;
/// A log that has grown past this is cut back when it starts again.
const KEPT_LOG_BYTES: u32 = 40 << 20;
/// Of a new database. Larger pages speed up large commits, and slow down small ones.
const PAGE_BYTES: u32 = 8192;

/// Opens the database at this path. It makes the file and its folder, for their owner alone, if they are missing.
///
/// A commit returns once it is synced to disk. A database that a newer release has written is refused, untouched.
pub async fn open(path: impl AsRef<Path>) -> Result<SqlStore> {
    let path = path.as_ref();
    match create_private(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists || !path.is_file() => Err(file_error(path, &error)),
        _ => open_file(path).await.map_err(|error| in_file(path, &error)),
    }
}

/// Whether there is a database with Connector's tables at this path. It makes nothing.
pub async fn exists(path: impl AsRef<Path>) -> Result<bool> {
    let path = path.as_ref();
    // What we may not look into is not known to be missing.
    let found = if matches!(path.try_exists(), Ok(false)) { Ok(false) } else { look_at(path).await };
    found.map_err(|error| in_file(path, &error))
}

fn in_file(path: &Path, error: &Error) -> Error {
    Error::new(error.kind(), format!("{}: {error}", path.display()))
}

async fn look_at(path: &Path) -> Result<bool> {
    has_schema(pool(options(&plain_name(path)?).pragma("query_only", "ON"))).await
}

async fn open_file(path: &Path) -> Result<SqlStore> {
    // Refuses a newer release's file before the change to a write-ahead log touches it.
    look_at(path).await?;
    let name = plain_name(path)?;
    let mut connections = with_writer(&name).await?;
    let readers = (0..READERS).map(|_| connect(&name, &[("query_only", "ON".to_owned())]));
    connections.readers = Some(ConnectionThreads::start("sqlite-reader", readers.collect::<Result<_>>()?)?);
    let copier = ConnectionThreads::start("sqlite-copier", vec![connect(&name, &writing())?])?;
    let excluder = can_lose_commits().then(|| connect(&name, &writing())).transpose()?;
    let (log, file) = (Log::of(&name), Arc::new(DatabaseFile::at(name)));
    let checkpoints = Checkpoints::on(copier, file.clone(), &log.file, excluder);
    let file = Some(OwnFile { log, checkpoints, copies: StaleCopies::of(file) });
    SqlStore::new(connections, Sqlite { file, ..Sqlite::default() }).await
}

/// Opens a database that no other process has open, and keeps them all out while the store lasts.
#[doc(hidden)]
pub async fn open_alone(path: impl AsRef<Path>) -> Result<SqlStore> {
    let path = path.as_ref();
    // A row may be a whole payload.
    let options = options(&plain_name(path)?).pragma("locking_mode", "EXCLUSIVE").row_buffer_size(2);
    let pool = pool(options.busy_timeout(Duration::from_secs(2)));
    let locked = sqlx::raw_sql("BEGIN EXCLUSIVE; COMMIT").execute(pool.get_sqlite_connection_pool()).await;
    if let Err(error) = locked.map_err(driver_error) {
        let hint = "stop every process that has it open, and try again";
        return Err(in_file(path, &Error::new(error.kind(), format!("{error}; {hint}"))));
    }
    SqlStore::new(Connections { pool, ..Connections::default() }, Sqlite::default()).await
}

/// Opens a new, empty database that lasts as long as the store does. For tests: it holds up to 1 GiB.
pub async fn open_in_memory() -> Result<SqlStore> {
    static OPENED: AtomicU64 = AtomicU64::new(0);
    // The connections of one process that give this name share the database.
    let name = format!("file:/connector-{}?vfs=memdb", OPENED.fetch_add(1, Ordering::Relaxed));
    // Memory has no write-ahead log, so readers of their own would only be locked out by the writer.
    SqlStore::new(with_writer(name.as_ref()).await?, Sqlite::default()).await
}

/// The settings of a connection that writes.
fn writing() -> [(&'static str, String); 6] {
    [
        ("synchronous", "FULL".to_owned()),
        ("fullfsync", "ON".to_owned()),
        ("secure_delete", "ON".to_owned()),
        ("cache_size", format!("-{WRITER_CACHE_KIB}")),
        ("wal_autocheckpoint", if can_lose_commits() { 0 } else { CHECKPOINT_PAGES }.to_string()),
        ("journal_size_limit", KEPT_LOG_BYTES.to_string()),
    ]
}

/// The writing thread, and the pool that takes over from it. `name` is as SQLite reads it.
async fn with_writer(name: &Path) -> Result<Connections> {
    let options = options(name).page_size(PAGE_BYTES);
    let pool = pool(writing().into_iter().fold(options, |options, (name, value)| options.pragma(name, value)));
    use_write_ahead_log(&pool).await?;
    let writer = ConnectionThreads::start("sqlite-writer", vec![connect(name, &writing())?])?;
    Ok(Connections { pool, writer: Some(writer), ..Connections::default() })
}

fn connect(name: &Path, pragmas: &[(&str, String)]) -> Result<Rusqlite> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX | OpenFlags::SQLITE_OPEN_URI;
    let open = || {
        let mut connection = Connection::open_with_flags(name, flags)?;
        connection.busy_handler(Some(wait_while_busy))?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // Otherwise a statement is planned afresh whenever its parameters change.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        pragmas.iter().try_for_each(|(name, value)| connection.pragma_update(None, name, value))?;
        Ok(Rusqlite(connection.into()))
    };
    open().map_err(sqlite_error)
}

/// Keeps Connector's tables in a SQLite database that the host has open, and shares its pool.
///
/// The host's `synchronous` must be `FULL`, as it is by default. Write-ahead logging is advised, for speed.
pub async fn from_connection(connection: DatabaseConnection) -> Result<SqlStore> {
    if connection.get_database_backend() != DbBackend::Sqlite {
        return Err(Error::new(ErrorKind::Invalid, "that connection is not to SQLite; use its own store crate"));
    }
    let synchronous = sqlx::query_scalar::<_, i64>("PRAGMA synchronous");
    if synchronous.fetch_one(connection.get_sqlite_connection_pool()).await.map_err(driver_error)? < 2 {
        let message = "on that connection a power cut could lose acknowledged records; open it with synchronous=FULL";
        return Err(Error::new(ErrorKind::Invalid, message));
    }
    let before_writing = Some("PRAGMA secure_delete = ON");
    SqlStore::new(Connections { pool: connection, before_writing, ..Connections::default() }, Sqlite::default()).await
}

/// SQLite reads a relative name that starts with `file:` as a URI.
pub(crate) fn plain_name(path: &Path) -> Result<std::path::PathBuf> {
    std::path::absolute(path).map_err(|error| file_error(path, &error))
}

pub(crate) fn options(name: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(name)
        .busy_timeout(BUSY_TIMEOUT)
        .foreign_keys(false)
        .pragma("temp_store", "MEMORY")
        .statement_cache_capacity(CACHED_STATEMENTS)
        .row_buffer_size(1024)
        .disable_statement_logging()
}

fn pool(options: SqliteConnectOptions) -> DatabaseConnection {
    let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
    pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options).into()
}

/// SQLite does not wait for the lock that this change needs, so processes that start together try again.
async fn use_write_ahead_log(writer: &DatabaseConnection) -> Result<()> {
    let started = Instant::now();
    loop {
        let change = sqlx::query("PRAGMA journal_mode = WAL").execute(writer.get_sqlite_connection_pool()).await;
        match change.map_err(driver_error) {
            Err(error) if error.kind() == ErrorKind::Unavailable && started.elapsed() < BUSY_TIMEOUT => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            outcome => return outcome.map(drop),
        }
    }
}

/// Fails if the file exists: closing a database file that this process has open would drop SQLite's locks on it.
pub(crate) fn create_private(path: &Path) -> io::Result<()> {
    let mut folder = DirBuilder::new();
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    file.write(true).create_new(true).open(path).map(drop)
}

pub(crate) fn file_error(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Invalid, format!("{} cannot be made: {error}; choose another path", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::number;

    async fn new_file() -> (Connections, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("connector.db");
        create_private(&path).unwrap();
        (with_writer(&path).await.unwrap(), folder)
    }

    #[tokio::test]
    async fn the_writing_thread_syncs_each_commit_in_full_and_zeroes_what_it_deletes() {
        let (file, _folder) = new_file().await;
        for (pragma, wanted) in [("synchronous", 2), ("fullfsync", 1), ("secure_delete", 1)] {
            let found = file.on_writer(move |writer| number(writer, &format!("PRAGMA {pragma}")));
            assert_eq!(found.await.unwrap(), Some(wanted), "{pragma}");
        }
    }

    #[tokio::test]
    async fn a_job_that_panics_is_rolled_back_and_the_thread_goes_on() {
        let (file, _folder) = new_file().await;
        let writer = file.writer.unwrap();
        let half_done = writer.run(|connection| -> Result<()> {
            connection.script("CREATE TABLE notes (id); BEGIN; INSERT INTO notes VALUES (1)")?;
            panic!("half way")
        });
        assert_eq!(half_done.await.unwrap_err().kind(), ErrorKind::Internal);
        let count = writer.run(|connection| number(connection, "SELECT count(*) FROM notes"));
        assert_eq!(count.await.unwrap(), Some(0));
    }
}
