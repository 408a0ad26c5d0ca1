//! Turns a payload into arrivals: split, opened, identified and digested.

mod collector;
pub(crate) mod format;
mod identity;
mod passes;

use std::sync::Arc;

use bytes::Bytes;

use collector::Collector;
pub(crate) use collector::Item;
use collector::each::Each;
use collector::envelope::RecordsPath;
#[cfg(feature = "http")]
pub(crate) use collector::envelope::unopened;
pub(crate) use collector::require_one_value;
pub(crate) use collector::twins::Census;
pub use collector::twins::Twins;
use format::Format;
use identity::Identity;
pub(crate) use passes::{Reading, Survey};

use crate::json::Node;
use crate::mapper::Filters;
use crate::model::{Arrival, Columns, Digest, Limits, Origin, PipelineSpec, Record, Stage, Traits};
use crate::plugin::{BuildContext, Plugins};
use crate::splitter::Splitter;
use crate::transport::Layout;
use crate::{Error, Result};

/// Everything that one pipeline needs to read a payload.
pub(crate) struct Reader {
    format: Format,
    pushed_path: Option<RecordsPath>,
    fetched_path: Option<RecordsPath>,
    each: Option<Each>,
    identity: Identity,
    identity_fingerprint: i64,
    filters: Filters,
    limits: Limits,
    fetched_columns: Option<Columns>,
}

/// What is known of a body before it is read. By default, nothing.
#[derive(Clone, Default)]
pub(crate) struct Start {
    /// For a reject's replay, how far it was read.
    pub(crate) stage: Stage,
    pub(crate) traits: Traits,
    /// An operator wrote it, so the sender's charset does not apply.
    pub(crate) is_corrected: bool,
    /// Those of the whole file, if the body is a part of one.
    pub(crate) twins: Option<Twins>,
    /// Its id, if the body is a record of the pipeline that is followed.
    pub(crate) followed: Option<String>,
    /// The body is nothing but an external id, which its traits withdraw.
    pub(crate) is_id: bool,
}

/// A body to read, as often as that takes.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) body: Bytes,
    pub(crate) origin: Origin,
    pub(crate) start: Start,
}

impl Source {
    /// The reject that stands for a body which cannot be read as a whole.
    pub(crate) fn as_reject(&self, why: &Error) -> Arrival {
        Arrival { traits: self.start.traits.clone(), ..reject(self.body.clone(), self.start.stage, why.to_string()) }
    }
}

impl Reader {
    /// The keys in an error are relative to the pipeline.
    pub(crate) fn new(
        spec: &PipelineSpec,
        layout: &Layout,
        splitter: Option<Arc<dyn Splitter>>,
        plugins: &Plugins,
        context: &BuildContext,
    ) -> Result<Self> {
        let format = match splitter {
            Some(splitter) => Format::Own(splitter),
            None => Format::new(spec.format.clone().unwrap_or_default(), plugins, context)
                .map_err(|error| error.under("format"))?,
        };
        let pushed_path =
            spec.records_path.as_deref().map(|path| RecordsPath::new("records_path", path)).transpose()?;
        let fetched_path = match spec.transport.records_path.as_ref().or(layout.records_path.as_ref()) {
            Some(path) => Some(RecordsPath::new("transport.records_path", path)?),
            // Where the source also pushes, the pipeline's own path describes the pushes.
            None => pushed_path.clone().filter(|_| spec.transport.verify.is_none()),
        };
        let mut limits = context.limits();
        limits.depth = limits.depth.min(Limits::DEEPEST);
        let identity = Identity::new(spec, layout)?;
        for (key, is_set) in
            [("withdrawn_when", spec.withdrawn_when.is_some()), ("withdraw_missing", spec.withdraw_missing)]
        {
            if is_set && !identity.has_id_path() && spec.follows().is_none() {
                return Err(Error::setting(
                    key,
                    "only an id can be withdrawn, and the records have none; set `id_path`",
                ));
            }
        }
        Ok(Self {
            format,
            pushed_path,
            fetched_path,
            each: spec.each.as_ref().map(Each::new).transpose()?,
            identity,
            filters: Filters::new(spec)?,
            identity_fingerprint: Digest::of(serde_json::json!([spec.id_path, spec.version_path]).to_string()).short(),
            limits,
            fetched_columns: (layout.is_fixed && !layout.has_repeats).then_some(Columns::Query),
        })
    }

    pub(crate) fn may_find_twins(&self) -> bool {
        self.identity.may_have_twins()
    }

    /// Whether a read of everything begins at a cursor's `start`.
    pub(crate) fn has_start(&self) -> bool {
        self.identity.bound().is_some()
    }

    /// Whether such a read would bring this record.
    pub(crate) fn reaches(&self, record: &Record) -> bool {
        self.identity.reaches(record)
    }

    /// Whether this record would have another id today. `None` if its content cannot tell.
    pub(crate) fn renames(&self, record: &Record) -> Option<bool> {
        self.identity.renames(record)
    }

    pub(crate) fn identity_fingerprint(&self) -> i64 {
        self.identity_fingerprint
    }
}

/// The id that a record's content names.
pub(crate) fn external_id_in(content: &[u8], traits: &Traits, spec: &PipelineSpec, layout: &Layout) -> Option<String> {
    let record = Node::of_content(content)?;
    Identity::new(spec, layout).ok()?.of_record(record, traits, false).ok()?.external_id
}

pub(crate) fn reject(original: Bytes, stage: Stage, reason: String) -> Arrival {
    let digest = Digest::of(&original);
    let external_id = Some(digest.to_string());
    Arrival { row: 1, external_id, digest, original, reject: Some((stage, reason)), ..Arrival::default() }
}
