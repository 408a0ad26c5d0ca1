use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

/// The result of everything that can fail with an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller must tell apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Settings are wrong. [`Error::problems`] says which.
    Settings,
    /// The request makes no sense as it stands.
    Invalid,
    /// There is no such thing, or it belongs to another tenant.
    NotFound,
    /// The pipeline accepts nothing at present.
    Disabled,
    /// A pushed request failed verification. Nothing was stored.
    Unverified,
    /// The caller may not do this.
    Forbidden,
    /// The input is past a limit. Nothing was stored.
    TooLarge,
    /// Somebody else changed it first. Nothing was written: read it again.
    Conflict,
    /// Passing trouble, such as a database that is away. Try again later.
    Unavailable,
    /// Stored data cannot be read, or a plugin broke its contract.
    Internal,
}

/// An error whose message names the cause and, where there is one, the fix.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    problems: Vec<Problem>,
    retry_after: Option<Duration>,
    values_stored: u64,
    #[source]
    source: Option<std::sync::Arc<dyn std::error::Error + Send + Sync>>,
}

macro_rules! of_kind {
    ($($name:ident: $kind:ident),*) => {$(
        pub(crate) fn $name(message: impl fmt::Display) -> Self {
            Self::new(ErrorKind::$kind, message)
        }
    )*};
}

impl Error {
    of_kind!(invalid: Invalid, not_found: NotFound, forbidden: Forbidden);
    of_kind!(conflict: Conflict, unavailable: Unavailable, internal: Internal, too_large: TooLarge);

    /// An error of this kind. The message must hold no secret and no record content.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            problems: Vec::new(),
            retry_after: None,
            values_stored: 0,
            source: None,
        }
    }

    /// One wrong setting. `key` is a dotted path, relative to the settings being read. After `../`, it is beside them.
    pub fn setting(key: impl Into<String>, message: impl fmt::Display) -> Self {
        Self::settings(vec![Problem { pipeline: None, key: key.into(), line: None, message: message.to_string() }])
    }

    pub(crate) fn settings(problems: Vec<Problem>) -> Self {
        let message = problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n");
        Self { problems, ..Self::new(ErrorKind::Settings, message) }
    }

    /// Keeps the error that led to this one.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(std::sync::Arc::new(source));
        self
    }

    pub(crate) fn with_boxed_source(self, source: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// How long to wait before trying again, where that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    pub(crate) fn after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    /// How many of its first values a [`push_stream`](crate::Connector::push_stream) had stored when it failed.
    pub fn values_stored(&self) -> u64 {
        self.values_stored
    }

    pub(crate) fn after_storing(mut self, values: u64) -> Self {
        if values > 0 {
            self.message = format!("the first {values} values are stored, but then: {}", self.message);
        }
        Self { values_stored: values, ..self }
    }

    /// The wrong settings, one by one. Empty for other kinds.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    pub(crate) fn map_problems(mut self, edit: impl FnMut(&mut Problem)) -> Self {
        if self.problems.is_empty() {
            return self;
        }
        self.problems.iter_mut().for_each(edit);
        Self::settings(self.problems)
    }

    /// Makes the keys of the problems relative to the settings one level up.
    pub(crate) fn under(self, parent: &str) -> Self {
        self.map_problems(|problem| {
            problem.key = match problem.key.strip_prefix("../") {
                Some(beside) => beside.to_owned(),
                None if problem.key.is_empty() => parent.to_owned(),
                None => format!("{parent}.{}", problem.key),
            };
        })
    }

    pub(crate) fn in_pipeline(self, slug: &str) -> Self {
        self.map_problems(|problem| problem.pipeline = Some(slug.to_owned()))
    }
}

/// One wrong setting.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Problem {
    /// The slug of the pipeline that has it.
    pub pipeline: Option<String>,
    /// The dotted path of the key within the pipeline, such as `delivery.layout`.
    pub key: String,
    /// The line of the manifest, when the settings came from one.
    pub line: Option<usize>,
    /// The cause and the fix.
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(pipeline) = &self.pipeline {
            write!(f, "pipeline `{pipeline}`: ")?;
        }
        if !self.key.is_empty() {
            write!(f, "`{}`: ", self.key)?;
        }
        f.write_str(&self.message)
    }
}

/// Gathers wrong settings, so that one answer names them all.
#[derive(Default)]
pub(crate) struct Problems(Vec<Problem>);

impl Problems {
    /// Notes the problems of a settings error. Any other error is passed on.
    pub(crate) fn take<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.problems.is_empty() => Err(error),
            Err(error) => {
                self.0.extend(error.problems);
                Ok(None)
            }
        }
    }

    pub(crate) fn require(&mut self, holds: bool, key: &str, message: impl fmt::Display) {
        if !holds {
            self.0.extend(Error::setting(key, message).problems);
        }
    }

    pub(crate) fn into_error(self) -> Error {
        Error::settings(self.0)
    }

    pub(crate) fn finish(self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self.into_error()) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The known name that looks most like this one.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |known: &str| strsim::jaro_winkler(name, known);
    known.into_iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right)))
}
