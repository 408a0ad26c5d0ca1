//! Seals the secrets in settings on their way into the database, and opens them for the plugins.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::{Value, json};

use super::slots::{SEALED, SEALED_BY, Slot, destinations, is_sealed, slots};
use super::store::{Environment, Files};
use super::{MasterKey, Secret, SecretStore};
use crate::error::Problems;
use crate::model::{PipelineSpec, PluginSpec, Settings};
use crate::plugin::{Kind, Plugins};
use crate::{Error, Result};

/// It never leaves us, so it may stay when the receiver's address changes.
pub(crate) const SIGNING_KEY: &str = "signing_key";

/// Who is saving settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Editor {
    Administrator,
    Tenant,
}

pub(crate) struct Vault {
    /// The keys that this process holds, and the fingerprint of the one in force. That one seals, and all open.
    keys: RwLock<(Vec<MasterKey>, Option<String>)>,
    stores: BTreeMap<String, Arc<dyn SecretStore>>,
}

impl Default for Vault {
    fn default() -> Self {
        let mut vault = Self { keys: RwLock::default(), stores: BTreeMap::new() };
        vault.add_store("env", Arc::new(Environment));
        vault.add_store("file", Arc::new(Files));
        vault
    }
}

/// Binds a sealed secret to its pipeline and key, so that one copied elsewhere in the database does not open.
fn place(spec: &PipelineSpec, key: &str) -> String {
    format!("{}/{}/{key}", spec.tenant_name(), spec.slug)
}

fn seal_with(key: &MasterKey, secret: &Secret, place: &str) -> Result<Value> {
    Ok(json!({ SEALED: key.seal(secret, place)?, SEALED_BY: key.fingerprint() }))
}

impl Vault {
    pub(crate) fn add_store(&mut self, name: &str, store: Arc<dyn SecretStore>) {
        self.stores.insert(name.to_owned(), store);
    }

    pub(crate) fn set_keys(&self, held: Vec<MasterKey>, in_force: Option<String>) {
        *self.keys.write().unwrap_or_else(PoisonError::into_inner) = (held, in_force);
    }

    fn key(&self, fingerprint: &str) -> Option<MasterKey> {
        let keys = self.keys.read().unwrap_or_else(PoisonError::into_inner);
        keys.0.iter().find(|key| key.fingerprint() == fingerprint).cloned()
    }

    /// The stored form of a secret that belongs in `place`.
    fn seal(&self, secret: &Secret, place: &str) -> Result<Value> {
        let in_force = self.keys.read().unwrap_or_else(PoisonError::into_inner).1.clone().ok_or_else(|| {
            let mend = "give the builder `keys_in` or `master_key`, or write a reference such as { env: NAME }";
            Error::setting("", format!("there is no master key to encrypt this secret with; {mend}"))
        })?;
        let key = self.key(&in_force).ok_or_else(|| {
            Error::setting("", format!("this process lacks master key {in_force}; start it again with that key"))
        })?;
        seal_with(&key, secret, place)
    }

    fn open(&self, stored: &Value, place: &str) -> Result<Secret> {
        let fingerprint = stored[SEALED_BY].as_str().unwrap_or_default();
        let key = self.key(fingerprint).ok_or_else(|| {
            let mend = "start with that key, or give the secret again";
            Error::setting(
                "",
                format!("it is encrypted with master key {fingerprint}, which this process lacks; {mend}"),
            )
        })?;
        let opened = stored[SEALED].as_str().and_then(|sealed| key.open(sealed, place));
        opened.ok_or_else(|| Error::setting("", "the stored secret is damaged; give it again"))
    }

    /// Seals a pipeline's stored secrets again under `new`. Returns how many, and why any could not be opened.
    pub(crate) fn reseal(&self, spec: &mut PipelineSpec, new: &MasterKey) -> Result<(usize, Option<Error>)> {
        let (owner, mut resealed, mut unopened) = (spec.clone(), 0, Problems::default());
        for Slot { path, plugin, .. } in slots(spec) {
            for (key, value) in plugin.settings.0.iter_mut().filter(|(_, value)| is_sealed(value)) {
                let key = format!("{path}.{key}");
                let place = place(&owner, &key);
                let opened = self.open(value, &place).map_err(|error| error.under(&key).in_pipeline(&owner.slug));
                if let Some(secret) = unopened.take(opened)? {
                    *value = seal_with(new, &secret, &place)?;
                    resealed += 1;
                }
            }
        }
        Ok((resealed, unopened.finish().err()))
    }

    /// Gives a stored pipeline this key of its own.
    #[cfg(feature = "signing")]
    pub(crate) fn seal_signing_key(&self, spec: &mut PipelineSpec, pem: &Secret) -> Result<()> {
        let sealed = self.seal(pem, &place(spec, &format!("delivery.{SIGNING_KEY}")))?;
        spec.delivery.plugin.settings.0.insert(SIGNING_KEY.to_owned(), sealed);
        Ok(())
    }

