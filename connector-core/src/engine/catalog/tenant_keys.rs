//! Each tenant signs with a key of its own, so that none can pose as another. `default` has the deployment's.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Catalog;
use super::keys::{Key, MissingKey};
use crate::Result;
use crate::engine::base::DocumentType;
use crate::model::PipelineSpec;
use crate::secret::Secret;
use crate::signer::Signer;
use crate::store::{Commit, Expect};
use crate::task::ConflictRetry;

/// Stored under the tenant's name.
#[derive(Serialize, Deserialize)]
pub(super) struct TenantKey {
    /// As PEM.
    pub(super) public: String,
    pub(super) sealed: Value,
}

impl DocumentType for TenantKey {
    const KIND: &str = "tenant_key";
}

impl TenantKey {
    /// No pipeline's secret has such a place, since a slug is never empty.
    pub(crate) fn place(tenant: &str) -> String {
        format!("{tenant}//signing_key")
    }
}

impl Catalog {
    /// What signs for a tenant. Its key is made now if it has none.
    pub(super) async fn signer_of(&self, tenant: &str) -> Result<Option<Arc<dyn Signer>>> {
        if tenant == PipelineSpec::DEFAULT_TENANT {
            return Ok(self.keys.default_signer());
        }
        Ok(match self.tenant_key(tenant).await? {
            Some(key) => Some(self.open_tenant_key(tenant, key)),
            None => self.keys.default_signer().map(|_| {
                let hint = "give the builder `keys_in` or `master_key`, or give the pipeline a `signing_key`";
                let reason = format!("`{tenant}` needs a signing key of its own, and a master key to keep it; {hint}");
                Arc::new(MissingKey { public: String::new(), reason }) as _
            }),
        })
    }

    /// As [`Self::signer_of`], for settings that are only tried. In place of a new key, it has one that nobody knows.
    pub(crate) async fn trial_signer(&self, tenant: &str) -> Result<Option<Arc<dyn Signer>>> {
        if tenant == PipelineSpec::DEFAULT_TENANT {
            return Ok(self.keys.default_signer());
        }
        Ok(match self.base.value::<TenantKey>(tenant).await? {
            Some(key) => Some(self.open_tenant_key(tenant, key)),
            None => self.keys.default_signer().and_then(|_| Key::from_text(new_pem()?.expose()).ok()),
        })
    }

    /// Made now if it can be. A deployment that signs nothing makes none.
    pub(super) async fn tenant_key(&self, tenant: &str) -> Result<Option<TenantKey>> {
        let mut retry = ConflictRetry::default();
        loop {
            let snapshot = self.snapshot().await?;
            if let Some(key) = self.base.value::<TenantKey>(tenant).await? {
                return Ok(Some(key));
            }
            let can_make = snapshot.index.keys.signing.is_some() && self.keys.vault.can_seal();
            let Some(pem) = can_make.then(new_pem).flatten() else { return Ok(None) };
            let commit = Commit::of([self.seal_tenant_key(tenant, &pem)?.write(tenant, Expect::Revision(0))]);
            // Under the index's guard, so that a rotation of the master key cannot miss it.
            retry.check(self.commit_pipelines(&snapshot, &snapshot.index, commit).await).await?;
        }
    }

    pub(super) fn seal_tenant_key(&self, tenant: &str, pem: &Secret) -> Result<TenantKey> {
        let public = <Arc<dyn Signer>>::from_text(pem.expose())?.public_key_pem();
        Ok(TenantKey { public, sealed: self.keys.vault.seal(pem, &TenantKey::place(tenant))? })
    }

    fn open_tenant_key(&self, tenant: &str, TenantKey { public, sealed }: TenantKey) -> Arc<dyn Signer> {
        let pem = self.keys.vault.open(&sealed, &TenantKey::place(tenant));
        pem.and_then(|pem| Key::from_text(pem.expose())).unwrap_or_else(|_| {
            let hint =
                format!("start with its master key. If that is lost, run `connector keys rotate --tenant {tenant}`");
            Arc::new(MissingKey { public, reason: format!("the signing key of `{tenant}` cannot be opened; {hint}") })
                as _
        })
    }
}

/// `None` without the `signing` feature.
fn new_pem() -> Option<Secret> {
    <Arc<dyn Signer>>::generate_text().ok()
}
