//! The keys of one kind that this process holds.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::wrong;
use crate::Result;
use crate::secret::{KeyFiles, MasterKey, Secret};
use crate::signer::Signer;
use crate::task::lock;

pub(crate) trait Key: Clone {
    /// What users call it.
    const NOUN: &str;
    /// The stem and the extension of its files.
    const FILE: (&str, &str);
    /// What to do when it is gone for good.
    const IF_LOST: &str;

    /// How the database names it.
    fn name(&self) -> String;
    fn from_text(text: &str) -> Result<Self>;
    fn generate_text() -> Result<Secret>;
}

impl Key for MasterKey {
    const NOUN: &str = "master key";
    const FILE: (&str, &str) = ("master", "key");
    const IF_LOST: &str = "run `connector keys rotate-master --lost`, and give the secrets again";

    fn name(&self) -> String {
        self.fingerprint().to_owned()
    }

    fn from_text(text: &str) -> Result<Self> {
        text.parse()
    }

    fn generate_text() -> Result<Secret> {
        Ok(Self::generate()?.to_text())
    }
}

impl Key for Arc<dyn Signer> {
    const NOUN: &str = "signing key";
    const FILE: (&str, &str) = ("signing", "pem");
    const IF_LOST: &str = "run `connector keys rotate`, and give the new public key to the receivers";

    /// Its public half, on one line so that wrapping makes no difference.
    fn name(&self) -> String {
        self.public_key_pem().trim().replace(['\r', '\n'], "")
    }

    #[cfg(feature = "signing")]
    fn from_text(text: &str) -> Result<Self> {
        Ok(Arc::new(crate::crypto::SigningKey::from_pem(text)?))
    }

    #[cfg(feature = "signing")]
    fn generate_text() -> Result<Secret> {
        Ok(crate::crypto::SigningKey::generate(Default::default()).to_pem())
    }

    #[cfg(not(feature = "signing"))]
    fn from_text(_: &str) -> Result<Self> {
        Err(wrong("this needs the `signing` feature of connector-core"))
    }

    #[cfg(not(feature = "signing"))]
    fn generate_text() -> Result<Secret> {
        Err(wrong("this needs the `signing` feature of connector-core"))
    }
}

pub(crate) struct Ring<K> {
    /// The newest first.
    held: Mutex<Vec<K>>,
    /// `None` if the keys were given outright.
    files: Mutex<Option<KeyFiles>>,
}

impl<K> Default for Ring<K> {
    fn default() -> Self {
        Self { held: Mutex::default(), files: Mutex::default() }
    }
}

impl<K: Key> Ring<K> {
    pub(crate) fn fill(&self, given: Vec<K>, folder: Option<PathBuf>) {
        *lock(&self.files) = folder.filter(|_| given.is_empty()).map(|folder| KeyFiles::new(folder, K::FILE));
        *lock(&self.held) = given;
    }

    pub(crate) fn files(&self) -> Option<KeyFiles> {
        lock(&self.files).clone()
    }

    pub(crate) fn all(&self) -> Vec<K> {
        lock(&self.held).clone()
    }

    pub(crate) fn find(&self, name: &str) -> Option<K> {
        self.all().into_iter().find(|key| key.name() == name)
    }

    pub(crate) async fn read_folder(&self) -> Result<()> {
        let Some(files) = self.files() else { return Ok(()) };
        let read = |(path, text): (PathBuf, Secret)| {
            K::from_text(text.expose()).map_err(|error| wrong(format!("{} holds no key: {error}", path.display())))
        };
        let keys = files.read().await?.into_iter().map(read).collect::<Result<_>>()?;
        *lock(&self.held) = keys;
        Ok(())
    }

    /// Fails if this process is meant to have such a key, and has not the one in force.
    pub(crate) fn require(&self, in_force: Option<&str>) -> Result<()> {
        if in_force.is_none_or(|name| self.find(name).is_some()) {
            return Ok(());
        }
        let noun = K::NOUN;
        let lost = K::IF_LOST;
        let cause = match self.files() {
            Some(files) => format!("the {noun} of this database is not in {}", files.folder().display()),
            None if self.all().is_empty() => return Ok(()),
            None => format!("the {noun} that was given is not the one of this database"),
        };
        Err(wrong(format!("{cause}; every process on one database needs the same one. If it is lost, {lost}")))
    }

    /// The name of the key that a new database should get. An empty folder is given one if it `may_make` it.
    pub(crate) async fn name_first(&self, may_make: bool) -> Result<Option<String>> {
        if let Some(files) = self.files().filter(|_| may_make && self.all().is_empty()) {
            files.write_first(K::generate_text()?).await?;
            self.read_folder().await?;
        }
        Ok(self.all().first().map(Key::name))
    }

    /// Takes in a key that is about to be put in force. In a folder, it is on disk first.
    pub(crate) async fn add(&self, text: Secret) -> Result<K> {
        let key = K::from_text(text.expose())?;
        if self.find(&key.name()).is_none() {
            if let Some(files) = self.files() {
                files.write_next(text).await?;
            }
            lock(&self.held).insert(0, key.clone());
        }
        Ok(key)
    }

    /// The key to rotate to when the caller names none: a new one in the folder, or else the first that was given.
    pub(crate) async fn successor(&self, in_force: Option<&str>, fresh: impl FnOnce() -> Result<Secret>) -> Result<K> {
        if self.files().is_some() {
            return self.add(fresh()?).await;
        }
        self.all().into_iter().next().filter(|first| Some(&*first.name()) != in_force).ok_or_else(|| {
            let noun = K::NOUN;
            wrong(format!("the {noun} is not kept in a folder, so a new one would be lost; give the new key yourself"))
        })
    }
}
