//! The deployment's master key and signing key.
//!
//! A process may hold several of each. The database names the one that is in force, in the catalog's index, so a
//! change reaches every process together with the pipelines that it affects.

mod master;
mod ring;
#[cfg(feature = "signing")]
mod signing;
mod tenants;
mod tombstones;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use self::master::MasterRotation;
use self::ring::Ring;
use super::catalog::Stored;
use super::deliver::clear_backoff;
use super::documents::{Kept, Revised};
use super::{Builder, Connector};
use crate::error::Problems;
use crate::model::Failure;
use crate::rules::TombstoneKeys;
use crate::secret::MasterKey;
use crate::signer::Signer;
use crate::store::{Commit, DocumentWrite, Expect};
use crate::task::{Tries, lock};
use crate::{Error, Result};

/// What the database knows of the keys in force. What is secret is sealed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct InForce {
    /// The master key's fingerprint.
    master: Option<String>,
    /// The signing key's public half, as PEM.
    signing: Option<String>,
    /// Absent until a release after 0.1 has opened the database.
    #[serde(default)]
    pub(super) tombstones: Option<tombstones::StoredKeys>,
}

/// What the builder was told about keys.
#[derive(Default)]
pub(super) struct KeySources {
    master: Vec<MasterKey>,
    signing: Vec<Arc<dyn Signer>>,
    folder: Option<PathBuf>,
    allow_missing: bool,
    make_none: bool,
}

#[derive(Default)]
pub(super) struct Keys {
    master: Ring<MasterKey>,
    signing: Ring<Arc<dyn Signer>>,
    signer: Mutex<Option<Arc<dyn Signer>>>,
    tombstones: Mutex<TombstoneKeys>,
    #[cfg(feature = "signing")]
    of_pipelines: signing::PipelineKeys,
}

impl Builder {
    /// Keeps the master key and the signing key in this folder, and makes them there if the database has none yet.
    ///
    /// Only their owner can read the files. A kind of key that is given by [`master_key`](Self::master_key) or
    /// [`signing_key`](Self::signing_key) is neither looked for nor made there.
    pub fn keys_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.keys.folder = Some(folder.into());
        self
    }

    /// Encrypts stored secrets with this key.
    ///
    /// Ahead of a rotation, give the new key and then the old: the database says which is in force.
    pub fn master_key(mut self, key: MasterKey) -> Self {
        self.keys.master.push(key);
        self
    }

    /// Signs deliveries with this key, unless a pipeline has its own.
    ///
    /// Ahead of a rotation, give the new key and then the old: the database says which is in force.
    pub fn signing_key(mut self, key: impl Signer) -> Self {
        self.keys.signing.push(Arc::new(key));
        self
    }

    /// Uses the keys that are in the folder of [`keys_in`](Self::keys_in), but makes none there.
    pub fn make_no_keys(mut self) -> Self {
        self.keys.make_none = true;
        self
    }

    /// Builds even if this process lacks the keys that are in force, so that lost ones can be replaced.
    /// Whatever needs a missing key still fails.
    pub fn allow_missing_keys(mut self) -> Self {
        self.keys.allow_missing = true;
        self
    }
}

impl Connector {
    /// Checks this process's keys against the database. The first process puts its own in force.
    pub(super) async fn load_keys(&self, sources: KeySources) -> Result<()> {
        let Keys { master, signing, .. } = &self.shared.keys;
        master.fill(sources.master, sources.folder.clone());
        signing.fill(sources.signing, sources.folder.filter(|_| cfg!(feature = "signing")));
        let mut tries = Tries::default();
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
                || tries.settle(self.commit_pipelines(&snapshot, &index, Commit::default()).await).await?.is_some()
            {
                return Ok(());
            }
        }
    }

    /// Follows a change of the keys in force, which another process may have made.
    pub(super) async fn follow_keys(&self, in_force: &InForce) {
        let Keys { master, signing, signer, .. } = &self.shared.keys;
        if let Err(error) = master.read_folder().await.and(signing.read_folder().await) {
            tracing::warn!(%error, "the keys changed, and their folder cannot be read");
        }
        self.shared.vault.set_keys(master.all(), in_force.master.clone());
        self.follow_tombstone_keys(in_force);
        let reason = "this process lacks the signing key that is in force; start it again with that key";
        let absent =
            |public: &str| Arc::new(Absent { public: public.into(), reason: reason.into() }) as Arc<dyn Signer>;
        *lock(signer) = in_force.signing.as_deref().map(|it| signing.find(it).unwrap_or_else(|| absent(it)));
    }

    fn default_signer(&self) -> Option<Arc<dyn Signer>> {
        lock(&self.shared.keys.signer).clone()
    }

    /// Changes the keys in force and, in the same commit, writes every pipeline anew so that all processes rebuild it.
    async fn change_keys<T>(
        &self,
        (action, detail): (&str, &str),
        change: impl Fn(KeyChange<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut tries = Tries::default();
        loop {
            let snapshot = self.snapshot().await?;
            let mut index = snapshot.index.clone();
            let mut pipelines: Vec<_> = snapshot.entries().map(|entry| entry.stored.clone()).collect();
            let (tenants, mut documents) = (self.documents("").await?, Vec::new());
            let outcome = change(KeyChange {
                in_force: &mut index.keys,
                pipelines: &mut pipelines,
                tenants,
                writes: &mut documents,
            })?;
            let writes = pipelines.iter().flat_map(|it| [it.write(&it.spec.slug, Expect::Any), clear_backoff(it.key)]);
            documents.extend(writes);
            let entries = vec![self.audit(None, action, detail)];
            let commit = Commit { documents, entries, ..Commit::default() };
            if tries.settle(self.commit_pipelines(&snapshot, &index, commit).await).await?.is_some() {
                return Ok(outcome);
            }
        }
    }
}

/// What a change of keys works on.
struct KeyChange<'a> {
    in_force: &'a mut InForce,
    pipelines: &'a mut [Stored],
    tenants: Vec<Revised<tenants::TenantKey>>,
    writes: &'a mut Vec<DocumentWrite>,
}

/// Stands in for a signing key that this process lacks, so that records wait and none goes out under another.
struct Absent {
    public: String,
    reason: String,
}

#[async_trait]
impl Signer for Absent {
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
fn wrong(message: impl std::fmt::Display) -> Error {
    Error::setting("", message)
}
