//! Changing the paths that give ids, once there are records.

use super::Catalog;
use super::revision::{PipelineRevision, Renaming};
use crate::Result;
use crate::engine::base::LARGEST_PAGE;
use crate::error::Problems;
use crate::model::{Paths, PipelineSpec, Record, RecordFilter, RecordId, State};
use crate::store::RecordQuery;

fn parts(paths: Option<&Paths>) -> &[String] {
    paths.map_or(&[], Paths::as_slice)
}

/// Those that the receiver has got, or may yet get.
fn in_use(pipeline: &PipelineRevision) -> RecordFilter {
    let states = vec![State::Held, State::Waiting, State::Sending, State::Failed, State::Delivered];
    RecordFilter { states, ..RecordFilter::all().pipeline(pipeline.key) }
}

impl Catalog {
    /// A pipeline's renamings, once these settings are saved. A slip that is undone in time leaves none.
    pub(super) async fn renamings(&self, old: &PipelineRevision, spec: &PipelineSpec) -> Result<Vec<Renaming>> {
        let [was, is] = [&*old.spec, spec].map(|spec| parts(spec.id_path.as_ref()));
        let mut renamings = old.stored.renamings.clone();
        if was != is {
            let after = renamings.last().map(|last| RecordId::new(old.key, last.after));
            if self.base.store.records(&RecordQuery { after, ..RecordQuery::new(in_use(old), 1) }).await?.is_empty() {
                renamings.pop_if(|last| last.from == is);
            } else {
                renamings.push(Renaming { from: was.to_vec(), after: self.base.moment_of(old.key).await?.records });
            }
        }
        Ok(renamings)
    }

    /// Members that name their parent by one id could never be told to have left it under another.
    pub(super) async fn check_parent_ids(
        &self,
        old: &PipelineRevision,
        spec: &PipelineSpec,
        problems: &mut Problems,
    ) -> Result<()> {
        let [was, is] = [&*old.spec, spec].map(|spec| Some(parts(spec.each.as_ref()?.id_path.as_ref())));
        if was.zip(is).is_some_and(|(was, is)| was != is) {
            let mut has_members = false;
            let see = |record: Record| has_members |= record.traits.parent.is_some();
            self.base.each_record(RecordQuery::new(in_use(old), LARGEST_PAGE), see).await?;
            let hint = "its stored members name their parent as before; leave this as it was, or use another slug";
            problems.require(!has_members, "each.id_path", hint);
        }
        Ok(())
    }
}
