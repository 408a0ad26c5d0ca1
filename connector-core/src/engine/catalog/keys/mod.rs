//! The deployment's master key and signing key.
//!
//! A process may hold several of each. The database names the one that is in force, in the catalog's index, so a
//! change reaches every process together with the pipelines that it affects.

mod ring;
mod tombstones;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub(crate) use ring::Key;
use ring::Ring;
use tombstones::StoredKeys;

use super::secrets::Vault;
use crate::model::Failure;
use crate::rules::TombstoneKeys;
use crate::secret::MasterKey;
use crate::signer::Signer;
use crate::task::lock;
use crate::{Error, Result};

/// What the database knows of the keys in force. What is secret is sealed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ActiveKeys {
    /// The master key's fingerprint.
    pub(crate) master: Option<String>,
    /// The signing key's public half, as PEM.
    pub(crate) signing: Option<String>,
    /// Absent until a release after 0.1 has opened the database.
    #[serde(default)]
    pub(crate) tombstones: Option<StoredKeys>,
}

/// What the builder was told about keys.
#[derive(Default)]
pub(crate) struct KeySources {
    pub(crate) master: Vec<MasterKey>,
    pub(crate) signing: Vec<Arc<dyn Signer>>,
    pub(crate) folder: Option<PathBuf>,
    pub(crate) allow_missing: bool,
    pub(crate) make_none: bool,
}

/// The keys that this process holds.
#[derive(Default)]
pub(crate) struct Keys {
    pub(crate) vault: Vault,
    pub(crate) master: Ring<MasterKey>,
    pub(crate) signing: Ring<Arc<dyn Signer>>,
    signer: Mutex<Option<Arc<dyn Signer>>>,
    tombstones: Mutex<TombstoneKeys>,
    /// The public halves of pipelines' own keys, by revision. Strangers can ask for them, and must not reach a secret store.
    #[cfg(feature = "signing")]
    pub(super) of_pipelines:
        Mutex<std::collections::HashMap<crate::model::PipelineKey, (u64, crate::crypto::PublicKey)>>,
}

impl Keys {
    pub(crate) fn new(vault: Vault) -> Self {
        Self { vault, ..Self::default() }
    }

    /// Follows a change of the keys in force, which another process may have made.
    pub(super) async fn follow(&self, in_force: &ActiveKeys) {
        let Keys { master, signing, signer, .. } = self;
        if let Err(error) = master.read_folder().await.and(signing.read_folder().await) {
            tracing::warn!(%error, "the keys changed, and their folder cannot be read");
        }
        self.vault.set_keys(master.all(), in_force.master.clone());
        self.follow_tombstone_keys(in_force);
        let reason = "this process lacks the signing key that is in force; start it again with that key";
        let absent =
            |public: &str| Arc::new(MissingKey { public: public.into(), reason: reason.into() }) as Arc<dyn Signer>;
        *lock(signer) = in_force.signing.as_deref().map(|it| signing.find(it).unwrap_or_else(|| absent(it)));
    }

    pub(super) fn default_signer(&self) -> Option<Arc<dyn Signer>> {
        lock(&self.signer).clone()
    }
}

/// Stands in for a signing key that this process lacks, so that records wait and none goes out under another.
pub(super) struct MissingKey {
    pub(super) public: String,
    pub(crate) reason: String,
}

#[async_trait]
impl Signer for MissingKey {
    fn algorithm(&self) -> &str {
        "none"
    }

    fn public_key_pem(&self) -> String {
        self.public.clone()
    }

    async fn sign(&self, _: &[u8]) -> Result<Vec<u8>, Failure> {
        Err(Failure::blocked(&self.reason))
    }
}

/// A problem with the deployment's keys, which belongs to no setting of a pipeline.
pub(super) fn wrong(message: impl std::fmt::Display) -> Error {
    Error::setting("", message)
}
