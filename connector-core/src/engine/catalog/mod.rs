//! This process's copy of the stored pipelines.
//!
//! Every write to a pipeline also writes the one [`Index`] document. That puts the writes in a row, and lets any
//! process learn by a single read whether its copy still holds.

pub(crate) mod secrets;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::secrets::redact;
use super::Connector;
use super::addresses::Side;
use super::assemble::Runnable;
use super::documents::{Kept, Revised};
use super::keys::InForce;
use crate::model::{PipelineKey, PipelineSpec};
use crate::store::{Commit, DocumentQuery, Expect};
use crate::task::lock;
use crate::{Error, ErrorKind, Result};

/// How old a copy the hot paths accept.
const RECENT: Duration = Duration::from_millis(500);
/// How soon a pipeline that could not be built in full is tried again.
const REBUILD_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Index {
    pub(super) last_key: PipelineKey,
    #[serde(default)]
    pub(super) keys: InForce,
}

impl Kept for Index {
    const KIND: &str = "catalog";
}

const INDEX_KEY: &str = "index";

/// A pipeline as it is stored, under its slug.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) key: PipelineKey,
    /// With its secrets sealed.
    pub(super) spec: PipelineSpec,
    pub(super) mapping_version: u32,
    /// How many records it had when its mapping was last edited.
    #[serde(default)]
    pub(super) mapped_after: u64,
    pub(super) created_at: crate::model::Timestamp,
    /// For a pipeline that is implemented in code: the settings that the code last gave, before any tuning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) from_code: Option<PipelineSpec>,
    #[serde(default)]
    pub(super) retired: bool,
    /// How often an edit has pointed it at other records. A position holds only under the count that earned it.
    #[serde(default)]
    pub(super) selection: u32,
    /// The sides whose addresses a tenant chose.
    #[serde(default)]
    pub(super) tenants_sides: BTreeSet<Side>,
}

impl Kept for Stored {
    const KIND: &str = "pipeline";
}

/// One revision of one pipeline.
pub(super) struct Entry {
    pub(super) key: PipelineKey,
    pub(super) revision: u64,
    /// Without its stored secrets.
    pub(super) spec: Arc<PipelineSpec>,
    pub(super) stored: Stored,
    /// How often the clock had stepped back when this process last looked over the waits of its records.
    pub(super) waits_checked: Mutex<Option<u64>>,
    built: tokio::sync::Mutex<Option<(Instant, Result<Arc<Runnable>>)>>,
}

impl Entry {
    pub(super) fn new(stored: Stored, revision: u64) -> Self {
        let mut spec = stored.spec.clone();
        redact(&mut spec);
        let (waits_checked, built) = Default::default();
        Self { key: stored.key, revision, spec: Arc::new(spec), stored, waits_checked, built }
    }

    /// Whether its records may be delivered.
    pub(super) fn delivers(&self) -> bool {
        !self.spec.is_paused() && !self.stored.retired
    }
}

/// All pipelines at one revision of the index.
#[derive(Default)]
pub(super) struct Snapshot {
    pub(super) revision: u64,
    pub(super) index: Index,
    by_slug: BTreeMap<String, Arc<Entry>>,
    by_id: HashMap<String, Arc<Entry>>,
    by_key: HashMap<PipelineKey, Arc<Entry>>,
}

impl Snapshot {
    pub(super) fn by_slug(&self, slug: &str) -> Option<&Arc<Entry>> {
        self.by_slug.get(slug)
    }

    pub(super) fn by_id(&self, id: &str) -> Option<&Arc<Entry>> {
        self.by_id.get(id)
    }

    pub(super) fn by_key(&self, key: PipelineKey) -> Option<&Arc<Entry>> {
        self.by_key.get(&key)
    }

    /// In the order of their slugs, whatever their tenant.
    pub(super) fn entries(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.by_slug.values()
    }

    fn insert(&mut self, entry: Arc<Entry>) {
        self.by_slug.insert(entry.spec.slug.clone(), entry.clone());
        self.by_id.extend(entry.spec.id.clone().map(|id| (id, entry.clone())));
        self.by_key.insert(entry.key, entry);
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    /// The copy, and when the read that last confirmed it began.
    current: Mutex<(Arc<Snapshot>, Option<Instant>)>,
    reading: tokio::sync::Mutex<()>,
}

impl Catalog {
    fn confirmed_since(&self, moment: Instant) -> Option<Arc<Snapshot>> {
        let (snapshot, confirmed) = &*lock(&self.current);
        confirmed.is_some_and(|at| at > moment).then(|| snapshot.clone())
    }
}

pub(super) fn no_pipeline(slug: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("there is no pipeline `{slug}`; check the name, or apply its manifest first"),
    )
}

