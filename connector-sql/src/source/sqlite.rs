use std::time::Instant;

use async_trait::async_trait;
use connector_core::model::Timestamp;
use futures_util::TryStreamExt;
use serde_json::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteRow};
use sqlx::{AssertSqlSafe, Column, ConnectOptions, Connection, Row, SqliteConnection, TypeInfo, ValueRef};

use super::database::Database;
use super::query::{PageQuery, Query, Rows};

const STEPS_BETWEEN_CHECKS: i32 = 100_000;

pub(super) struct Sqlite(SqliteConnectOptions);

impl Sqlite {
    pub(super) fn new(url: &str) -> sqlx::Result<Self> {
        let options = url.parse::<SqliteConnectOptions>()?;
        Ok(Self(options.read_only(true).create_if_missing(false).disable_statement_logging()))
    }
}

#[async_trait]
impl Database for Sqlite {
    fn name(&self) -> String {
        format!("sqlite://{}", self.0.get_filename().display())
    }

    async fn read(&self, query: &Query, page: &PageQuery, rows: &mut Rows) -> sqlx::Result<Option<Timestamp>> {
        let mut connection = self.0.connect().await?;
        // The statement runs on a thread of its own, which would outlive a caller who gives up.
        let deadline = Instant::now() + page.timeout;
        connection.lock_handle().await?.set_progress_handler(STEPS_BETWEEN_CHECKS, move || Instant::now() < deadline);
        if page.after.is_none() {
            let null_key = sqlx::query(AssertSqlSafe(query.find_null_key())).fetch_optional(&mut connection);
            rows.has_null_key = null_key.await?.is_some();
        }
        if !rows.has_null_key {
            read_page(&mut connection, query, page, rows).await?;
        }
        connection.close().await.ok();
        Ok(None)
    }
}

async fn read_page(db: &mut SqliteConnection, query: &Query, page: &PageQuery, rows: &mut Rows) -> sqlx::Result<()> {
    let mut values = Vec::new();
    let mut bind = |value: Value| {
        values.push(value);
        format!("?{}", values.len())
    };
    let cursor = query.columns().swap_remove(0);
    let mut conditions = Vec::new();
    for (sign, slack, bound) in [(">=", "-1 day", &page.window.from), ("<", "+2 days", &page.window.to)] {
        conditions.extend(bound.as_deref().map(|bound| bind(bound.into())).map(|bound| {
            if query.is_numeric {
                return format!("{cursor} {sign} CAST({bound} AS INTEGER)");
            }
            // Times are text here, written in many ways. Their dates narrow the search by index; then they are read.
            let near = format!("{cursor} {sign} date({bound}, '{slack}')");
            // As much of the bound as the value has: the date, the wall time, or the offset too.
            let has_offset = format!("{cursor} GLOB '*:*[Zz+-]*'");
            let length = format!("CASE WHEN length({cursor}) = 10 THEN 10 WHEN {has_offset} THEN 25 ELSE 19 END");
            format!("{near} AND coalesce(julianday({cursor}) {sign} julianday(substr({bound}, 1, {length})), 1)")
        }));
    }
    let after: Vec<_> = page.after.iter().flatten().cloned().map(bind).collect();
    let mut statement = sqlx::query(AssertSqlSafe(query.page("*", conditions, &after, page.limit)));
    for value in values {
        statement = match (value.as_i64(), value.as_f64(), value.as_str()) {
            (Some(whole), ..) => statement.bind(whole),
            (_, Some(real), _) => statement.bind(real),
            (.., text) => statement.bind(text.map(str::to_owned)),
        };
    }
    let mut found = statement.fetch(db);
    while let Some(row) = found.try_next().await? {
        let mut members = Vec::with_capacity(row.len());
        for column in row.columns() {
            members.push(format!("{}:{}", Value::from(column.name()), cell(&row, column.ordinal())?));
        }
        let sort_key = query.names.iter().map(|name| ordering_cell(&row, name)).collect::<sqlx::Result<_>>()?;
        if !rows.offer(sort_key, &format!("{{{}}}", members.join(","))).await {
            break;
        }
    }
    Ok(())
}

/// Any column may hold a value of any type. Bytes are written as PostgreSQL writes them.
fn cell(row: &SqliteRow, nth: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(nth)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        "INTEGER" => row.try_get_unchecked::<i64, _>(nth)?.into(),
        "REAL" => {
            let real: f64 = row.try_get_unchecked(nth)?;
            if real.is_finite() { real.into() } else { real.to_string().into() }
        }
        "BLOB" => format!("\\x{}", hex::encode(row.try_get_unchecked::<&[u8], _>(nth)?)).into(),
        _ => row.try_get_unchecked::<String, _>(nth)?.into(),
    })
}

/// Its name must match in case too, as it must for the record's id. Bytes could not be bound again as they were.
fn ordering_cell(row: &SqliteRow, name: &str) -> sqlx::Result<Value> {
    let invalid = |cause: &str| sqlx::Error::InvalidArgument(format!("the column `{name}` {cause}"));
    let nth =
        row.try_column(name).map_err(|_| invalid("is not in the rows; write its name as the query does"))?.ordinal();
    if row.try_get_raw(nth)?.type_info().name() == "BLOB" {
        return Err(invalid("holds bytes; select it as text, with hex()"));
    }
    cell(row, nth)
}
