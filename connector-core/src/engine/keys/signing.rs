//! Showing and changing the keys that sign deliveries.

use std::collections::HashMap;
use std::sync::Mutex;

use super::ring::Key;
use super::tenants::TenantKey;
use crate::crypto::{Algorithm, PublicKey, SigningKey};
use crate::engine::catalog::Entry;
use crate::engine::catalog::secrets::SIGNING_KEY;
use crate::engine::documents::Kept;
use crate::model::{PipelineKey, PipelineSpec, check_name};
use crate::plugin::{Kind, Role};
use crate::store::Expect;
use crate::task::lock;
use crate::{Connector, Error, ErrorKind, Result};

/// The public halves of pipelines' own keys, by revision. Strangers can ask for them, and must not reach a secret store.
#[derive(Default)]
pub(super) struct PipelineKeys(Mutex<HashMap<PipelineKey, (u64, PublicKey)>>);

impl Connector {
    /// The public half of the key that signs for a pipeline or, with no slug, for this handle's tenant.
    ///
    /// A tenant that has neither a pipeline nor an imported key has none.
    pub async fn public_key(&self, pipeline: Option<&str>) -> Result<Option<PublicKey>> {
        let snapshot = self.snapshot().await?;
        let entry = pipeline.map(|slug| self.find(&snapshot, slug)).transpose()?;
        if let Some(entry) =
            entry.as_ref().filter(|it| it.stored.spec.delivery.plugin.settings.0.contains_key(SIGNING_KEY))
        {
            return self.own_public_key(entry).await.map(Some);
        }
        let pem = match entry.as_ref().map(|entry| entry.spec.tenant_name()).or(self.tenant()) {
            None | Some(PipelineSpec::DEFAULT_TENANT) => snapshot.index.keys.signing.clone(),
            // Strangers can ask, and must not have keys made for names of their own.
            Some(tenant) if snapshot.entries().all(|entry| entry.spec.tenant_name() != tenant) => {
                self.document::<TenantKey>(tenant).await?.map(|key| key.value.public)
            }
            Some(tenant) => self.tenant_key(tenant).await?.map(|key| key.public),
        };
        pem.as_deref().map(PublicKey::from_pem).transpose()
    }

    /// Signs with this key from now on: for one pipeline, or for all of the default tenant that have none.
    ///
    /// Give the receiver its public half first. A pipeline's key is stored like its other secrets. The connector's goes
    /// into the folder of [`keys_in`](crate::engine::Builder::keys_in); a process that neither shares that folder nor
    /// was given the key signs nothing until it is started with it.
    pub async fn import_signing_key(&self, pipeline: Option<&str>, key: &SigningKey) -> Result<()> {
        let Some(slug) = pipeline else {
            self.require_administrator("change the connector's signing key")?;
            let key = self.shared.keys.signing.add(key.to_pem()).await?;
            return self.put_in_force(key.name()).await.map(drop);
        };
        self.amend(slug, "signing_key", |stored, _| {
            let signs =
                self.deliverer_kind(&stored.spec).is_some_and(|it| it.secret_keys().any(|it| it == SIGNING_KEY));
            if !signs || stored.from_code.is_some() {
                let message = format!("the deliverer of `{slug}` takes no signing key");
                return Err(Error::new(ErrorKind::Invalid, message));
            }
            self.shared.vault.seal_signing_key(&mut stored.spec, &key.to_pem())
        })
        .await
    }

    /// Makes a new key and signs with it at once, as [`import_signing_key`](Self::import_signing_key) does.
    /// With no algorithm named, it is that of the old key.
    ///
    /// If the connector's keys were given to the builder, none is made: the first of them is put in force.
    pub async fn rotate_signing_key(&self, pipeline: Option<&str>, algorithm: Option<Algorithm>) -> Result<PublicKey> {
        let old = self.public_key(pipeline).await.ok().flatten();
        let fresh = || SigningKey::generate(algorithm.or(old.as_ref().map(PublicKey::algorithm)).unwrap_or_default());
        if pipeline.is_some() {
            let key = fresh();
            return self.import_signing_key(pipeline, &key).await.map(|()| key.public_key().clone());
        }
        self.require_administrator("change the connector's signing key")?;
        let in_force = self.snapshot().await?.index.keys.signing.clone();
        let key = self.shared.keys.signing.successor(in_force.as_deref(), || Ok(fresh().to_pem())).await?;
        self.put_in_force(key.name()).await
    }

    /// Signs with this key from now on, for those of a tenant's pipelines that have none of their own.
    pub async fn import_tenant_key(&self, tenant: &str, key: &SigningKey) -> Result<()> {
        self.require_administrator("change a tenant's signing key")?;
        check_name("tenant", tenant)?;
        if tenant == PipelineSpec::DEFAULT_TENANT {
            return self.import_signing_key(None, key).await;
        }
        self.change_keys(("signing_key", &format!("{} for {tenant}", key.public_key().id())), |change| {
            change.writes.push(self.seal_tenant_key(tenant, &key.to_pem())?.write(tenant, Expect::Any));
            Ok(())
        })
        .await
    }

    /// Makes a new key for a tenant, and signs with it at once. With no algorithm named, it is that of the old key.
    pub async fn rotate_tenant_key(&self, tenant: &str, algorithm: Option<Algorithm>) -> Result<PublicKey> {
        if tenant == PipelineSpec::DEFAULT_TENANT {
            return self.rotate_signing_key(None, algorithm).await;
        }
        let old = self.document::<TenantKey>(tenant).await?.and_then(|old| PublicKey::from_pem(&old.value.public).ok());
        let key = SigningKey::generate(algorithm.or(old.as_ref().map(PublicKey::algorithm)).unwrap_or_default());
        self.import_tenant_key(tenant, &key).await.map(|()| key.public_key().clone())
    }

    async fn put_in_force(&self, name: String) -> Result<PublicKey> {
        let public = PublicKey::from_pem(&name)?;
        self.change_keys(("signing_key", &public.id()), |change| {
            change.in_force.signing = Some(name.clone());
            Ok(public.clone())
        })
        .await
    }

    async fn own_public_key(&self, entry: &Entry) -> Result<PublicKey> {
        let known = &self.shared.keys.of_pipelines.0;
        if let Some((_, key)) = lock(known).get(&entry.key).filter(|(revision, _)| *revision == entry.revision) {
            return Ok(key.clone());
        }
        let spec = &entry.stored.spec;
        let settings =
            self.shared.vault.reveal(spec, "delivery", &spec.delivery.plugin, self.deliverer_kind(spec)).await;
        let settings = settings.map_err(|error| error.under("delivery").in_pipeline(&spec.slug))?;
        let key = SigningKey::from_pem(settings.0[SIGNING_KEY].as_str().unwrap_or_default())?.public_key().clone();
        lock(known).insert(entry.key, (entry.revision, key.clone()));
        Ok(key)
    }

    fn deliverer_kind(&self, spec: &PipelineSpec) -> Option<&Kind> {
        self.shared.plugins.kind(Role::Deliverer, &spec.delivery.plugin.kind)
    }
}
