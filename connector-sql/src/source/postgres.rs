//! Each statement is unnamed and runs in a transaction that is rolled back, so a pooler's connection keeps nothing.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use connector_core::model::Timestamp;
use futures_util::TryStreamExt;
use serde_json::Value;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Executor, PgConnection, Row, SqlSafeStr, Statement};

use super::database::Database;
use super::horizon::{OpenTransactions, Watermark};
use super::query::{PageQuery, Query, Rows, text_of};

/// Most transactions are brief, and waiting for them spares reading a window twice.
const WAITS_FOR_OPEN: [u64; 5] = [10, 30, 100, 300, 500];

/// A snapshot would not do: it leaves out a transaction that is newer than the last commit, or has yet to write. Any
/// account may read the locks. A time can be that of a transaction's start; a sequence's number comes with a lock.
/// The server's own upkeep has no user, and a prepared transaction no process.
const OPEN_HERE: &str = "
    SELECT DISTINCT l.virtualtransaction FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
    WHERE (l.pid IS NULL OR l.pid <> pg_backend_pid() AND a.usesysid IS NOT NULL) AND NOT pg_is_in_recovery() AND (
        l.mode = 'RowExclusiveLock' AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
        OR $1 AND l.locktype = 'virtualxid' AND a.datname = current_database()
    )";
/// A standby has only its snapshot. `age` counts from there to the next id, and takes none.
const OPEN_UPSTREAM: &str = "
    SELECT txid_snapshot_xmin(s), txid_snapshot_xmax(s) + age((txid_snapshot_xmax(s) % 4294967296)::text::xid)
    FROM txid_current_snapshot() s WHERE pg_is_in_recovery()";

pub(super) struct Postgres(PgConnectOptions);

impl Postgres {
    pub(super) fn new(url: &str) -> sqlx::Result<Self> {
        let options = url.parse::<PgConnectOptions>()?.application_name("connector").disable_statement_logging();
        // Poolers refuse `extra_float_digits` at the start of a connection.
        Ok(Self(options.extra_float_digits(None).statement_cache_capacity(0)))
    }
}

#[async_trait]
impl Database for Postgres {
    fn name(&self) -> String {
        let database = self.0.get_database().unwrap_or_default();
        format!("postgres://{}:{}/{database}", self.0.get_host(), self.0.get_port())
    }

    async fn watermark(&self, query: &Query, timeout: Duration) -> sqlx::Result<Option<(Watermark, OpenTransactions)>> {
        let mut connection = self.0.connect().await?;
        let at = begin(&mut connection, timeout).await?;
        require_distinct_columns(&mut connection, query).await?;
        let cursor = query.columns().swap_remove(0);
        let source = query.source();
        let highest = format!("SELECT to_json({cursor}) #>> '{{}}' FROM {source} ORDER BY {cursor} DESC LIMIT 1");
        let highest = sqlx::query_scalar(AssertSqlSafe(highest)).fetch_optional(&mut connection).await?;
        let mut still_open = open_then_end(&mut connection, query).await?;
        let watermark = Watermark { highest: highest.flatten(), at, open: still_open.clone() };
        for wait in WAITS_FOR_OPEN.map(Duration::from_millis).into_iter().filter(|wait| *wait < timeout / 4) {
            if watermark.open.has_ended_by(&still_open) {
                break;
            }
            tokio::time::sleep(wait).await;
            begin(&mut connection, timeout).await?;
            still_open = open_then_end(&mut connection, query).await?;
        }
        connection.close().await.ok();
        Ok(Some((watermark, still_open)))
    }

    async fn read(&self, query: &Query, page: &PageQuery, rows: &mut Rows) -> sqlx::Result<Option<Timestamp>> {
        let mut connection = self.0.connect().await?;
        let clock = begin(&mut connection, page.timeout).await?;
        if page.after.is_none() {
            require_distinct_columns(&mut connection, query).await?;
            let null_key = sqlx::query(AssertSqlSafe(query.find_null_key())).fetch_optional(&mut connection);
            rows.has_null_key = null_key.await?.is_some();
        }
        if !rows.has_null_key {
            read_page(&mut connection, query, page, rows).await?;
        }
        connection.execute("ROLLBACK").await?;
        connection.close().await.ok();
        Ok(Some(clock))
    }
}

