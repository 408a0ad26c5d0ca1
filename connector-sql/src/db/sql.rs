use sea_orm::{DbBackend, QueryTrait, Statement, Value};

use super::dialect::Dialect;
use super::value::{Number, Param};

/// A hand-written statement. Each `?` in its text takes the next bound value.
#[derive(Clone)]
pub(crate) struct Sql {
    dialect: Dialect,
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub(super) fn new(dialect: Dialect, text: impl Into<String>) -> Self {
        Self { dialect, text: text.into(), values: Vec::new() }
    }

    pub(crate) fn bind_all(mut self, values: impl IntoIterator<Item = Value>) -> Self {
        self.values.extend(values);
        self
    }

    pub(crate) fn push(mut self, text: impl AsRef<str>) -> Self {
        self.text.push(' ');
        self.text.push_str(text.as_ref());
        self
    }

    pub(crate) fn bind(self, value: impl Param) -> Self {
        self.bind_all([value.stored()])
    }

    /// Adds text with one `?`, if there is a value for it.
    pub(crate) fn push_some(self, text: impl AsRef<str>, value: Option<impl Param>) -> Self {
        match value {
            Some(value) => self.push(text).bind(value),
            None => self,
        }
    }

    /// See [`Dialect::one_of`].
    pub(crate) fn one_of(self, numbers: impl IntoIterator<Item = impl Number>) -> Self {
        let (test, list) = self.dialect.one_of(numbers);
        self.push(test).bind_all([list])
    }

    /// See [`Dialect::table_of`].
    pub(crate) fn table_of(self, name: &str, numbers: impl IntoIterator<Item = impl Number>) -> Self {
        let (table, list) = self.dialect.table_of(name, numbers);
        self.push(table).bind_all([list])
    }

    /// Like [`Self::one_of`], but as a range where the ids are consecutive.
    pub(crate) fn among(self, ids: &[impl Number]) -> Self {
        match (ids.first(), ids.last()) {
            (Some(first), Some(last)) if ids.windows(2).all(|pair| pair[0].encode() + 1 == pair[1].encode()) => {
                self.push("BETWEEN ? AND ?").bind(*first).bind(*last)
            }
            _ => self.one_of(ids.iter().copied()),
        }
    }
}

/// What a session can run: hand-written SQL, or a query of sea-orm's builder.
pub(crate) trait IntoStatement {
    fn into_statement(self, dialect: Dialect) -> Statement;
}

impl IntoStatement for Sql {
    fn into_statement(self, dialect: Dialect) -> Statement {
        let backend = dialect.pick(DbBackend::Sqlite, DbBackend::Postgres);
        Statement::from_sql_and_values(backend, dialect.placeholders(self.text), self.values)
    }
}

impl<Q: QueryTrait> IntoStatement for Q {
    fn into_statement(self, dialect: Dialect) -> Statement {
        self.build(dialect.pick(DbBackend::Sqlite, DbBackend::Postgres))
    }
}
