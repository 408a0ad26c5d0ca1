//! One pipeline: as it is stored, as it is shown, and as it runs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::addresses::Side;
use super::secrets::hide_secrets;
use super::transform::Transformer;
use super::tuning::Tuning;
use crate::engine::access::Caller;
use crate::engine::base::DocumentType;
use crate::mapper::Drift;
use crate::model::{AsOf, Digest, MappingStamp, Origin, PipelineKey, PipelineSpec, Timestamp};
use crate::reader::Reader;
use crate::store::LogEntry;
use crate::{Deliverer, Error, ErrorKind, Result, Transport};

/// A pipeline as it is stored, under its slug.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredPipeline {
    pub(crate) key: PipelineKey,
    /// With its secrets sealed.
    pub(crate) spec: PipelineSpec,
    pub(crate) mapping_version: u32,
    /// How many records it had when its mapping was last edited.
    #[serde(default)]
    pub(crate) mapped_after: u64,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) renamings: Vec<Renaming>,
    pub(crate) created_at: Timestamp,
    /// For a pipeline that is implemented in code: the settings that the code last gave, before any tuning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from_code: Option<PipelineSpec>,
    /// The pace that was last applied, while an operator's tuning has it differ from that of `spec`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) untuned: Option<Tuning>,
    #[serde(default)]
    pub(crate) retired: bool,
    /// How often an edit has pointed it at other records. A position holds only under the count that earned it.
    #[serde(default)]
    pub(crate) selection: u32,
    /// The sides whose addresses a tenant chose.
    #[serde(default)]
    pub(crate) tenants_sides: BTreeSet<Side>,
}

impl StoredPipeline {
    pub(super) fn applied_pace(&self) -> Tuning {
        self.untuned.clone().unwrap_or_else(|| Tuning::of(self.from_code.as_ref().unwrap_or(&self.spec)))
    }
}

/// A change of `id_path` that left records under the old one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Renaming {
    pub(super) from: Vec<String>,
    /// How many records the pipeline had.
    pub(crate) after: u64,
}

impl DocumentType for StoredPipeline {
    const KIND: &str = "pipeline";
}

/// One revision of one pipeline.
pub(crate) struct PipelineRevision {
    pub(crate) key: PipelineKey,
    pub(crate) revision: u64,
    /// Without its stored secrets.
    pub(crate) spec: Arc<PipelineSpec>,
    pub(crate) stored: StoredPipeline,
    /// How often the clock had stepped back when this process last looked over the waits of its records.
    pub(crate) waits_checked: Mutex<Option<u64>>,
    pub(crate) built: tokio::sync::Mutex<Option<(Instant, Result<Arc<Runnable>>)>>,
}

impl PipelineRevision {
    pub(crate) fn new(stored: StoredPipeline, revision: u64) -> Self {
        let mut spec = stored.spec.clone();
        hide_secrets(&mut spec);
        let spec = Arc::new(spec);
        Self { key: stored.key, revision, spec, stored, waits_checked: Mutex::default(), built: Default::default() }
    }

    /// Whether its records may be delivered.
    pub(crate) fn delivers(&self) -> bool {
        !self.spec.is_paused() && !self.stored.retired
    }

    pub(crate) fn require_enabled(&self) -> Result<()> {
        if self.spec.is_enabled() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Disabled, format!("the pipeline `{}` is disabled; enable it first", self.spec.slug)))
    }

    pub(crate) fn require_open_to_pushes(&self) -> Result<()> {
        let Some(followed) = self.spec.follows() else { return self.require_enabled() };
        Err(Error::invalid(format!("`{}` takes its input from `{followed}`; push to that one", self.spec.slug)))
    }

    /// How long one call of the transport may take. A page can need several requests.
    pub(crate) fn source_patience(&self) -> Duration {
        source_timeout(&self.spec) * 10
    }

    /// The provenance of a payload that arrives now.
    pub(crate) fn origin(&self, endpoint: impl Into<String>, now: Timestamp) -> Origin {
        let spec = &self.spec;
        let stamp = spec.stamp.as_deref().unwrap_or(concat!("connector/", env!("CARGO_PKG_VERSION")));
        Origin {
            source: spec.platform.as_ref().unwrap_or(&spec.slug).clone(),
            endpoint: endpoint.into(),
            retrieved_at: now,
            lineage: vec![stamp.to_owned()],
            ..Origin::default()
        }
    }

    /// Files a log entry under this pipeline, and under the record, call or run that it is about.
    pub(crate) fn log(&self, entry: LogEntry, subject: Option<String>) -> LogEntry {
        LogEntry { tenant: Some(self.spec.tenant_name().to_owned()), pipeline: Some(self.key), subject, ..entry }
    }

    /// The entry to commit together with an act on it.
    pub(crate) fn audit(&self, caller: &Caller, now: Timestamp, action: &str, detail: impl Into<String>) -> LogEntry {
        self.log(caller.audit(now, action, detail), None)
    }

    /// Fails with this kind of error if it is retired.
    pub(crate) fn require_in_use(&self, kind: ErrorKind) -> Result<()> {
        let message = || format!("`{}` is retired; apply it again to revive it", self.spec.slug);
        if self.stored.retired { Err(Error::new(kind, message())) } else { Ok(()) }
    }
}

/// How long a source gets for one answer.
pub(super) fn source_timeout(spec: &PipelineSpec) -> Duration {
    spec.transport.timeout.map_or(Duration::from_secs(60), |span| span.0)
}

/// The parts of one revision of a pipeline.
pub(crate) struct Runnable {
    pub(crate) transport: Arc<dyn Transport>,
    pub(crate) reader: Arc<Reader>,
    pub(crate) transformer: Transformer,
    pub(crate) deliverer: Arc<dyn Deliverer>,
    pub(crate) mapping: MappingStamp,
    /// A fingerprint of the sender, the register and the receiver.
    pub(crate) target: Digest,
    /// A credential that could not be had. Whatever does not need it still works.
    pub(crate) lacking: Option<Error>,
    pub(crate) drift: Mutex<Option<(AsOf, Drift)>>,
}