/// Returns the database's clock. Each statement then sees what was committed before it.
async fn begin(connection: &mut PgConnection, timeout: Duration) -> sqlx::Result<Timestamp> {
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; SET LOCAL extra_float_digits = 2; SET LOCAL statement_timeout = {}",
        timeout.as_millis().min(1 << 30)
    );
    sqlx::raw_sql(AssertSqlSafe(begin)).execute(&mut *connection).await?;
    let clock = sqlx::query_scalar("SELECT (extract(epoch FROM now()) * 1000000)::int8");
    Ok(Timestamp::from_micros(clock.fetch_one(connection).await?))
}

async fn open_then_end(connection: &mut PgConnection, query: &Query) -> sqlx::Result<OpenTransactions> {
    let here = sqlx::query_scalar(OPEN_HERE).bind(query.is_by_time).fetch_all(&mut *connection).await?;
    let upstream = sqlx::query_as(OPEN_UPSTREAM).fetch_optional(&mut *connection).await?;
    connection.execute("ROLLBACK").await?;
    Ok(OpenTransactions { here, upstream })
}

/// A record could hold only one of them.
async fn require_distinct_columns(connection: &mut PgConnection, query: &Query) -> sqlx::Result<()> {
    let statement =
        connection.prepare(AssertSqlSafe(format!("SELECT * FROM {}", query.source())).into_sql_str()).await?;
    let mut seen = HashSet::new();
    match statement.columns().iter().map(Column::name).find(|name| !seen.insert(*name)) {
        Some(name) => Err(sqlx::Error::InvalidArgument(format!(
            "two columns are named `{name}`, so one would be lost; rename it with AS in `query`"
        ))),
        None => Ok(()),
    }
}

async fn read_page(db: &mut PgConnection, query: &Query, page: &PageQuery, rows: &mut Rows) -> sqlx::Result<()> {
    let columns = query.columns();
    // For each, its type and whether that is some kind of text.
    let mut types: Vec<(String, bool)> = Vec::new();
    for column in &columns {
        let of_column = format!("pg_typeof((SELECT {column} FROM {} LIMIT 0))", query.source());
        let sql = format!("SELECT format_type(oid, -1), typcategory = 'S' FROM pg_type WHERE oid = {of_column}");
        types.push(sqlx::query_as(AssertSqlSafe(sql)).fetch_one(&mut *db).await?);
    }
    // Values travel as text, and the server reads each as its column's type.
    let mut values = Vec::new();
    let mut bind = |value: String| {
        values.push(value);
        format!("${}::text", values.len())
    };
    let cursor = &columns[0];
    let mut conditions = Vec::new();
    let is_written_time = !query.is_numeric && types[0].1;
    for (sign, slack, bound) in [(">=", -1, &page.window.from), ("<", 2, &page.window.to)] {
        let Some(bound) = bound.clone().map(&mut bind) else { continue };
        conditions.push(if is_written_time {
            // Its date narrows the search by index. Then it is compared as a date, a wall time or an instant.
            let as_type = |kind| format!("{cursor}::{kind} {sign} {bound}::{kind}");
            let [date, wall, instant] = ["date", "timestamp", "timestamptz"].map(as_type);
            format!(
                "{cursor} {sign} to_char({bound}::date + {slack}, 'YYYY-MM-DD') AND \
                 CASE WHEN length({cursor}) = 10 THEN {date} WHEN {cursor} ~ ':.*[Zz+-]' THEN {instant} ELSE {wall} END"
            )
        } else {
            format!("{cursor} {sign} CAST({bound} AS {})", types[0].0)
        });
    }
    let after = page.after.iter().flatten().zip(&types);
    let after = Vec::from_iter(after.map(|(value, (kind, _))| format!("CAST({} AS {kind})", bind(text_of(value)))));
    let sort_key: String = columns.iter().map(|column| format!(", to_json({column}) #>> '{{}}'")).collect();
    let sql = query.page(&format!("row_to_json(connector_source)::text{sort_key}"), conditions, &after, page.limit);
    let statement = values.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |statement, value| statement.bind(value));
    let mut found = statement.fetch(db);
    while let Some(row) = found.try_next().await? {
        let sort_key = (1..row.len()).map(|nth| row.try_get(nth).map(Value::String)).collect::<sqlx::Result<_>>()?;
        if !rows.offer(sort_key, row.try_get(0)?).await {
            break;
        }
    }
    Ok(())
}
