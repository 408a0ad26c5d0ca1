//! Seals the secrets in settings on their way into the database, and opens them for the plugins.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use serde_json::{Value, json};

use super::named::{Named, SEALED, SEALED_BY, is_sealed, named_values, plain_credentials, refuse_plain_credentials};
use super::slots::{Slot, destinations, sealed_values, slots};
use crate::engine::access::Caller;
use crate::error::Problems;
use crate::model::{PipelineSpec, PluginSpec, Settings};
use crate::plugin::{Kind, Plugins};
use crate::secret::marks::{TEXT, WAS_PLAIN};
use crate::secret::{Environment, Files, MasterKey, Secret, SecretStore};
use crate::{Error, Result};

/// It never leaves us, so it may stay when the receiver's address changes.
pub(crate) const SIGNING_KEY: &str = "signing_key";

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

impl Vault {
    pub(crate) fn seal_with(key: &MasterKey, secret: &Secret, place: &str) -> Result<Value> {
        Ok(json!({ SEALED: key.seal(secret, place)?, SEALED_BY: key.fingerprint() }))
    }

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

    /// Whether this process holds the master key that is in force.
    pub(crate) fn can_seal(&self) -> bool {
        let in_force = self.keys.read().unwrap_or_else(PoisonError::into_inner).1.clone();
        in_force.is_some_and(|fingerprint| self.key(&fingerprint).is_some())
    }

    /// The stored form of a secret that belongs in `place`.
    pub(crate) fn seal(&self, secret: &Secret, place: &str) -> Result<Value> {
        let in_force = self.keys.read().unwrap_or_else(PoisonError::into_inner).1.clone().ok_or_else(|| {
            let hint = "give the builder `keys_in` or `master_key`, or write a reference such as { env: NAME }";
            Error::setting("", format!("there is no master key to encrypt this secret with; {hint}"))
        })?;
        let key = self.key(&in_force).ok_or_else(|| {
            Error::setting("", format!("this process lacks master key {in_force}; start it again with that key"))
        })?;
        Self::seal_with(&key, secret, place)
    }

    pub(crate) fn open(&self, stored: &Value, place: &str) -> Result<Secret> {
        let fingerprint = stored[SEALED_BY].as_str().unwrap_or_default();
        let key = self.key(fingerprint).ok_or_else(|| {
            let hint = "start with that key, or give the secret again";
            let message = format!("it is encrypted with master key {fingerprint}, which this process lacks; {hint}");
            Error::setting("", message)
        })?;
        let opened = stored[SEALED].as_str().and_then(|sealed| key.open(sealed, place));
        opened.ok_or_else(|| Error::setting("", "the stored secret is damaged; give it again"))
    }

