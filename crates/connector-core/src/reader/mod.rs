//! Turns a payload into arrivals: split, opened, identified and digested.

mod each;
mod envelope;
mod identity;
mod items;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;

use each::Each;
use envelope::RecordsPath;
#[cfg(feature = "http")]
pub(crate) use envelope::unopened;
use identity::Identity;
pub use items::Items;

use crate::Result;
use crate::json::Node;
use crate::model::{Arrival, Digest, Limits, Origin, Parents, PipelineSpec, Stage};
use crate::plugin::{BuildContext, Plugins};
use crate::splitter::{Format, Splitter, unreadable};
use crate::transport::Layout;

/// Everything that one pipeline needs to read a payload.
pub(crate) struct Reader {
    format: Format,
    pushed_path: Option<RecordsPath>,
    fetched_path: Option<RecordsPath>,
    each: Option<Each>,
    identity: Identity,
    identity_fingerprint: i64,
    limits: Limits,
}

/// What a payload holds.
pub(crate) struct Reading {
    pub(crate) arrivals: Vec<Arrival>,
    pub(crate) parents: Parents,
    /// Why the body as a whole could not be read. It is then the only arrival, a reject.
    pub(crate) unreadable: Option<String>,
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
            Some(splitter) => Format::Fixed(splitter),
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
        let each = spec.each.as_ref().map(Each::new).transpose()?;
        let mut limits = context.limits();
        limits.depth = limits.depth.min(Limits::DEEPEST);
        let identity_fingerprint = Digest::of(serde_json::json!([spec.id_path, spec.version_path]).to_string()).short();
        Ok(Self {
            format,
            pushed_path,
            fetched_path,
            each,
            identity: Identity::new(spec, layout)?,
            identity_fingerprint,
            limits,
        })
    }

    pub(crate) fn identity_fingerprint(&self) -> i64 {
        self.identity_fingerprint
    }

    /// Never fails: what cannot be read is a reject. `from` is [`Stage::Body`] but for a reject's replay.
    pub(crate) fn read(&self, body: &Bytes, origin: &Origin, from: Stage) -> Reading {
        let mut items = Items::new(self, origin, from);
        let outcome = match from {
            Stage::Body => self.format.splitter(origin, body).and_then(|splitter| {
                catch_unwind(AssertUnwindSafe(|| splitter.split(body, &mut items)))
                    .unwrap_or_else(|_| Err(unreadable("the format's reader failed on this body; save it afresh")))
            }),
            Stage::Envelope => items.envelope(body.clone()),
            Stage::Item | Stage::Record => items.record(body.clone()),
        };
        match outcome.and_then(|()| items.finish()) {
            Ok(reading) => reading,
            Err(error) => {
                let reason = error.to_string();
                let arrivals = vec![reject(body.clone(), from, reason.clone())];
                Reading { arrivals, parents: Parents::default(), unreadable: Some(reason) }
            }
        }
    }
}

/// The id that a record's content names.
pub(crate) fn external_id_in(content: &[u8], spec: &PipelineSpec, layout: &Layout) -> Option<String> {
    let record = Node::parse(str::from_utf8(content).ok()?).ok()?;
    Identity::new(spec, layout).ok()?.of_record(record, false).ok()?.external_id
}

pub(crate) fn reject(original: Bytes, stage: Stage, reason: String) -> Arrival {
    let digest = Digest::of(&original);
    let external_id = Some(digest.to_string());
    Arrival { row: 1, external_id, digest, original, reject: Some((stage, reason)), ..Arrival::default() }
}
