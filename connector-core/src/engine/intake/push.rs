//! Records that the host program hands over.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::values::{refuse_text, to_json};
use super::{Incoming, IntakeService};
use crate::engine::access::Caller;
use crate::engine::catalog::PipelineRevision;
use crate::memory::Room;
use crate::model::{Origin, Receipt};
use crate::reader::{Source, Start, Twins};
use crate::store::Commit;
use crate::{Error, Result};

/// A body to hand over as it is, such as a file.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Upload {
    /// The bytes.
    pub body: Bytes,
    /// Its media type, which chooses the format unless the pipeline sets one.
    pub content_type: Option<String>,
    /// Its file name, which does the same.
    pub file_name: Option<String>,
    /// Handing over the same body under the same key again returns the first receipt.
    pub idempotency_key: Option<String>,
    /// The stamps of those that handled it before us.
    pub lineage: Vec<String>,
    /// For one part of a larger file, the rows of that file which were left out before this part's own.
    pub rows_before: u32,
    /// For one part of a larger table, what [`twins`](crate::splitter::twins) found in the whole.
    pub twins: Option<Twins>,
}

impl Upload {
    /// These bytes, with nothing said about them.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    setters! {
        it;
        /// Sets the file name.
        file_name(name: impl Into<String>) => it.file_name = Some(name.into());
        /// Sets the media type.
        content_type(content_type: impl Into<String>) => it.content_type = Some(content_type.into());
        /// Sets the idempotency key.
        idempotency_key(key: impl Into<String>) => it.idempotency_key = Some(key.into());
    }

    pub(crate) fn json(body: impl Into<Bytes>) -> Self {
        Self::new(body).content_type("application/json")
    }

    pub(crate) fn serialize<T: Serialize + ?Sized>(values: &T) -> Result<Self> {
        let json = to_json(values)?;
        refuse_text(&json)?;
        Ok(Self::json(json))
    }

    /// Its provenance, given that of a bare push.
    fn origin(&self, mut origin: Origin) -> Origin {
        origin.lineage.splice(..0, self.lineage.iter().cloned());
        if let Some(name) = &self.file_name {
            origin.endpoint = format!("file:{name}");
        }
        let content_type = self.content_type.clone();
        let file_name = self.file_name.clone();
        Origin { content_type, file_name, rows_before: self.rows_before, ..origin }
    }

    /// What there is to read, given the provenance of a bare push.
    pub(crate) fn source(&self, origin: Origin) -> Source {
        let start = Start { twins: self.twins.clone(), ..Start::default() };
        Source { body: self.body.clone(), origin: self.origin(origin), start }
    }
}

/// Values for several push pipelines, keyed by their slugs, to hand over in one call.
#[derive(Default)]
#[must_use]
pub struct Pushes {
    pushed: Vec<(String, Result<Upload>)>,
    strict: bool,
}

impl Pushes {
    /// Nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the values for one pipeline: a list of records or envelopes, or a single one.
    pub fn with<T: Serialize + ?Sized>(mut self, slug: impl Into<String>, values: &T) -> Self {
        self.pushed.push((slug.into(), Upload::serialize(values)));
        self
    }

    /// Makes it an error, and not a warning, when an enabled push pipeline gets nothing.
    pub fn strict(mut self) -> Self {
        self.strict = true;
        self
    }
}

impl IntakeService {
    pub(crate) async fn push_bytes(self: &Arc<Self>, caller: &Caller, slug: &str, upload: Upload) -> Result<Receipt> {
        let pipeline = self.accepting(caller, slug).await?;
        let mut room = self.base.memory.reading.room().of(pipeline.key);
        let receipt = self.accept(self.read_upload(caller, &pipeline, upload, &mut room).await?, room).await?;
        if caller.name().is_some() {
            let entry = caller.audit(self.base.now(), "upload", receipt.payload_id.to_string());
            let entry = pipeline.log(entry, Some(caller.uploads_subject()));
            // The records are on disk, so the caller must hear that, whatever happens to this entry.
            if let Err(error) = self.base.commit(Commit::default().with_entry(entry)).await {
                tracing::warn!(pipeline = slug, %error, "an upload is missing from the audit log");
            }
        }
        Ok(receipt)
    }

    pub(crate) async fn push_all(&self, caller: &Caller, pushes: Pushes) -> Result<BTreeMap<String, Receipt>> {
        let mut slugs = Vec::new();
        let mut payloads = Vec::new();
        let mut room = self.base.memory.reading.room();
        for (slug, upload) in pushes.pushed {
            let pipeline = self.accepting(caller, &slug).await?;
            let upload = upload?;
            if slugs.contains(&slug) {
                return Err(Error::invalid(format!("`{slug}` is named twice; give it one list")));
            }
            if upload.body != "[]" {
                payloads.push(self.read_upload(caller, &pipeline, upload, &mut room).await?);
                slugs.push(slug);
            }
        }
        let pipelines = self.catalog.visible(caller).await?;
        let specs = pipelines.iter().map(|pipeline| &pipeline.spec);
        let declared = specs.filter(|it| it.transport.plugin.kind == "push" && it.is_enabled());
        let empty: Vec<&str> = declared.filter(|it| !slugs.contains(&it.slug)).map(|it| it.slug.as_str()).collect();
        if pushes.strict && !empty.is_empty() {
            return Err(Error::invalid(format!("nothing was pushed for `{}`; nothing was stored", empty.join("`, `"))));
        }
        for slug in empty {
            tracing::warn!(pipeline = slug, "nothing was pushed for this pipeline, so it is skipped");
        }
        Ok(slugs.into_iter().zip(self.commit_intakes(Commit::default(), payloads).await?).collect())
    }

    /// An enabled pipeline. A refusal is never made from an old copy of the settings.
    pub(super) async fn accepting(&self, caller: &Caller, slug: &str) -> Result<Arc<PipelineRevision>> {
        let pipeline = match self.catalog.recent_snapshot().await?.find(caller, slug) {
            Ok(pipeline) if pipeline.spec.is_enabled() => pipeline,
            _ => self.catalog.find(caller, slug).await?,
        };
        pipeline.require_open_to_pushes().map(|()| pipeline)
    }

    async fn read_upload(
        &self,
        caller: &Caller,
        pipeline: &PipelineRevision,
        upload: Upload,
        room: &mut Room,
    ) -> Result<Incoming> {
        let parts = self.catalog.runnable(pipeline).await?;
        self.base.require_within_limit(&upload.body)?;
        let source = upload.source(pipeline.origin("push", self.base.now()));
        let mut incoming = self.read_payload(pipeline, &parts.reader, source, room).await?.within_limits()?;
        incoming.intake.idempotency_key = upload.idempotency_key;
        incoming.span = tracing::Span::current();
        incoming.pass_on(caller.trace_parent.clone());
        Ok(incoming)
    }
}
