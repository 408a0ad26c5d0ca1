//! This process's copy of the stored pipelines.
//!
//! Every write to a pipeline also writes the one [`Index`] document. That puts the writes in a row, and lets any
//! process learn by a single read whether its copy still holds.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Catalog;
use super::keys::ActiveKeys;
use super::revision::{PipelineRevision, Runnable, StoredPipeline};
use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, Versioned};
use crate::model::PipelineKey;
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
    pub(crate) keys: ActiveKeys,
}

impl DocumentType for Index {
    const KIND: &str = "catalog";
}

const INDEX_KEY: &str = "index";

/// All pipelines at one revision of the index.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) revision: u64,
    pub(super) index: Index,
    by_slug: BTreeMap<String, Arc<PipelineRevision>>,
    by_id: HashMap<String, Arc<PipelineRevision>>,
    by_key: HashMap<PipelineKey, Arc<PipelineRevision>>,
}

impl Snapshot {
    pub(crate) fn by_slug(&self, slug: &str) -> Option<&Arc<PipelineRevision>> {
        self.by_slug.get(slug)
    }

    pub(crate) fn by_id(&self, id: &str) -> Option<&Arc<PipelineRevision>> {
        self.by_id.get(id)
    }

    pub(crate) fn by_key(&self, key: PipelineKey) -> Option<&Arc<PipelineRevision>> {
        self.by_key.get(&key)
    }

    /// In the order of their slugs, whatever their tenant.
    pub(crate) fn pipelines(&self) -> impl Iterator<Item = &Arc<PipelineRevision>> {
        self.by_slug.values()
    }

    pub(crate) fn find(&self, caller: &Caller, slug: &str) -> Result<Arc<PipelineRevision>> {
        let unknown = || format!("there is no pipeline `{slug}`; check the name, or apply its manifest first");
        let found = self.by_slug(slug).filter(|pipeline| caller.sees(pipeline.spec.tenant_name()));
        found.cloned().ok_or_else(|| Error::not_found(unknown()))
    }

    /// Whether nothing has been written to the pipeline since this revision.
    pub(crate) fn has(&self, pipeline: &PipelineRevision) -> bool {
        self.by_key(pipeline.key).is_some_and(|latest| latest.revision == pipeline.revision)
    }

    fn insert(&mut self, pipeline: Arc<PipelineRevision>) {
        self.by_slug.insert(pipeline.spec.slug.clone(), pipeline.clone());
        self.by_id.extend(pipeline.spec.id.clone().map(|id| (id, pipeline.clone())));
        self.by_key.insert(pipeline.key, pipeline);
    }
}

#[derive(Default)]
pub(super) struct Cache {
    /// The copy, and when the read that last confirmed it began.
    current: Mutex<(Arc<Snapshot>, Option<Instant>)>,
    reading: tokio::sync::Mutex<()>,
}

impl Cache {
    fn confirmed_since(&self, moment: Instant) -> Option<Arc<Snapshot>> {
        let (snapshot, confirmed) = &*lock(&self.current);
        confirmed.is_some_and(|at| at > moment).then(|| snapshot.clone())
    }
}

