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
use crate::model::{Direction, PipelineSpec, RecordId, State};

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

    /// How many of a pipeline's records will be from under another `id_path`, once these settings are saved.
    pub(super) async fn renamed_after(
        &self,
        old: &PipelineRevision,
        spec: &PipelineSpec,
        problems: &mut Problems,
    ) -> Result<u64> {
        let [was, is] = [&*old.spec, spec].map(|spec| spec.each.as_ref().and_then(|each| each.id_path.as_ref()));
        let renames_parents = was.zip(is).is_some_and(|(was, is)| was != is);
        let renames = old.spec.id_path != spec.id_path;
        let counts = if renames || renames_parents { self.base.store.counts(&[old.key]).await? } else { Vec::new() };
        let counts_for = |state: &&State| !matches!(state, State::Dead | State::Superseded | State::Discarded);
        let counts = counts.first().filter(|it| State::ALL.iter().filter(counts_for).any(|state| it.of(*state) > 0));
        let hint = "its stored members name their parent by the old one; keep that, or use another slug";
        problems.require(!(renames_parents && counts.is_some()), "each.id_path", hint);
        Ok(counts.filter(|_| renames).map_or(old.stored.renamed_after, |counts| counts.as_of().records))
    }
}

/// Checks the links between pipelines, as they would be with these saved. The `renamed` among them hold ids of two kinds.
pub(super) fn check_links(snapshot: &Snapshot, saved: &[Arc<PipelineSpec>], renamed: &[String]) -> Result<()> {
    let stored = snapshot.pipelines().filter(|pipeline| !pipeline.stored.retired).map(|pipeline| &pipeline.spec);
    let all = HashMap::<_, _>::from_iter(stored.chain(saved).map(|spec| (spec.slug.as_str(), &**spec)));
    let is_saved = |slug: &str| saved.iter().any(|spec| spec.slug == slug);
    let is_renamed = |slug: &str| {
        renamed.iter().any(|it| it == slug) || snapshot.by_slug(slug).is_some_and(|it| it.stored.renamed_after > 0)
    };
    let mut followers = Vec::from_iter(all.values().filter_map(|spec| Some((*spec, spec.follows()?))));
    followers.sort_by_key(|(spec, _)| &spec.slug);
    let mut problems = Problems::default();
    for (spec, slug) in followers.into_iter().filter(|(spec, slug)| is_saved(&spec.slug) || is_saved(slug)) {
        let mut above = std::iter::successors(Some(slug), |slug| all.get(slug)?.follows()).take(all.len());
        let fault = match all.get(slug).filter(|followed| followed.tenant_name() == spec.tenant_name()) {
            None => format!("its tenant has no pipeline `{slug}` in use; check the name, or apply both together"),
            Some(_) if above.any(|other| other == spec.slug) => {
                format!("following `{slug}` leads back to this pipeline; have one of them read a source")
            }
            Some(followed) if followed.id_path.is_none() && is_pushed(followed) => {
                format!("an edit in `{slug}` cannot be told from a new record; give that pipeline an `id_path`")
            }
            Some(_) if is_renamed(slug) => format!(
                "`{slug}` has records from under another `id_path`, whose members could never be told to have left; \
                 leave its `id_path` as it was, or read the source anew in a pipeline with another slug"
            ),
            Some(followed) if followed.direction == Direction::Export && spec.direction != Direction::Export => {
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