    /// Turns an edit into what is stored: new secrets are sealed, and empty or absent ones keep their stored value.
    pub(crate) fn seal_edit(
        &self,
        spec: &mut PipelineSpec,
        stored: Option<&PipelineSpec>,
        plugins: &Plugins,
        editor: Editor,
    ) -> Result<()> {
        let edit = spec.clone();
        let mut before = stored.cloned().unwrap_or_default();
        let before: BTreeMap<_, _> = slots(&mut before).map(|slot| (slot.path, slot.plugin.clone())).collect();
        let mut problems = Problems::default();
        for Slot { path, role, plugin } in slots(spec) {
            let Some(kind) = plugins.kind(role, &plugin.kind) else { continue };
            let old = before.get(path).filter(|old| old.kind == plugin.kind);
            let moved = stored.is_some_and(|stored| destinations(&edit, path) != destinations(stored, path));
            // It would be hidden from reads, and hold up a rotation of the master key.
            for (name, value) in &plugin.settings.0 {
                let mend = format!("`{SEALED}` beside `{SEALED_BY}` marks a stored secret; use another name");
                problems.require(!is_sealed(value), &format!("{path}.{name}"), mend);
            }
            for name in kind.secret_keys() {
                let key = format!("{path}.{name}");
                let given = plugin.settings.0.remove(name).unwrap_or_default();
                let kept = old.and_then(|old| old.settings.0.get(name));
                let value = self
                    .stored_form(given, kept, moved && name != SIGNING_KEY, &place(&edit, &key))
                    .and_then(|value| value.map(|value| self.permit(value, editor)).transpose());
                if let Some(Some(value)) = problems.take(value.map_err(|error| error.under(&key)))? {
                    plugin.settings.0.insert(name.to_owned(), value);
                }
            }
        }
        problems.finish()
    }

    fn stored_form(&self, given: Value, kept: Option<&Value>, moved: bool, place: &str) -> Result<Option<Value>> {
        match given {
            empty if empty.is_null() || empty == "" => match kept {
                Some(_) if moved => {
                    Err(Error::setting("", "the address changed, and a stored secret does not follow; give it again"))
                }
                _ => Ok(kept.cloned()),
            },
            Value::String(text) => match kept {
                Some(kept) if self.open(kept, place).is_ok_and(|old| old.expose() == text) => Ok(Some(kept.clone())),
                _ => self.seal(&text.into(), place).map(Some),
            },
            clear if clear == json!({ "clear": true }) => Ok(None),
            reference => self.reference(&reference).map(|_| ()).map(|()| Some(reference)),
        }
    }

    fn permit(&self, value: Value, editor: Editor) -> Result<Value> {
        if editor == Editor::Tenant && self.reference(&value).is_ok_and(|(store, _)| !store.serves_tenants()) {
            let mend = "this kind of reference is for the deployment's administrator; give the secret itself";
            return Err(Error::setting("", mend));
        }
        Ok(value)
    }

    fn reference<'a>(&self, value: &'a Value) -> Result<(&dyn SecretStore, &'a str)> {
        let only = value.as_object().filter(|members| members.len() == 1).and_then(|members| members.iter().next());
        only.and_then(|(store, name)| Some((&**self.stores.get(store)?, name.as_str()?))).ok_or_else(|| {
            let forms: Vec<_> = self.stores.keys().map(|store| format!("{{ {store}: ... }}")).collect();
            Error::setting("", format!("a secret is text in quotes, or one of {}", forms.join(", ")))
        })
    }

    /// The settings of the plugin at `path`, with every secret plain. The keys in an error are relative to them.
    pub(crate) async fn reveal(
        &self,
        spec: &PipelineSpec,
        path: &str,
        plugin: &PluginSpec,
        kind: Option<&Kind>,
    ) -> Result<Settings> {
        let mut settings = plugin.settings.clone();
        let names: Vec<&str> = kind.into_iter().flat_map(Kind::secret_keys).collect();
        for name in names {
            let Some(value) = settings.0.get_mut(name).filter(|value| value.is_object()) else { continue };
            let secret = if is_sealed(value) {
                self.open(value, &place(spec, &format!("{path}.{name}")))
            } else {
                self.resolve(value, spec.tenant_name()).await
            };
            *value = secret.map_err(|error| error.under(name))?.expose().into();
        }
        Ok(settings)
    }

    async fn resolve(&self, reference: &Value, tenant: &str) -> Result<Secret> {
        let (store, name) = self.reference(reference)?;
        let secret = store.resolve(tenant, name).await.map_err(|failure| Error::setting("", failure))?;
        if secret.expose().is_empty() {
            return Err(Error::setting("", format!("the secret that `{name}` refers to is empty; give it a value")));
        }
        Ok(secret)
    }
}
