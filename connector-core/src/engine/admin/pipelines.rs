//! The changes to a pipeline that must look at its records or its position too.

use std::collections::HashSet;

use super::AdminService;
use crate::engine::catalog::{Applied, ApplyOptions};
use crate::model::{Counts, PipelineSpec};
use crate::{Error, Result};

impl AdminService<'_> {
    pub(crate) async fn apply(&self, specs: &[PipelineSpec], options: ApplyOptions) -> Result<Vec<Applied>> {
        let before = self.catalog.snapshot().await?;
        let mut with_position = HashSet::new();
        for old in specs.iter().filter_map(|spec| before.by_slug(&spec.slug)) {
            with_position.extend(self.intake.bookmark(old).await?.value.position.map(|_| &old.spec.slug));
        }
        let mut applied = self.catalog.save_specs(self.caller, specs, options, false).await?;
        applied.iter_mut().for_each(|it| it.restarts_position &= with_position.contains(&it.slug));
        Ok(applied)
    }

    pub(crate) async fn retire(&self, slug: &str) -> Result<()> {
        let pipeline = self.find(slug).await?;
        if let Some(follower) = self.catalog.known_snapshot().followers_of(slug).next() {
            return Err(Error::conflict(format!("`{}` follows `{slug}`; retire that one first", follower.spec.slug)));
        }
        self.catch_up(&pipeline).await?;
        // What a host has committed is acknowledged, though no count shows it yet.
        self.intake.empty_outbox_of(&pipeline).await?;
        let unsettled: u64 = self.base.store.counts(&[pipeline.key]).await?.iter().map(Counts::unsettled).sum();
        if unsettled > 0 {
            let message = format!("`{slug}` has {unsettled} unsettled records; deliver or discard them first");
            return Err(Error::conflict(message));
        }
        self.catalog.retire(self.caller, slug).await
    }
}
