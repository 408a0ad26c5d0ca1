use crate::model::{PipelineKey, Timestamp};

/// A small piece of revisioned text, such as a pipeline's settings or its position.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Document {
    /// Its key, unique within its kind.
    pub key: String,
    /// 1 when it is made, and one more with each write.
    pub revision: u64,
    /// Its text.
    pub body: String,
}

/// The guard on a write to a document.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    /// No guard.
    Any,
    /// It is at this revision. 0 means that it does not exist.
    Revision(u64),
}

/// Writes or deletes one document.
#[derive(Clone)]
#[non_exhaustive]
pub struct DocumentWrite {
    /// The kind of document.
    pub kind: String,
    /// Its key.
    pub key: String,
    /// The guard.
    pub expect: Expect,
    /// The new text. `None` deletes it.
    pub body: Option<String>,
}

impl DocumentWrite {
    /// Writes this text, or deletes the document if there is none.
    pub fn new(kind: impl Into<String>, key: impl Into<String>, expect: Expect, body: Option<String>) -> Self {
        Self { kind: kind.into(), key: key.into(), expect, body }
    }
}

/// Picks documents of one kind.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DocumentQuery {
    /// The kind of document.
    pub kind: String,
    /// Only the one with this key.
    pub key: Option<String>,
    /// Only those whose key starts with this.
    pub prefix: Option<String>,
}

impl DocumentQuery {
    /// Every document of a kind.
    pub fn all(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), ..Self::default() }
    }

    /// One document.
    pub fn one(kind: impl Into<String>, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..Self::all(kind) }
    }
}

/// One entry of an append-only log, such as a run, a call or an audited act.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogEntry {
    /// Its place among all entries. The store gives it, in ascending order.
    pub id: i64,
    /// The name of the log.
    pub log: String,
    /// The tenant that may read it. `None` is the deployment's own administrator alone.
    pub tenant: Option<String>,
    /// The pipeline that it is about.
    pub pipeline: Option<PipelineKey>,
    /// The id of the record, call or run that it is about.
    pub subject: Option<String>,
    /// When it happened.
    pub at: Timestamp,
    /// Its text.
    pub body: String,
    /// When writing: delete all but this many of the newest entries of this log and pipeline.
    pub keep_last: Option<u32>,
}

/// Picks log entries. An entry must meet every condition that is set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LogQuery {
    /// The name of the log.
    pub log: String,
    /// Of this tenant.
    pub tenant: Option<String>,
    /// About this pipeline.
    pub pipeline: Option<PipelineKey>,
    /// About this subject.
    pub subject: Option<String>,
    /// With an id below this one.
    pub before: Option<i64>,
    /// Only for the [log of events](super::EVENT_LOG): with an id above this one, oldest first. The page may end early.
    pub after: Option<i64>,
    /// The most entries to return.
    pub limit: usize,
}

impl LogQuery {
    /// The newest entries of a log.
    pub fn new(log: impl Into<String>, limit: usize) -> Self {
        Self { log: log.into(), limit, ..Self::default() }
    }
}