impl Catalog {
    /// The pipelines as they are now. Callers that ask together share one read.
    pub(crate) async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.snapshot_since(Instant::now()).await
    }

    /// The pipelines as they were a moment ago, usually with no read.
    pub(crate) async fn recent_snapshot(&self) -> Result<Arc<Snapshot>> {
        let now = Instant::now();
        self.snapshot_since(now.checked_sub(RECENT).unwrap_or(now)).await
    }

    /// The pipelines as this process last saw them.
    pub(crate) fn known_snapshot(&self) -> Arc<Snapshot> {
        lock(&self.cache.current).0.clone()
    }

    async fn snapshot_since(&self, moment: Instant) -> Result<Arc<Snapshot>> {
        match self.cache.confirmed_since(moment) {
            Some(snapshot) => Ok(snapshot),
            // Boxed, or every request's future would be as large as this branch.
            None => Box::pin(self.confirm_snapshot(moment)).await,
        }
    }

    async fn confirm_snapshot(&self, moment: Instant) -> Result<Arc<Snapshot>> {
        let _reading = self.cache.reading.lock().await;
        if let Some(snapshot) = self.cache.confirmed_since(moment) {
            return Ok(snapshot);
        }
        let began = Instant::now();
        let mut snapshot = self.known_snapshot();
        if let Some(index) = self.base.document::<Index>(INDEX_KEY).await?.filter(|it| it.revision != snapshot.revision)
        {
            if index.value.keys != snapshot.index.keys {
                Box::pin(self.keys.follow(&index.value.keys)).await;
            }
            snapshot = Arc::new(self.read_pipelines(index, &snapshot).await?);
        }
        *lock(&self.cache.current) = (snapshot.clone(), Some(began));
        Ok(snapshot)
    }

    async fn read_pipelines(&self, index: Versioned<Index>, old: &Snapshot) -> Result<Snapshot> {
        let mut snapshot = Snapshot { revision: index.revision, index: index.value, ..Snapshot::default() };
        for document in self.base.store.documents(&DocumentQuery::all(StoredPipeline::KIND)).await? {
            let pipeline = match old.by_slug(&document.key).filter(|pipeline| pipeline.revision == document.revision) {
                Some(unchanged) => unchanged.clone(),
                None => Versioned::decode(document)
                    .map(|read| Arc::new(PipelineRevision::new(read.value, read.revision)))?,
            };
            snapshot.insert(pipeline);
        }
        Ok(snapshot)
    }

    /// Commits writes to pipelines. It is a conflict if any pipeline was written since `seen`.
    pub(super) async fn commit_pipelines(&self, seen: &Snapshot, index: &Index, mut commit: Commit) -> Result<()> {
        commit.documents.insert(0, index.write(INDEX_KEY, Expect::Revision(seen.revision)));
        self.base.commit(commit).await?;
        // The change is made. If this read fails, the next caller repeats it.
        lock(&self.cache.current).1 = None;
        self.snapshot().await.ok();
        self.base.wakes.poll_now();
        Ok(())
    }

    /// The pipeline with this slug as it is now, if the caller may see it.
    pub(crate) async fn find(&self, caller: &Caller, slug: &str) -> Result<Arc<PipelineRevision>> {
        self.snapshot().await?.find(caller, slug)
    }

    /// The pipeline that a record or payload belongs to, if the caller may see it.
    pub(crate) async fn owner(&self, caller: &Caller, key: PipelineKey) -> Result<Option<Arc<PipelineRevision>>> {
        Ok(self.snapshot().await?.by_key(key).filter(|pipeline| caller.sees(pipeline.spec.tenant_name())).cloned())
    }

    /// As [`Self::owner`], with no read if this copy of the catalog has the pipeline.
    pub(crate) async fn owner_in(
        &self,
        known: &Snapshot,
        caller: &Caller,
        key: PipelineKey,
    ) -> Result<Option<Arc<PipelineRevision>>> {
        match known.by_key(key) {
            Some(pipeline) => Ok(caller.sees(pipeline.spec.tenant_name()).then(|| pipeline.clone())),
            None => self.owner(caller, key).await,
        }
    }

    /// Every pipeline that the caller may see.
    pub(crate) async fn visible(&self, caller: &Caller) -> Result<Vec<Arc<PipelineRevision>>> {
        let all = self.snapshot().await?;
        Ok(all.pipelines().filter(|pipeline| caller.sees(pipeline.spec.tenant_name())).cloned().collect())
    }

    /// The parts of a pipeline, built once for each revision. The error says what this process lacks.
    pub(crate) async fn runnable(&self, pipeline: &PipelineRevision) -> Result<Arc<Runnable>> {
        let mut built = pipeline.built.lock().await;
        if let Some((at, result)) = &*built
            && (result.as_ref().is_ok_and(|whole| whole.lacking.is_none()) || at.elapsed() < REBUILD_AFTER)
        {
            return result.clone();
        }
        // Boxed, or every caller's future would be as large as this rarely taken branch.
        let result = Box::pin(self.assemble_stored(pipeline)).await.map(Arc::new);
        if !result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            *built = Some((Instant::now(), result.clone()));
        }
        result
    }
}
