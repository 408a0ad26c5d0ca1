//! Changing the master key.

use serde::Serialize;

use super::Catalog;
use super::key_changes::KeyChange;
use super::keys::{Key, wrong};
use super::secrets::Vault;
use super::tenant_keys::TenantKey;
use crate::Result;
use crate::engine::access::{AuditEntry, Caller};
use crate::engine::base::{DocumentType, Versioned};
use crate::secret::MasterKey;
use crate::store::Expect;

/// What a change of the master key did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MasterRotation {
    /// The fingerprint of the key that is now in force.
    pub fingerprint: String,
    /// How many secrets were encrypted again.
    pub secrets: usize,
    /// The pipelines with a secret that only a lost key opens. Those secrets must be given again.
    pub unreadable: Vec<String>,
    /// The tenants whose signing key went with the lost key. Each gets a new one, which its receivers must be given.
    pub tenant_keys_lost: Vec<String>,
    /// The key by which erased ids are recognised went with the lost key, so they would be taken in again.
    pub tombstones_lost: bool,
}

impl Catalog {
    pub(crate) async fn replace_master_key(
        &self,
        caller: &Caller,
        new: Option<MasterKey>,
        lost: bool,
    ) -> Result<MasterRotation> {
        caller.require_administrator("change the master key")?;
        let ring = &self.keys.master;
        let vault = &self.keys.vault;
        let old = self.snapshot().await?.index.keys.master.clone();
        if !lost && old.as_deref().is_some_and(|old| ring.find(old).is_none()) {
            let hint = MasterKey::IF_LOST;
            return Err(wrong(format!("a rotation needs the master key of this database. If it is lost, {hint}")));
        }
        let new = match new {
            Some(new) => ring.add(new.to_text()).await?,
            None => ring.successor(old.as_deref(), MasterKey::generate_text).await?,
        };
        let has_tombstones = lost && self.latest_act(None, |act| act.action == AuditEntry::ERASE).await?.is_some();
        let spares = self.keys.spare_tombstone_keys().await?;
        let rotation = self.change_keys(caller, ("rotate_master_key", new.fingerprint()), |change| {
            let KeyChange { in_force, pipelines, tenants, writes } = change;
            in_force.master = Some(new.name());
            let tombstones_lost = self.keys.reseal_secret_key(in_force, &new, &spares)? && has_tombstones;
            let mut rotation = MasterRotation { fingerprint: new.name(), tombstones_lost, ..Default::default() };
            for Versioned { key: tenant, value: key, .. } in tenants {
                let place = TenantKey::place(&tenant);
                if let Ok(pem) = vault.open(&key.sealed, &place) {
                    let key = TenantKey { sealed: Vault::seal_with(&new, &pem, &place)?, ..key };
                    writes.push(key.write(tenant, Expect::Any));
                } else if lost {
                    writes.push(TenantKey::delete(&tenant, Expect::Any));
                    rotation.tenant_keys_lost.push(tenant);
                }
            }
            for pipeline in pipelines {
                let (sealed, unopened) = vault.reseal(&mut pipeline.spec, &new)?;
                rotation.secrets += sealed;
                match unopened {
                    Some(_) if lost => rotation.unreadable.push(pipeline.spec.slug.clone()),
                    Some(error) => return Err(error),
                    None => {}
                }
            }
            Ok(rotation)
        });
        let rotation = rotation.await?;
        if let Err(error) = self.base.store.scrub().await {
            tracing::warn!(%error, "the database may still hold copies of secrets under the old master key");
        }
        Ok(rotation)
    }
}
