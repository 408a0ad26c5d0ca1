//! Changing the master key.

use serde::Serialize;

use super::ring::Key;
use super::tenants::TenantKey;
use super::{KeyChange, wrong};
use crate::engine::catalog::secrets::Vault;
use crate::engine::documents::{Kept, Revised};
use crate::secret::MasterKey;
use crate::store::Expect;
use crate::{Connector, Result};

/// What a change of the master key did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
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

impl Connector {
    /// Encrypts every stored secret again under a new master key, all or none.
    ///
    /// With `None`, the new key is made in the folder of [`keys_in`](crate::engine::Builder::keys_in), or else is the
    /// first that the builder was given. Running processes follow at once if they share that folder or were given the
    /// key. Others can neither open nor store a secret until they are started with it.
    pub async fn rotate_master_key(&self, new: Option<MasterKey>) -> Result<MasterRotation> {
        self.replace_master_key(new, false).await
    }

    /// As [`rotate_master_key`](Self::rotate_master_key), when the old key is lost. Secrets that cannot be opened are
    /// left as they are.
    pub async fn abandon_master_key(&self, new: Option<MasterKey>) -> Result<MasterRotation> {
        self.replace_master_key(new, true).await
    }

    async fn replace_master_key(&self, new: Option<MasterKey>, lost: bool) -> Result<MasterRotation> {
        self.require_administrator("change the master key")?;
        let (ring, vault) = (&self.shared.keys.master, &self.shared.vault);
        let old = self.snapshot().await?.index.keys.master.clone();
        if !lost && old.as_deref().is_some_and(|old| ring.find(old).is_none()) {
            let mend = MasterKey::IF_LOST;
            return Err(wrong(format!("a rotation needs the master key of this database. If it is lost, {mend}")));
        }
        let new = match new {
            Some(new) => ring.add(new.to_text()).await?,
            None => ring.successor(old.as_deref(), MasterKey::generate_text).await?,
        };
        let has_tombstones = lost && self.has_erased_anybody().await?;
        let spares = self.spare_tombstone_keys().await?;
        let rotation = self.change_keys(("rotate_master_key", new.fingerprint()), |change| {
            let KeyChange { in_force, pipelines, tenants, writes } = change;
            in_force.master = Some(new.name());
            let tombstones_lost = self.reseal_tombstone_key(in_force, &new, &spares)? && has_tombstones;
            let mut rotation = MasterRotation {
                fingerprint: new.name(),
                secrets: 0,
                unreadable: Vec::new(),
                tenant_keys_lost: Vec::new(),
                tombstones_lost,
            };
            for Revised { key: tenant, value: key, .. } in tenants {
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
        if let Err(error) = self.store().scrub().await {
            tracing::warn!(%error, "the database may still hold copies of secrets under the old master key");
        }
        Ok(rotation)
    }
}
