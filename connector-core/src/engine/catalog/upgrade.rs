//! The part of a migration that needs the keys, and so cannot be left to the store.

use super::Catalog;
use super::addresses::Side;
use super::revision::PipelineRevision;
use super::snapshot::Snapshot;
use crate::Result;
use crate::engine::access::{ADMINISTRATOR, AuditEntry};
use crate::engine::base::DocumentType;
use crate::model::PipelineSpec;
use crate::store::{Commit, Expect};

impl Catalog {
    pub(super) async fn upgrade(&self, snapshot: &Snapshot) -> Result<()> {
        let mut index = snapshot.index.clone();
        let is_of_0_1 = index.keys.tombstones.is_none() && snapshot.pipelines().next().is_some();
        let keys = self.keys.make_tombstone_keys(&mut index.keys)?;
        let mut commit = Commit { key_tombstones: is_of_0_1.then_some(keys), ..Commit::default() };
        for pipeline in snapshot.pipelines() {
            let mut stored = pipeline.stored.clone();
            if is_of_0_1 && self.may_be_saved_by_tenant(pipeline).await? {
                stored.tenants_sides = Side::ALL.into();
            }
            // At every start, since the first process may have had no master key.
            if self.keys.vault.can_seal() {
                self.keys.vault.seal_plain_credentials(&mut stored.spec, &self.plugins)?;
            }
            if stored != pipeline.stored {
                commit.documents.push(stored.write(&stored.spec.slug, Expect::Any));
            }
        }
        let leaves_copies = is_of_0_1 || !commit.documents.is_empty();
        if leaves_copies || index.keys != snapshot.index.keys {
            self.commit_pipelines(snapshot, &index, commit).await?;
        }
        if leaves_copies {
            self.keys.keep_spare_tombstone_key().await;
            if let Err(error) = self.base.store.scrub().await {
                tracing::warn!(%error, "the database may still hold copies of what was there before the upgrade");
            }
        }
        Ok(())
    }

    /// 0.1 noted that only in the audit log, where a host's own handles all go by one name.
    async fn may_be_saved_by_tenant(&self, pipeline: &PipelineRevision) -> Result<bool> {
        let tenant = pipeline.spec.tenant_name();
        let is_named = tenant != PipelineSpec::DEFAULT_TENANT;
        let by_tenant =
            |act: &AuditEntry| act.actor.ends_with(&format!("@{tenant}")) || is_named && act.actor == "program";
        let decides = |act: &AuditEntry| match act.action.as_str() {
            "edit" if by_tenant(act) => {
                ["authentication", "delivery", "transport"].iter().any(|key| act.detail.contains(key))
            }
            // Any other name may be an operator's, who changed something else.
            "edit" => [ADMINISTRATOR, "command line", "program"].contains(&act.actor.as_str()),
            action => action == "create",
        };
        Ok(self.latest_act(Some(&pipeline.spec.slug), decides).await?.map_or(is_named, |act| by_tenant(&act)))
    }
}
