//! The master key, and the keys that sign deliveries.

use super::Connector;
use crate::Result;
#[cfg(feature = "signing")]
use crate::crypto::{Algorithm, PublicKey, SigningKey};
#[cfg(feature = "signing")]
use crate::engine::access::AccessRole::{Admin, Operator};
use crate::engine::catalog::MasterRotation;
use crate::secret::MasterKey;

impl Connector {
    /// Encrypts every stored secret again under a new master key, all or none.
    ///
    /// With `None`, the new key is made in the folder of [`keys_in`](crate::engine::Builder::keys_in), or else is the
    /// first that the builder was given. Running processes follow at once if they share that folder or were given the
    /// key. Others can neither open nor store a secret until they are started with it.
    pub async fn rotate_master_key(&self, new: Option<MasterKey>) -> Result<MasterRotation> {
        self.catalog.replace_master_key(&self.caller, new, false).await
    }

    /// As [`rotate_master_key`](Self::rotate_master_key), when the old key is lost. Secrets that cannot be opened are
    /// left as they are.
    pub async fn abandon_master_key(&self, new: Option<MasterKey>) -> Result<MasterRotation> {
        self.catalog.replace_master_key(&self.caller, new, true).await
    }

    /// The public half of the key that signs for a pipeline or, with no slug, for this handle's tenant.
    ///
    /// A tenant that has neither a pipeline nor an imported key has none.
    #[cfg(feature = "signing")]
    pub async fn public_key(&self, pipeline: Option<&str>) -> Result<Option<PublicKey>> {
        self.catalog.public_key(&self.caller, pipeline).await
    }

    /// Signs with this key from now on: for one pipeline, or for all of the default tenant that have none.
    ///
    /// Give the receiver its public half first. A pipeline's key is stored like its other secrets. The connector's goes
    /// into the folder of [`keys_in`](crate::engine::Builder::keys_in); a process that neither shares that folder nor
    /// was given the key signs nothing until it is started with it.
    #[cfg(feature = "signing")]
    pub async fn import_signing_key(&self, pipeline: Option<&str>, key: &SigningKey) -> Result<()> {
        self.catalog.import_signing_key(self.caller.require(Operator)?, pipeline, key).await
    }

    /// Makes a new key and signs with it at once, as [`import_signing_key`](Self::import_signing_key) does.
    /// With no algorithm named, it is that of the old key.
    ///
    /// If the connector's keys were given to the builder, none is made: the first of them is put in force.
    #[cfg(feature = "signing")]
    pub async fn rotate_signing_key(&self, pipeline: Option<&str>, algorithm: Option<Algorithm>) -> Result<PublicKey> {
        self.catalog.rotate_signing_key(self.caller.require(Operator)?, pipeline, algorithm).await
    }

    /// Signs with this key from now on, for those of a tenant's pipelines that have none of their own.
    #[cfg(feature = "signing")]
    pub async fn import_tenant_key(&self, tenant: &str, key: &SigningKey) -> Result<()> {
        self.catalog.import_tenant_key(&self.caller, tenant, key).await
    }

    /// Makes a new key for a tenant, and signs with it at once. With no algorithm named, it is that of the old key.
    #[cfg(feature = "signing")]
    pub async fn rotate_tenant_key(&self, tenant: &str, algorithm: Option<Algorithm>) -> Result<PublicKey> {
        self.catalog.rotate_tenant_key(self.caller.require(Admin)?, tenant, algorithm).await
    }
}