impl Connector {
    /// The pipelines as they are now. Callers that ask together share one read.
    pub(super) async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.snapshot_since(Instant::now()).await
    }

    /// The pipelines as they were a moment ago, usually with no read.
    pub(super) async fn recent_snapshot(&self) -> Result<Arc<Snapshot>> {
        let now = Instant::now();
        self.snapshot_since(now.checked_sub(RECENT).unwrap_or(now)).await
    }

    /// The pipelines as this process last saw them.
    pub(super) fn known_snapshot(&self) -> Arc<Snapshot> {
        lock(&self.shared.catalog.current).0.clone()
    }

    async fn snapshot_since(&self, moment: Instant) -> Result<Arc<Snapshot>> {
        match self.shared.catalog.confirmed_since(moment) {
            Some(snapshot) => Ok(snapshot),
            // Boxed, or every request's future would be as large as this branch.
            None => Box::pin(self.confirm_snapshot(moment)).await,
        }
    }

    async fn confirm_snapshot(&self, moment: Instant) -> Result<Arc<Snapshot>> {
        let catalog = &self.shared.catalog;
        let _reading = catalog.reading.lock().await;
        if let Some(snapshot) = catalog.confirmed_since(moment) {
            return Ok(snapshot);
        }
        let began = Instant::now();
        let mut snapshot = self.known_snapshot();
        if let Some(index) = self.document::<Index>(INDEX_KEY).await?.filter(|it| it.revision != snapshot.revision) {
            if index.value.keys != snapshot.index.keys {
                Box::pin(self.follow_keys(&index.value.keys)).await;
            }
            snapshot = Arc::new(self.read_pipelines(index, &snapshot).await?);
        }
        *lock(&catalog.current) = (snapshot.clone(), Some(began));
        Ok(snapshot)
    }

    async fn read_pipelines(&self, index: Revised<Index>, old: &Snapshot) -> Result<Snapshot> {
        let mut snapshot = Snapshot { revision: index.revision, index: index.value, ..Snapshot::default() };
        for document in self.store().documents(&DocumentQuery::all(Stored::KIND)).await? {
            let entry = match old.by_slug(&document.key).filter(|entry| entry.revision == document.revision) {
                Some(unchanged) => unchanged.clone(),
                None => Revised::decode(document).map(|read| Arc::new(Entry::new(read.value, read.revision)))?,
            };
            snapshot.insert(entry);
        }
        Ok(snapshot)
    }

    /// Commits writes to pipelines. It is a conflict if any pipeline was written since `seen`.
    pub(super) async fn commit_pipelines(&self, seen: &Snapshot, index: &Index, mut commit: Commit) -> Result<()> {
        commit.documents.insert(0, index.write(INDEX_KEY, Expect::Revision(seen.revision)));
        self.store().commit(&commit).await?;
        // The change is made. If this read fails, the next caller repeats it.
        lock(&self.shared.catalog.current).1 = None;
        self.snapshot().await.ok();
        self.shared.wakes.poll_now();
        Ok(())
    }

    /// The pipeline with this slug, if this handle may see it.
    pub(super) fn find(&self, snapshot: &Snapshot, slug: &str) -> Result<Arc<Entry>> {
        let entry = snapshot.by_slug(slug).filter(|entry| self.sees(entry.spec.tenant_name()));
        entry.cloned().ok_or_else(|| no_pipeline(slug))
    }

    /// As [`Self::find`], read now.
    pub(super) async fn entry(&self, slug: &str) -> Result<Arc<Entry>> {
        self.find(&*self.snapshot().await?, slug)
    }

    /// The pipeline that a record or payload belongs to, if this handle may see it.
    pub(super) async fn owner(&self, key: PipelineKey) -> Result<Option<Arc<Entry>>> {
        Ok(self.snapshot().await?.by_key(key).filter(|entry| self.sees(entry.spec.tenant_name())).cloned())
    }

    /// Every pipeline that this handle may see.
    pub(super) async fn entries(&self) -> Result<Vec<Arc<Entry>>> {
        Ok(self.snapshot().await?.entries().filter(|entry| self.sees(entry.spec.tenant_name())).cloned().collect())
    }

    /// The parts of a pipeline, built once for each revision. The error says what this process lacks.
    pub(super) async fn runnable(&self, entry: &Entry) -> Result<Arc<Runnable>> {
        let mut built = entry.built.lock().await;
        if let Some((at, result)) = &*built
            && (result.as_ref().is_ok_and(|whole| whole.lacking.is_none()) || at.elapsed() < REBUILD_AFTER)
        {
            return result.clone();
        }
        // Boxed, or every caller's future would be as large as this rarely taken branch.
        let result = Box::pin(self.assemble_stored(entry)).await.map(Arc::new);
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            *built = Some((Instant::now(), result.clone()));
        }
        result
    }
}
