//! Copying a deployment from SQLite to PostgreSQL.
//!
//! It is one transaction on the target, so that an interruption leaves nothing there.

use futures_util::TryStreamExt;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, PgConnection, Row, SqlitePool};

use connector_core::{Error, ErrorKind, Result};

use crate::db::driver_error;
use crate::{SqlStore, migrations};

const BYTES_A_SEND: usize = 1 << 20;
/// How the binary form of `COPY` starts, with no flags and no extension, and how it ends.
const COPY_START: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_END: [u8; 2] = (-1_i16).to_be_bytes();
const SETTINGS: &str = "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// Copies every row to a target that has none, and returns how many they are. Nobody may write to the source meanwhile.
///
/// `progress` is shown the rows so far, and their total.
pub async fn copy_to_postgres(from: &SqlStore, to: &SqlStore, mut progress: impl FnMut(u64, u64)) -> Result<u64> {
    let source = from.connection().get_sqlite_connection_pool();
    let mut target = to.connection().get_postgres_connection_pool().begin().await.map_err(driver_error)?;
    let tables = Vec::from_iter(migrations::shared_tables());
    // Before the lock too, which would hold up a deployment that is at work there.
    require_empty(&mut target, &tables).await?;
    run(&mut target, format!("{SETTINGS}; LOCK TABLE {}", tables.join(", "))).await?;
    require_empty(&mut target, &tables).await?;
    // It frees what an interrupted copy has left.
    run(&mut target, format!("TRUNCATE {}", tables.join(", "))).await?;

    let mut counts = Vec::new();
    for table in &tables {
        counts.push(sqlx::query_scalar::<_, i64>(count(table)).fetch_one(source).await.map_err(driver_error)?);
    }
    let total = counts.iter().sum::<i64>().unsigned_abs();
    let mut done = 0;
    for (table, rows) in tables.iter().zip(counts) {
        let advance = |more| {
            done += more;
            progress(done, total);
        };
        copy_table(source, &mut target, table, advance).await.map_err(driver_error)?;
        let arrived: i64 = sqlx::query_scalar(count(table)).fetch_one(&mut *target).await.map_err(driver_error)?;
        if arrived != rows {
            let message = format!("{table} has {rows} rows, and {arrived} arrived, so nothing was moved; try again");
            return Err(Error::new(ErrorKind::Internal, message));
        }
    }
    for table in ["connector_entries", "connector_events", "connector_outbox"] {
        run(&mut target, format!("SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}"))
            .await?;
    }
    run(&mut target, format!("ANALYZE {}", tables.join(", "))).await?;
    target.commit().await.map_err(driver_error).map(|()| total)
}

fn count(table: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(format!("SELECT count(*) FROM {table}"))
}

async fn run(target: &mut PgConnection, script: String) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(script)).execute(target).await.map(drop).map_err(driver_error)
}

async fn require_empty(target: &mut PgConnection, tables: &[&str]) -> Result<()> {
    let tests = Vec::from_iter(tables.iter().map(|table| format!("EXISTS (SELECT 1 FROM {table})")));
    let has_rows = sqlx::query_scalar(AssertSqlSafe(format!("SELECT {}", tests.join(" OR "))));
    if has_rows.fetch_one(target).await.map_err(driver_error)? {
        let message = "the target has Connector's data already, so nothing was moved; give an empty database or schema. \
                       If that data is from a move which finished, point CONNECTOR_DATABASE_URL at it";
        return Err(Error::new(ErrorKind::Conflict, message));
    }
    Ok(())
}

async fn copy_table(
    source: &SqlitePool,
    target: &mut PgConnection,
    table: &str,
    mut advance: impl FnMut(u64),
) -> sqlx::Result<()> {
    let columns =
        sqlx::query_as::<_, (String, bool)>("SELECT name, type = 'BLOB' FROM pragma_table_info(?)").bind(table);
    let (names, are_bytes): (Vec<_>, Vec<_>) = columns.fetch_all(source).await?.into_iter().unzip();
    let names = names.join(", ");
    let mut copy = target.copy_in_raw(&format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)")).await?;
    let mut rows = sqlx::query(AssertSqlSafe(format!("SELECT {names} FROM {table}"))).fetch(source);
    let mut unsent = COPY_START.to_vec();
    while let Some(row) = rows.try_next().await? {
        encode(&row, &are_bytes, &mut unsent)?;
        if unsent.len() >= BYTES_A_SEND {
            copy.send(std::mem::take(&mut unsent)).await?;
        }
        advance(1);
    }
    unsent.extend(COPY_END);
    copy.send(unsent).await?;
    copy.finish().await.map(drop)
}

/// Every column is a 64-bit integer or bytes.
fn encode(row: &SqliteRow, are_bytes: &[bool], out: &mut Vec<u8>) -> sqlx::Result<()> {
    out.extend((are_bytes.len() as i16).to_be_bytes());
    for (column, &is_bytes) in are_bytes.iter().enumerate() {
        let number = if is_bytes { None } else { row.try_get::<Option<i64>, _>(column)?.map(i64::to_be_bytes) };
        let cell = if is_bytes { row.try_get::<Option<&[u8]>, _>(column)? } else { number.as_ref().map(|it| &it[..]) };
        out.extend(cell.map_or(-1, |cell| cell.len() as i32).to_be_bytes());
        out.extend_from_slice(cell.unwrap_or_default());
    }
    Ok(())
}
