//! The keys under which erased ids are remembered. They are sealed with the master key, and outlast its rotations.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ActiveKeys, Keys};
use crate::Result;
use crate::engine::access::random_token;
use crate::engine::catalog::secrets::Vault;
use crate::model::Digest;
use crate::rules::TombstoneKeys;
use crate::secret::{KeyFiles, MasterKey};
use crate::task::lock;

const PLACE: &str = "//tombstones";
/// A copy of the secret key, so that erasures outlast a lost master key too.
const SPARE_FILE: (&str, &str) = ("erasure", "key");

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredKeys {
    open: Digest,
    /// Made by the first process that has the master key.
    secret: Option<SecretKey>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SecretKey {
    fingerprint: Digest,
    sealed: Value,
}

fn new_key() -> Result<Digest> {
    random_token()?.expose().parse()
}

impl Keys {
    pub(crate) fn tombstone_keys(&self) -> TombstoneKeys {
        *lock(&self.tombstones)
    }

    /// Makes those that are missing, as far as this process can, and returns the ones that it has.
    pub(crate) fn make_tombstone_keys(&self, in_force: &mut ActiveKeys) -> Result<TombstoneKeys> {
        let mut stored = in_force.tombstones.take().unwrap_or(StoredKeys { open: new_key()?, secret: None });
        if stored.secret.is_none() && self.vault.can_seal() {
            let key = new_key()?;
            let sealed = self.vault.seal(&key.to_string().into(), PLACE)?;
            stored.secret = Some(SecretKey { fingerprint: Digest::of(key.0), sealed });
        }
        Ok(self.opened(in_force.tombstones.insert(stored)))
    }

    pub(super) fn follow_tombstone_keys(&self, in_force: &ActiveKeys) {
        let keys = in_force.tombstones.as_ref().map(|stored| self.opened(stored)).unwrap_or_default();
        *lock(&self.tombstones) = keys;
    }

    /// A process that has missed a rotation of the master key keeps the key that it has opened.
    fn opened(&self, stored: &StoredKeys) -> TombstoneKeys {
        let open = |secret: &SecretKey| {
            let known = self.tombstone_keys().secret.filter(|key| Digest::of(key.0) == secret.fingerprint);
            known.or_else(|| self.vault.open(&secret.sealed, PLACE).ok()?.expose().parse().ok())
        };
        TombstoneKeys { open: stored.open, secret: stored.secret.as_ref().and_then(open) }
    }

    /// Seals the secret key under another master key. Returns whether it is lost, and was replaced.
    pub(crate) fn reseal_secret_key(&self, keys: &mut ActiveKeys, new: &MasterKey, spares: &[Digest]) -> Result<bool> {
        let Some(stored) = &mut keys.tombstones else { return Ok(false) };
        let fingerprint = stored.secret.as_ref().map(|secret| secret.fingerprint);
        let spare = spares.iter().copied().find(|key| Some(Digest::of(key.0)) == fingerprint);
        let found = self.opened(stored).secret.or(spare);
        let key = found.map_or_else(new_key, Ok)?;
        let sealed = Vault::seal_with(new, &key.to_string().into(), PLACE)?;
        stored.secret = Some(SecretKey { fingerprint: Digest::of(key.0), sealed });
        Ok(fingerprint.is_some() && found.is_none())
    }

    fn spare_files(&self) -> Option<KeyFiles> {
        self.master.files().map(|master| KeyFiles::new(master.folder().to_owned(), SPARE_FILE))
    }

    pub(crate) async fn spare_tombstone_keys(&self) -> Result<Vec<Digest>> {
        let Some(files) = self.spare_files() else { return Ok(Vec::new()) };
        Ok(files.read().await?.iter().filter_map(|(_, text)| text.expose().trim().parse().ok()).collect())
    }

    /// Puts a copy of the secret key beside the master key, if that is kept in a folder that can be written.
    pub(crate) async fn keep_spare_tombstone_key(&self) {
        let (Some(files), Some(key)) = (self.spare_files(), self.tombstone_keys().secret) else { return };
        if self.spare_tombstone_keys().await.is_ok_and(|spares| !spares.contains(&key))
            && let Err(error) = files.write_next(key.to_string().into()).await
        {
            tracing::warn!(%error, "erased ids would not be recognised if the master key were lost");
        }
    }
}
