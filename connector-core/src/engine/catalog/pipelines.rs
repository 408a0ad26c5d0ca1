//! Reading pipelines, and the changes to them that are no edit.

use schemars::JsonSchema;
use serde::Serialize;

use super::Catalog;
use super::apply::stale_edit;
use super::changes::changes;
use super::revision::{PipelineRevision, StoredPipeline};
use super::secrets::{drop_secrets, hide_secrets};
use super::tuning::{Tuning, check_ranges};
use crate::engine::access::Caller;
use crate::engine::base::DocumentType;
use crate::model::PipelineSpec;
use crate::store::{Commit, Expect};
use crate::task::ConflictRetry;
use crate::{Error, ErrorKind, Result};

/// A stored pipeline. It holds no secret.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PipelineInfo {
    /// Its settings. Applying them again changes none of them.
    pub spec: PipelineSpec,
    /// Rises with each change.
    pub revision: u64,
    /// The version of its mapping. 0 means that it has none.
    pub mapping_version: u32,
    /// The keys that have a stored secret, such as `transport.verify.secret`.
    pub secrets: Vec<String>,
    /// It is implemented in code, so it can be tuned but not edited.
    pub in_code: bool,
    /// It was retired.
    pub retired: bool,
}

impl From<&PipelineRevision> for PipelineInfo {
    fn from(pipeline: &PipelineRevision) -> Self {
        let StoredPipeline { mut spec, mapping_version, from_code, retired, .. } = pipeline.stored.clone();
        let secrets = hide_secrets(&mut spec).into_keys().collect();
        Self { spec, revision: pipeline.revision, mapping_version, secrets, in_code: from_code.is_some(), retired }
    }
}

impl Catalog {
    pub(crate) async fn tune(&self, caller: &Caller, slug: &str, tuning: &Tuning, revision: Option<u64>) -> Result<()> {
        let pipeline = self.find(caller, slug).await?;
        if tuning.fetch_interval.is_some()
            && self.runnable(&pipeline).await.is_ok_and(|parts| !parts.transport.fetches())
        {
            return Err(Error::setting("transport.interval", "this pipeline does not fetch").in_pipeline(slug));
        }
        self.amend(caller, slug, "tune", revision, |stored| {
            let applied = stored.applied_pace();
            tuning.apply_to(&mut stored.spec);
            stored.untuned = applied.unless_in(&stored.spec);
            check_ranges(&stored.spec).map_err(|error| error.in_pipeline(slug))
        })
        .await
    }

    pub(crate) async fn retire(&self, caller: &Caller, slug: &str) -> Result<()> {
        self.amend(caller, slug, "retire", None, |stored| {
            drop_secrets(&mut stored.spec, &self.plugins);
            (stored.spec.enabled, stored.retired) = (Some(false), true);
            Ok(())
        })
        .await
    }

    pub(crate) async fn switch(&self, by: &Caller, slug: &str, act: &str, set: fn(&mut PipelineSpec)) -> Result<()> {
        self.amend(by, slug, act, None, |stored| {
            set(&mut stored.spec);
            Ok(())
        })
        .await
    }

    /// Changes a stored pipeline without building it, unless it has left the revision `seen`. Secrets stay as they are.
    pub(super) async fn amend(
        &self,
        caller: &Caller,
        slug: &str,
        action: &str,
        seen: Option<u64>,
        change: impl Fn(&mut StoredPipeline) -> Result<()>,
    ) -> Result<()> {
        let mut retry = ConflictRetry::default();
        loop {
            let snapshot = self.snapshot().await?;
            let pipeline = snapshot.find(caller, slug)?;
            pipeline.require_in_use(ErrorKind::Conflict)?;
            if let Some(seen) = seen.filter(|seen| *seen != pipeline.revision) {
                return Err(stale_edit(slug, seen));
            }
            let mut stored = pipeline.stored.clone();
            change(&mut stored)?;
            let (before, after) = (&pipeline.spec, &stored.spec);
            // Stopping it puts nothing right, so its fault stands.
            let stops = after.is_paused() && !before.is_paused() || before.is_enabled() && !after.is_enabled();
            let mut commit =
                if stops && !stored.retired { Commit::default() } else { self.base.backoff_end(pipeline.key).await? };
            if stored != pipeline.stored {
                commit.documents.push(stored.write(slug, Expect::Any));
                let new = PipelineRevision::new(stored, pipeline.revision + 1);
                commit.documents.extend(pipeline.schema_left_for(&new));
                let old = Some(&*pipeline);
                commit.entries.push(new.audit_change(old, &changes(old, &new), caller, self.base.now(), action));
            }
            if retry.check(self.commit_pipelines(&snapshot, &snapshot.index, commit).await).await?.is_some() {
                return Ok(());
            }
        }
    }
}
