use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::Scalar;

/// How progress through a source is marked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CursorKind {
    /// By the time at which a record last changed.
    #[default]
    Time,
    /// By a whole number that rises with each new record.
    Sequence,
    /// By a token or link that the source gives for the next run.
    Opaque,
}

/// Which value marks progress, so that each run asks only for what is new.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CursorSettings {
    /// How progress is marked.
    pub kind: CursorKind,
    /// Where the value is in each record. For an opaque cursor, where it is in the page or in its last record.
    pub path: String,
    /// The parameter that carries it. The source must include records that have exactly this value. Leave it out for
    /// an opaque cursor that is a whole link.
    pub param: Option<String>,
    /// The parameter's text, where the value is only a part of it. Write {cursor} in its place.
    pub template: Option<String>,
    /// How far before the position each run starts, to catch records that were saved late. A time, 5m by default; for
    /// a sequence a count, 0 by default.
    pub overlap: Option<Scalar>,
    /// The source gives its records in rising order of this value, so progress is kept after every page.
    #[serde(default)]
    pub ascending: bool,
    /// The time zone of times that name none, such as Africa/Nairobi. UTC by default.
    pub zone: Option<String>,
    /// How records write the time: unix, unix_ms, or a pattern such as %d/%m/%Y %H:%M. ISO 8601 by default.
    pub read_format: Option<String>,
    /// How the source wants the time written. By default as it writes its own.
    pub write_format: Option<String>,
    /// Where the first run starts. By default it asks for everything.
    pub start: Option<Scalar>,
}
