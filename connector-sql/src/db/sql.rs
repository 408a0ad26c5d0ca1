use std::fmt::Write;

use sea_orm::{DbBackend, Statement, Value};

use connector_core::Result;

use super::direct::{Cells, Direct};
use super::value::{Number, Param};

/// The few things that the two databases spell differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl From<DbBackend> for Dialect {
    fn from(backend: DbBackend) -> Self {
        if backend == DbBackend::Postgres { Self::Postgres } else { Self::Sqlite }
    }
}

impl Dialect {
    pub(crate) fn pick<T>(self, sqlite: T, postgres: T) -> T {
        if self == Self::Sqlite { sqlite } else { postgres }
    }

    /// The database's clock, in microseconds.
    pub(crate) fn now(self) -> &'static str {
        self.pick(
            "CAST(unixepoch('subsec') * 1000000 AS BIGINT)",
            "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)",
        )
    }

    /// Follows `INSERT` or `UPDATE`. A failed statement fails its whole transaction here, so SQLite need not copy each
    /// page that it touches in order to undo that statement alone.
    pub(crate) fn no_undo(self) -> &'static str {
        self.pick("OR FAIL", "")
    }

    /// An id as the secondary indexes hold it. On PostgreSQL that is an expression which the primary key cannot serve,
    /// so that stale statistics never turn a look at the queue into a walk through history.
    pub(crate) fn indexed(self, id: &str) -> String {
        self.pick(id.to_owned(), format!("({id} + 0)"))
    }

    /// A payload's `origin` with no proof in it. PostgreSQL's own JSON cannot hold U+0000, so there it is edited as text.
    pub(crate) const fn origin_less_proof(self) -> &'static str {
        match self {
            Self::Sqlite => "CAST(json_set(CAST(origin AS TEXT), '$.proof', NULL) AS BLOB)",
            Self::Postgres => {
                r#"convert_to(regexp_replace(convert_from(origin, 'UTF8'), E'"proof":"([^"\\\\]|\\\\.)*"', '"proof":null'), 'UTF8')"#
            }
        }
    }

    /// Opens a test against a subquery that runs once and first. `))` closes it.
    pub(crate) fn in_subquery(self) -> &'static str {
        self.pick("IN (SELECT * FROM (", "= ANY(ARRAY(")
    }
}

/// A statement in the making. Each `?` in its text takes the next bound value.
#[derive(Clone)]
pub(crate) struct Sql {
    pub(crate) dialect: Dialect,
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub(super) fn new(dialect: Dialect, text: impl Into<String>) -> Self {
        Self { dialect, text: text.into(), values: Vec::new() }
    }

    pub(super) fn with_values(self, values: Vec<Value>) -> Self {
        Self { values, ..self }
    }

    pub(super) fn run_on(self, connection: &dyn Direct, each: &mut dyn FnMut(&dyn Cells) -> Result<()>) -> Result<u64> {
        connection.run(&self.text, &self.values, each)
    }

    pub(crate) fn push(mut self, text: impl AsRef<str>) -> Self {
        self.text.push(' ');
        self.text.push_str(text.as_ref());
        self
    }

    pub(crate) fn bind(mut self, value: impl Param) -> Self {
        self.values.push(value.into_value());
        self
    }

    /// Adds text with one `?`, if there is a value for it.
    pub(crate) fn push_some(self, text: impl AsRef<str>, value: Option<impl Param>) -> Self {
        match value {
            Some(value) => self.push(text).bind(value),
            None => self,
        }
    }

    /// Adds "is one of these". The list is a single parameter, so that the text is the same for any length.
    pub(crate) fn one_of(mut self, numbers: impl IntoIterator<Item = impl Number>) -> Self {
        let (open, close) = self.dialect.pick(('[', ']'), ('{', '}'));
        let mut list = String::from(open);
        for (nth, number) in numbers.into_iter().enumerate() {
            let _ = write!(list, "{}{}", if nth == 0 { "" } else { "," }, number.number());
        }
        list.push(close);
        self.values.push(list.into());
        let test = self.dialect.pick("IN (SELECT value FROM json_each(?))", "= ANY((SELECT ?::bigint[])::bigint[])");
        self.push(test)
    }

    /// Like [`Self::one_of`], but as a range where the ids are consecutive.
    pub(crate) fn among(self, ids: &[impl Number]) -> Self {
        match (ids.first(), ids.last()) {
            (Some(first), Some(last)) if ids.windows(2).all(|pair| pair[0].number() + 1 == pair[1].number()) => {
                self.push("BETWEEN ? AND ?").bind(first.number()).bind(last.number())
            }
            _ => self.one_of(ids.iter().copied()),
        }
    }
}

impl From<Sql> for Statement {
    fn from(sql: Sql) -> Self {
        if sql.dialect == Dialect::Sqlite {
            return Self::from_sql_and_values(DbBackend::Sqlite, sql.text, sql.values);
        }
        let mut numbered = String::with_capacity(sql.text.len() * 2);
        for (nth, piece) in sql.text.split('?').enumerate() {
            if nth > 0 {
                let _ = write!(numbered, "${nth}");
            }
            numbered.push_str(piece);
        }
        Self::from_sql_and_values(DbBackend::Postgres, numbered, sql.values)
    }
}
