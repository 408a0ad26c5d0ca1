use std::fmt::Write;

use sea_orm::Value;

use super::value::Number;

/// The few things that the two databases spell differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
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

    /// "Is one of these", and its parameter. The list is a single one, so that the text is the same for any length.
    pub(crate) fn one_of(self, numbers: impl IntoIterator<Item = impl Number>) -> (&'static str, Value) {
        let mut list = String::from(self.pick('[', '{'));
        for (nth, number) in numbers.into_iter().enumerate() {
            let _ = write!(list, "{}{}", if nth == 0 { "" } else { "," }, number.encode());
        }
        list.push(self.pick(']', '}'));
        (self.pick("IN (SELECT value FROM json_each(?))", "= ANY((SELECT ?::bigint[])::bigint[])"), list.into())
    }

    /// A table of this name, which has the list of [`Self::one_of`] in its column `value`.
    pub(crate) fn table_of(self, name: &str, numbers: impl IntoIterator<Item = impl Number>) -> (String, Value) {
        let table = self.pick(format!("json_each(?) {name}"), format!("unnest((SELECT ?::bigint[])) {name} (value)"));
        (table, self.one_of(numbers).1)
    }

    /// Numbers each `?`, where the database needs that.
    pub(crate) fn placeholders(self, text: String) -> String {
        if self == Self::Sqlite {
            return text;
        }
        let mut numbered = String::with_capacity(text.len() * 2);
        for (nth, piece) in text.split('?').enumerate() {
            if nth > 0 {
                let _ = write!(numbered, "${nth}");
            }
            numbered.push_str(piece);
        }
        numbered
    }
}
