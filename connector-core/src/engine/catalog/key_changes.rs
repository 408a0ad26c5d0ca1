//! Putting keys in force.

use super::Catalog;
use super::keys::{ActiveKeys, KeySources, Keys};
use super::revision::StoredPipeline;
use super::tenant_keys::TenantKey;
use crate::Result;
use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, Versioned};
use crate::error::Problems;
use crate::store::{Commit, DocumentWrite, Expect};
use crate::task::ConflictRetry;

impl Catalog {
    /// Checks this process's keys against the database. The first process puts its own in force.
    pub(super) async fn load_keys(&self, sources: KeySources) -> Result<()> {
        let Keys { master, signing, .. } = &self.keys;
        master.fill(sources.master, sources.folder.clone());
        signing.fill(sources.signing, sources.folder.filter(|_| cfg!(feature = "signing")));
        let mut retry = ConflictRetry::default();
        loop {
            let snapshot = self.snapshot().await?;
            let mut index = snapshot.index.clone();
            master.read_folder().await?;
            signing.read_folder().await?;
            if !sources.allow_missing {
                let mut problems = Problems::default();
                problems.take(master.require(index.keys.master.as_deref()))?;
                problems.take(signing.require(index.keys.signing.as_deref()))?;
                problems.finish()?;
            }
            if index.keys.master.is_none() {
                index.keys.master = master.name_first(!sources.make_none).await?;
            }
            if index.keys.signing.is_none() {
                index.keys.signing = signing.name_first(!sources.make_none).await?;
            }
            if index.keys == snapshot.index.keys
                || retry.check(self.commit_pipelines(&snapshot, &index, Commit::default()).await).await?.is_some()
            {
                return Ok(());
            }
        }
    }

    /// Changes the keys in force and, in the same commit, writes every pipeline anew so that all processes rebuild it.
    pub(super) async fn change_keys<T>(
        &self,
        caller: &Caller,
        (action, detail): (&str, &str),
        change: impl Fn(KeyChange<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut retry = ConflictRetry::default();
        loop {
            let snapshot = self.snapshot().await?;
            let mut index = snapshot.index.clone();
            let mut pipelines: Vec<_> = snapshot.pipelines().map(|pipeline| pipeline.stored.clone()).collect();
            let tenants = self.base.documents("").await?;
            let mut documents = Vec::new();
            let outcome = change(KeyChange {
                in_force: &mut index.keys,
                pipelines: &mut pipelines,
                tenants,
                writes: &mut documents,
            })?;
            let mut commit = Commit::of(documents).with_entry(caller.audit(self.base.now(), action, detail));
            for pipeline in &pipelines {
                commit.documents.push(pipeline.write(&pipeline.spec.slug, Expect::Any));
                commit.add(self.base.backoff_end(pipeline.key).await?);
            }
            if retry.check(self.commit_pipelines(&snapshot, &index, commit).await).await?.is_some() {
                return Ok(outcome);
            }
        }
    }
}

/// What a change of keys works on.
pub(super) struct KeyChange<'a> {
    pub(super) in_force: &'a mut ActiveKeys,
    pub(crate) pipelines: &'a mut [StoredPipeline],
    pub(super) tenants: Vec<Versioned<TenantKey>>,
    pub(super) writes: &'a mut Vec<DocumentWrite>,
}
