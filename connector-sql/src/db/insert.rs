use sea_orm::Value;

use connector_core::Result;

use super::dialect::Dialect;
use super::session::Session;
use super::sql::Sql;

const MOST_ROWS: usize = 1024;
const MOST_PADDED_ROWS: usize = 256;
/// Longer statements are no faster on SQLite, and each connection keeps them.
const MOST_LISTED_ROWS: usize = 64;
/// A cached statement keeps its last parameters, so large values go in small statements.
const MOST_BYTES: usize = 1 << 20;

/// The values of one row.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::db::value::Param::stored($value)),*] };
}
pub(crate) use row;

/// Rows for one table, written in a few statements. The first column must never be NULL.
pub(crate) struct Insert<'a, const WIDTH: usize> {
    target: &'a str,
    rows: Vec<[Value; WIDTH]>,
}

impl<'a, const WIDTH: usize> Insert<'a, WIDTH> {
    /// `target` is the table with its columns.
    pub(crate) fn into(target: &'a str) -> Self {
        Self { target, rows: Vec::new() }
    }

    pub(crate) fn add(&mut self, row: [Value; WIDTH]) {
        self.rows.push(row);
    }

    pub(crate) fn with(mut self, rows: impl IntoIterator<Item = [Value; WIDTH]>) -> Self {
        self.rows.extend(rows);
        self
    }

    /// Writes the rows added so far, and returns how many that changed. `clause` is empty, or an `ON CONFLICT`.
    pub(crate) async fn flush(&mut self, session: &Session<'_>, clause: &str) -> Result<u64> {
        let mut changed = 0;
        for sql in self.statements(session.dialect()) {
            changed += session.run(sql.push(clause)).await?;
        }
        Ok(changed)
    }

    pub(crate) fn statements(&mut self, dialect: Dialect) -> impl Iterator<Item = Sql> {
        let mut rows = self.rows.drain(..);
        let target = self.target;
        std::iter::from_fn(move || {
            let count = fitting(rows.as_slice(), dialect.pick(MOST_LISTED_ROWS, MOST_ROWS))?;
            #[cfg(feature = "postgres")]
            if dialect == Dialect::Postgres && is_regular(&rows.as_slice()[..count]) {
                return Some(by_column(target, rows.by_ref().take(count).collect()));
            }
            // Always a power of two, so that there are few texts to prepare and cache.
            Some(match dialect {
                Dialect::Sqlite => listed(target, rows.by_ref().take(1 << count.ilog2())),
                Dialect::Postgres => padded(target, rows.by_ref().take(count.min(MOST_PADDED_ROWS)).collect()),
            })
        })
    }
}

fn listed<const WIDTH: usize>(target: &str, rows: impl ExactSizeIterator<Item = [Value; WIDTH]>) -> Sql {
    let text = format!("INSERT {} INTO {target} VALUES {}", Dialect::Sqlite.no_undo(), slots::<WIDTH>(rows.len()));
    Sql::new(Dialect::Sqlite, text).bind_all(rows.flatten())
}

/// Filled up with NULL rows, since another statement would cost a round trip.
fn padded<const WIDTH: usize>(target: &str, mut rows: Vec<[Value; WIDTH]>) -> Sql {
    rows.resize(rows.len().next_power_of_two(), rows[0].each_ref().map(Value::as_null));
    let slots = slots::<WIDTH>(rows.len());
    let text = format!("INSERT INTO {target} SELECT * FROM (VALUES {slots}) AS given WHERE column1 IS NOT NULL");
    Sql::new(Dialect::Postgres, text).bind_all(rows.into_flattened())
}

fn slots<const WIDTH: usize>(rows: usize) -> String {
    let mut all = format!("(?{}),", ",?".repeat(WIDTH - 1)).repeat(rows);
    all.pop();
    all
}

/// Whether each column is NULL in all rows or in none. sea-orm's arrays cannot hold a NULL.
#[cfg(feature = "postgres")]
fn is_regular<const WIDTH: usize>(rows: &[[Value; WIDTH]]) -> bool {
    let filled = |row: &[Value; WIDTH]| row.each_ref().map(Value::is_some);
    rows.iter().all(|row| filled(row) == filled(&rows[0]))
}

/// An array for each column, which spares PostgreSQL an expression for each value. It fills an empty one with NULLs.
#[cfg(feature = "postgres")]
fn by_column<const WIDTH: usize>(target: &str, rows: Vec<[Value; WIDTH]>) -> Sql {
    let mut columns = rows[0].each_ref().map(|value| (value.array_type(), Vec::new()));
    for row in rows {
        columns.iter_mut().zip(row).filter(|(_, value)| value.is_some()).for_each(|((_, all), value)| all.push(value));
    }
    let text = format!("INSERT INTO {target} SELECT * FROM unnest({})", ["?"; WIDTH].join(","));
    let arrays = columns.map(|(kind, values)| Value::Array(kind, Some(values.into())));
    Sql::new(Dialect::Postgres, text).bind_all(arrays)
}

/// How many of the rows the next statement may take, if there are any.
fn fitting<const WIDTH: usize>(rows: &[[Value; WIDTH]], most: usize) -> Option<usize> {
    let size = |value: &Value| if let Value::Bytes(Some(bytes)) = value { bytes.len() } else { 0 };
    let mut bytes = 0;
    let within = rows.iter().take(most).take_while(|row| {
        bytes += row.iter().map(size).sum::<usize>();
        bytes <= MOST_BYTES
    });
    (!rows.is_empty()).then(|| within.count().max(1))
}