    /// Seals a pipeline's stored secrets again under `new`. Returns how many, and why any could not be opened.
    pub(crate) fn reseal(&self, spec: &mut PipelineSpec, new: &MasterKey) -> Result<(usize, Option<Error>)> {
        let owner = spec.clone();
        let mut resealed = 0;
        let mut unopened = Problems::default();
        for Slot { path, plugin, .. } in slots(spec) {
            for (key, value) in sealed_values(plugin) {
                let key = format!("{path}.{key}");
                let place = place(&owner, &key);
                let opened = self.open(value, &place).map_err(|error| error.under(&key).in_pipeline(&owner.slug));
                if let Some(secret) = unopened.take(opened)? {
                    value[SEALED] = new.seal(&secret, &place)?.into();
                    value[SEALED_BY] = new.fingerprint().into();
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
        caller: &Caller,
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
            for (name, _) in sealed_values(plugin) {
                let hint = format!("`{SEALED}` beside `{SEALED_BY}` marks a stored secret; use another name");
                problems.require(false, &format!("{path}.{name}"), hint);
            }
            refuse_plain_credentials(path, plugin, kind, &mut problems);
            let store = |key: &str, given: Value, kept: Option<&Value>, moved: bool| {
                let value = self.stored_form(given, kept, moved, &place(&edit, key));
                let value = value.and_then(|value| value.map(|value| self.permit(value, caller)).transpose());
                value.map_err(|error| error.under(key))
            };
            for name in kind.secret_keys() {
                let key = format!("{path}.{name}");
                let given = plugin.settings.0.remove(name).unwrap_or_default();
                let kept = old.and_then(|old| old.settings.0.get(name));
                if let Some(Some(value)) = problems.take(store(&key, given, kept, moved && name != SIGNING_KEY))? {
                    plugin.settings.0.insert(name.to_owned(), value);
                }
            }
            let mut old_settings = old.map(|old| old.settings.clone()).unwrap_or_default();
            let old_values = named_values(&mut old_settings, kind);
            for Named { key, value, .. } in
                named_values(&mut plugin.settings, kind).into_iter().filter(Named::is_secret)
            {
                let kept = old_values.iter().find(|old| old.key == key && old.is_secret()).map(|old| &*old.value);
                let key = format!("{path}.{key}");
                let empty = || Error::setting(&key, "this secret has no value; give it one, or remove it");
                let stored = store(&key, value.take(), kept, moved).and_then(|stored| stored.ok_or_else(empty));
                *value = problems.take(stored)?.unwrap_or_default();
            }
        }
        problems.finish()
    }

    /// Seals the credentials that a stored pipeline has in the clear.
    pub(crate) fn seal_plain_credentials(&self, spec: &mut PipelineSpec, plugins: &Plugins) -> Result<()> {
        let owner = spec.clone();
        for Slot { path, role, plugin } in slots(spec) {
            let Some(kind) = plugins.kind(role, &plugin.kind) else { continue };
            for (Named { key, value, .. }, text) in plain_credentials(&mut plugin.settings, kind) {
                *value = self.seal(&text.into(), &place(&owner, &format!("{path}.{key}")))?;
                value[WAS_PLAIN] = true.into();
            }
        }
        Ok(())
    }

    fn stored_form(&self, given: Value, kept: Option<&Value>, moved: bool, place: &str) -> Result<Option<Value>> {
        let written_out = given.get(TEXT).filter(|text| text.is_string() || text.is_null());
        match written_out.filter(|_| given.as_object().is_some_and(|it| it.len() == 1)).cloned().unwrap_or(given) {
            empty if empty.is_null() || empty == "" => match kept {
                Some(_) if moved => {
                    Err(Error::setting("", "the address changed, and a stored secret does not follow; give it again"))
                }
                _ => Ok(kept.cloned()),
            },
            Value::String(text) => match kept {
                Some(kept)
                    if kept[WAS_PLAIN] != true && self.open(kept, place).is_ok_and(|old| old.expose() == text) =>
                {
                    Ok(Some(kept.clone()))
                }
                _ => self.seal(&text.into(), place).map(Some),
            },
            clear if clear == json!({ "clear": true }) => Ok(None),
            reference => self.reference(&reference).map(drop).map(|()| Some(reference)),
        }
    }

    fn permit(&self, value: Value, caller: &Caller) -> Result<Value> {
        if !caller.is_administrator() && self.reference(&value).is_ok_and(|(store, _)| !store.serves_tenants()) {
            let hint = "this kind of reference is for the deployment's administrator; give the secret itself";
            return Err(Error::setting("", hint));
        }
        Ok(value)
    }

    fn reference<'a>(&self, value: &'a Value) -> Result<(&dyn SecretStore, &'a str)> {
        let only = value.as_object().filter(|members| members.len() == 1).and_then(|members| members.iter().next());
        only.and_then(|(store, name)| Some((&**self.stores.get(store)?, name.as_str()?))).ok_or_else(|| {
            let stores = self.stores.keys().map(String::as_str).chain([TEXT]);
            let forms = Vec::from_iter(stores.map(|store| format!("{{ {store}: ... }}")));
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
        let Some(kind) = kind else { return Ok(settings) };
        for name in kind.secret_keys().collect::<Vec<_>>() {
            if let Some(value) = settings.0.get_mut(name).filter(|value| value.is_object()) {
                *value = self.plain(spec, path, name, value).await?.expose().into();
            }
        }
        for Named { key, value, .. } in named_values(&mut settings, kind).into_iter().filter(Named::is_secret) {
            let secret = self.plain(spec, path, &key, value).await?;
            let was_plain = value[WAS_PLAIN] == true;
            *value = if was_plain {
                json!({ TEXT: secret.expose(), WAS_PLAIN: true })
            } else {
                json!({ TEXT: secret.expose() })
            };
        }
        Ok(settings)
    }

    async fn plain(&self, spec: &PipelineSpec, path: &str, key: &str, stored: &Value) -> Result<Secret> {
        let secret = match is_sealed(stored) {
            true => self.open(stored, &place(spec, &format!("{path}.{key}"))),
            false => self.resolve(stored, spec.tenant_name()).await,
        };
        secret.map_err(|error| error.under(key))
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
