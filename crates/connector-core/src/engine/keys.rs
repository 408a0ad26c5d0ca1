//! The deployment's master key and signing key.

use std::sync::{Arc, Mutex};

use super::{Builder, Connector, lock};
use crate::Result;
use crate::secret::MasterKey;
use crate::signer::Signer;

/// The keys that the builder was given.
#[derive(Default)]
pub(super) struct KeySources {
    master: Vec<MasterKey>,
    signer: Option<Arc<dyn Signer>>,
}

#[derive(Default)]
pub(super) struct Keys {
    signer: Mutex<Option<Arc<dyn Signer>>>,
}

impl Builder {
    /// Encrypts stored secrets with this key. Further keys only decrypt.
    pub fn master_key(mut self, key: MasterKey) -> Self {
        self.keys.master.push(key);
        self
    }

    /// Signs deliveries with this key, unless a pipeline has its own.
    pub fn signing_key(mut self, key: impl Signer) -> Self {
        self.keys.signer = Some(Arc::new(key));
        self
    }
}

impl Connector {
    pub(super) async fn load_keys(&self, sources: KeySources) -> Result<()> {
        self.shared.vault.set_keys(sources.master);
        *lock(&self.shared.keys.signer) = sources.signer;
        Ok(())
    }

    /// Asked whenever a pipeline is built.
    pub(super) async fn default_signer(&self) -> Result<Option<Arc<dyn Signer>>> {
        Ok(lock(&self.shared.keys.signer).clone())
    }
}
