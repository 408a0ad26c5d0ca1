use connector_core::model::Scalar;
use connector_core::plugin::BuildContext;
use connector_core::secret::Secret;
use connector_core::transport::cursor::{Cursor, CursorKind, CursorSettings};
use connector_core::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

/// Reads the rows of a query from PostgreSQL or SQLite.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlSettings {
    /// The database, as `postgres://user:password@host/database` or `sqlite://path`.
    pub(super) url: Secret,
    /// One SELECT, with no ORDER BY, LIMIT or parameters. Each row becomes a record.
    pub(super) query: String,
    /// A column that tells the rows apart and is never null. It is the record's id, unless the pipeline sets another.
    pub(super) key: String,
    /// Which column marks progress. Without it, every run reads everything and keeps what has changed.
    pub(super) cursor: Option<SqlCursor>,
    /// How many rows to read at a time. 1000 by default.
    pub(super) page_size: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SqlCursor {
    /// How progress is marked.
    kind: Kind,
    /// The name of the column.
    pub(super) path: String,
    /// How far before the position each run starts, to catch rows that were committed late. A time, 5m by default;
    /// for a sequence a count, 0 by default.
    overlap: Option<Scalar>,
    /// The time zone of a column whose times name none, such as Africa/Nairobi. UTC by default.
    zone: Option<String>,
    /// For a column that holds a time as a number.
    read_format: Option<Epoch>,
    /// Where the first run starts. By default it reads everything.
    start: Option<Scalar>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// By the time at which a row last changed.
    Time,
    /// By a whole number that rises with each new row.
    Sequence,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Epoch {
    /// Seconds since 1970.
    Unix,
    /// Milliseconds since 1970.
    UnixMs,
}

impl SqlCursor {
    pub(super) fn is_numeric(&self) -> bool {
        self.kind == Kind::Sequence || self.read_format.is_some()
    }

    pub(super) fn is_time(&self) -> bool {
        self.kind == Kind::Time
    }

    pub(super) fn build(self, context: &BuildContext) -> Result<Cursor> {
        let mut settings = CursorSettings::default();
        settings.kind = if self.kind == Kind::Time { CursorKind::Time } else { CursorKind::Sequence };
        settings.path = self.path;
        settings.overlap = self.overlap;
        settings.zone = self.zone;
        settings.start = self.start;
        settings.read_format = self.read_format.map(|epoch| match epoch {
            Epoch::Unix => "unix".to_owned(),
            Epoch::UnixMs => "unix_ms".to_owned(),
        });
        // With both the wall time and its offset, a bound suits a column that has a zone and one that has none.
        let is_written = self.kind == Kind::Time && self.read_format.is_none();
        settings.write_format = is_written.then(|| "%Y-%m-%dT%H:%M:%S%:z".to_owned());
        Cursor::for_source(&settings, context).map_err(|error| match error.problems() {
            [problem, ..] => Error::setting(format!("cursor.{}", problem.key), &problem.message),
            [] => error,
        })
    }
}
