//! Showing and changing the keys that sign deliveries.

use super::Catalog;
use super::keys::Key;
use super::revision::PipelineRevision;
use super::secrets::SIGNING_KEY;
use super::tenant_keys::TenantKey;
use crate::crypto::{Algorithm, PublicKey, SigningKey};
use crate::engine::access::Caller;
use crate::engine::base::DocumentType;
use crate::model::{PipelineSpec, check_name};
use crate::plugin::{Kind, Role};
use crate::store::Expect;
use crate::task::lock;
use crate::{Error, Result};

impl Catalog {
    pub(crate) async fn public_key(&self, caller: &Caller, slug: Option<&str>) -> Result<Option<PublicKey>> {
        let snapshot = self.snapshot().await?;
        let pipeline = slug.map(|slug| snapshot.find(caller, slug)).transpose()?;
        if let Some(pipeline) =
            pipeline.as_ref().filter(|it| it.stored.spec.delivery.plugin.settings.0.contains_key(SIGNING_KEY))
        {
            return self.own_public_key(pipeline).await.map(Some);
        }
        let pem = match pipeline.as_ref().map(|pipeline| pipeline.spec.tenant_name()).or(caller.tenant()) {
            None | Some(PipelineSpec::DEFAULT_TENANT) => snapshot.index.keys.signing.clone(),
            // Strangers can ask, and must not have keys made for names of their own.
            Some(tenant) if snapshot.pipelines().all(|pipeline| pipeline.spec.tenant_name() != tenant) => {
                self.base.value::<TenantKey>(tenant).await?.map(|key| key.public)
            }
            Some(tenant) => self.tenant_key(tenant).await?.map(|key| key.public),
        };
        pem.as_deref().map(PublicKey::from_pem).transpose()
    }

    pub(crate) async fn import_signing_key(&self, caller: &Caller, slug: Option<&str>, key: &SigningKey) -> Result<()> {
        let Some(slug) = slug else {
            caller.require_administrator("change the connector's signing key")?;
            let key = self.keys.signing.add(key.to_pem()).await?;
            return self.put_in_force(caller, key.name()).await.map(drop);
        };
        self.amend(caller, slug, "signing_key", None, |stored| {
            let signs =
                self.deliverer_kind(&stored.spec).is_some_and(|it| it.secret_keys().any(|it| it == SIGNING_KEY));
            if !signs || stored.from_code.is_some() {
                return Err(Error::invalid(format!("the deliverer of `{slug}` takes no signing key")));
            }
            self.keys.vault.seal_signing_key(&mut stored.spec, &key.to_pem())
        })
        .await
    }

    pub(crate) async fn rotate_signing_key(
        &self,
        caller: &Caller,
        slug: Option<&str>,
        algorithm: Option<Algorithm>,
    ) -> Result<PublicKey> {
        let old = self.public_key(caller, slug).await.ok().flatten();
        let fresh = || SigningKey::generate(algorithm.or(old.as_ref().map(PublicKey::algorithm)).unwrap_or_default());
        if slug.is_some() {
            let key = fresh();
            return self.import_signing_key(caller, slug, &key).await.map(|()| key.public_key().clone());
        }
        caller.require_administrator("change the connector's signing key")?;
        let in_force = self.snapshot().await?.index.keys.signing.clone();
        let key = self.keys.signing.successor(in_force.as_deref(), || Ok(fresh().to_pem())).await?;
        self.put_in_force(caller, key.name()).await
    }

    pub(crate) async fn import_tenant_key(&self, caller: &Caller, tenant: &str, key: &SigningKey) -> Result<()> {
        caller.require_administrator("change a tenant's signing key")?;
        check_name("tenant", tenant)?;
        if tenant == PipelineSpec::DEFAULT_TENANT {
            return self.import_signing_key(caller, None, key).await;
        }
        self.change_keys(caller, ("signing_key", &format!("{} for {tenant}", key.public_key().id())), |change| {
            change.writes.push(self.seal_tenant_key(tenant, &key.to_pem())?.write(tenant, Expect::Any));
            Ok(())
        })
        .await
    }

    pub(crate) async fn rotate_tenant_key(
        &self,
        caller: &Caller,
        tenant: &str,
        algorithm: Option<Algorithm>,
    ) -> Result<PublicKey> {
        if tenant == PipelineSpec::DEFAULT_TENANT {
            return self.rotate_signing_key(caller, None, algorithm).await;
        }
        let old = self.base.value::<TenantKey>(tenant).await?.and_then(|old| PublicKey::from_pem(&old.public).ok());
        let key = SigningKey::generate(algorithm.or(old.as_ref().map(PublicKey::algorithm)).unwrap_or_default());
        self.import_tenant_key(caller, tenant, &key).await.map(|()| key.public_key().clone())
    }

    async fn put_in_force(&self, caller: &Caller, name: String) -> Result<PublicKey> {
        let public = PublicKey::from_pem(&name)?;
        self.change_keys(caller, ("signing_key", &public.id()), |change| {
            change.in_force.signing = Some(name.clone());
            Ok(public.clone())
        })
        .await
    }

    async fn own_public_key(&self, pipeline: &PipelineRevision) -> Result<PublicKey> {
        let known = &self.keys.of_pipelines;
        if let Some((_, key)) = lock(known).get(&pipeline.key).filter(|(revision, _)| *revision == pipeline.revision) {
            return Ok(key.clone());
        }
        let spec = &pipeline.stored.spec;
        let settings = self.keys.vault.reveal(spec, "delivery", &spec.delivery.plugin, self.deliverer_kind(spec)).await;
        let settings = settings.map_err(|error| error.under("delivery").in_pipeline(&spec.slug))?;
        let key = SigningKey::from_pem(settings.0[SIGNING_KEY].as_str().unwrap_or_default())?.public_key().clone();
        lock(known).insert(pipeline.key, (pipeline.revision, key.clone()));
        Ok(key)
    }

    fn deliverer_kind(&self, spec: &PipelineSpec) -> Option<&Kind> {
        self.plugins.kind(Role::Deliverer, &spec.delivery.plugin.kind)
    }
}
