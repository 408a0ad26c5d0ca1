use sea_orm::Value;

use connector_core::Result;

use super::{Dialect, Session, Sql};

const MOST_ROWS: usize = 256;
/// A cached statement keeps its last parameters, so large values go in small statements.
const MOST_BYTES: usize = 1 << 20;

/// The values of one row.
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::db::Param::into_value($value)),*] };
}
pub(crate) use row;

/// Rows for one table, written in a few statements. The first column must never be NULL.
pub(crate) struct Insert<const WIDTH: usize> {
    target: &'static str,
    rows: Vec<[Value; WIDTH]>,
}

impl<const WIDTH: usize> Insert<WIDTH> {
    /// `target` is the table with its columns.
    pub(crate) fn into(target: &'static str) -> Self {
        Self { target, rows: Vec::new() }
    }

    pub(crate) fn add(&mut self, row: [Value; WIDTH]) {
        self.rows.push(row);
    }

    pub(crate) fn with(mut self, rows: impl IntoIterator<Item = [Value; WIDTH]>) -> Self {
        self.rows.extend(rows);
        self
    }

    pub(crate) async fn run(self, session: &Session<'_>) -> Result<()> {
        self.run_with(session, "").await
    }

    /// Ends each statement with this clause, such as `ON CONFLICT`.
    pub(crate) async fn run_with(self, session: &Session<'_>, clause: &str) -> Result<()> {
        for sql in self.statements(session.dialect()) {
            session.run(sql.push(clause)).await?;
        }
        Ok(())
    }

    /// Each holds a power of two of rows, filled up with NULL ones, so that there are few texts to prepare and cache.
    pub(crate) fn statements(self, dialect: Dialect) -> impl Iterator<Item = Sql> {
        let mut rows = self.rows.into_iter();
        std::iter::from_fn(move || {
            let blank = rows.as_slice().first()?.each_ref().map(Value::as_null);
            let count = fitting(rows.as_slice());
            let slots = count.next_power_of_two();
            let mut values = Vec::with_capacity(slots * WIDTH);
            values.extend(rows.by_ref().take(count).chain(std::iter::repeat_n(blank, slots - count)).flatten());
            let row = format!("({})", ["?"; WIDTH].join(","));
            let text = format!(
                "INSERT {} INTO {} SELECT * FROM (VALUES {}) AS given WHERE column1 IS NOT NULL",
                dialect.no_undo(),
                self.target,
                vec![row.as_str(); slots].join(","),
            );
            Some(Sql::new(dialect, text).with_values(values))
        })
    }
}

fn fitting<const WIDTH: usize>(rows: &[[Value; WIDTH]]) -> usize {
    let size = |value: &Value| if let Value::Bytes(Some(bytes)) = value { bytes.len() } else { 0 };
    let mut bytes = 0;
    let within = rows.iter().take(MOST_ROWS).take_while(|row| {
        bytes += row.iter().map(size).sum::<usize>();
        bytes <= MOST_BYTES
    });
    within.count().max(1)
}
