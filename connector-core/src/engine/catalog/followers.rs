//! Which pipelines take their input from which, and how far each has come.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Catalog;
use super::revision::PipelineRevision;
use super::snapshot::Snapshot;
use crate::Result;
use crate::engine::base::{DocumentType, Versioned};
use crate::error::Problems;
use crate::model::{Direction, PipelineSpec, RecordId};

/// It is written with what was taken, under the guard of its revision, so that each record is taken once.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The last record of the followed pipeline that has been looked at.
    pub(crate) after: RecordId,
    /// The follower's `selection` when it came that far.
    selection: u32,
    /// Until it has caught up with a reset: its own last record at that time, and whether all is to be sent again.
    pub(crate) reset: Option<(RecordId, bool)>,
}

impl DocumentType for Progress {
    const KIND: &str = "following";
}

impl Snapshot {
    /// The pipeline that this one follows.
    pub(crate) fn followed_by(&self, follower: &PipelineRevision) -> Option<&Arc<PipelineRevision>> {
        self.by_slug(follower.spec.follows()?)
    }

    /// Those that follow it and are not retired.
    pub(crate) fn followers_of<'a>(&'a self, slug: &'a str) -> impl Iterator<Item = &'a Arc<PipelineRevision>> {
        self.pipelines().filter(move |pipeline| pipeline.spec.follows() == Some(slug) && !pipeline.stored.retired)
    }

    /// How many pipelines lie between this one and its source.
    pub(crate) fn depth_of(&self, pipeline: &PipelineRevision) -> usize {
        std::iter::successors(self.followed_by(pipeline), |above| self.followed_by(above)).count()
    }
}

impl Catalog {
    pub(crate) async fn progress(&self, follower: &PipelineRevision) -> Result<Versioned<Progress>> {
        let selection = follower.stored.selection;
        let stored = self.base.document::<Progress>(follower.key).await?;
        let revision = stored.as_ref().map_or(0, |stored| stored.revision);
        let value = stored.map(|stored| stored.value).filter(|progress| progress.selection == selection);
        let value = value.unwrap_or(Progress { selection, ..Progress::default() });
        Ok(Versioned { key: follower.key.to_string(), revision, value })
    }
}

/// Checks the links between pipelines, as they would be with these saved.
pub(super) fn check_links(snapshot: &Snapshot, saved: &[PipelineRevision]) -> Result<()> {
    let stored = snapshot.pipelines().filter(|pipeline| !pipeline.stored.retired).map(Arc::as_ref);
    let all = HashMap::<_, _>::from_iter(stored.chain(saved).map(|it| (it.spec.slug.as_str(), it)));
    let is_saved = |slug: &str| saved.iter().any(|it| it.spec.slug == slug);
    let mut followers = Vec::from_iter(all.values().filter_map(|it| Some((&it.spec, it.spec.follows()?))));
    followers.sort_by_key(|(spec, _)| &spec.slug);
    let mut problems = Problems::default();
    for (spec, slug) in followers.into_iter().filter(|(spec, slug)| is_saved(&spec.slug) || is_saved(slug)) {
        let mut above = std::iter::successors(Some(slug), |slug| all.get(slug)?.spec.follows()).take(all.len());
        let fault = match all.get(slug).filter(|followed| followed.spec.tenant_name() == spec.tenant_name()) {
            None => format!("its tenant has no pipeline `{slug}` in use; check the name, or apply both together"),
            Some(_) if above.any(|other| other == spec.slug) => {
                format!("following `{slug}` leads back to this pipeline; have one of them read a source")
            }
            Some(followed) if followed.spec.id_path.is_none() && is_pushed(&followed.spec) => {
                format!("an edit in `{slug}` cannot be told from a new record; give that pipeline an `id_path`")
            }
            Some(followed) if !followed.stored.renamings.is_empty() => format!(
                "`{slug}` has records from under another `id_path`, whose members could never be told to have left; \
                 leave its `id_path` as it was, or read the source anew in a pipeline with another slug"
            ),
            Some(followed) if followed.spec.direction == Direction::Export && spec.direction != Direction::Export => {
                format!("`{slug}` is an export, so nothing of it may leave undecided; set `direction: export` here too")
            }
            Some(_) => continue,
        };
        problems.take::<()>(Err(crate::Error::setting("transport.pipeline", fault).in_pipeline(&spec.slug)))?;
    }
    problems.finish()
}

fn is_pushed(spec: &PipelineSpec) -> bool {
    matches!(spec.transport.plugin.kind.as_str(), "push" | "webhook")
}
