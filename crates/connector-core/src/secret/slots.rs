//! The places in a pipeline's settings that can hold secrets.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use url::Url;

use crate::model::{PipelineSpec, PluginSpec};
use crate::plugin::{Plugins, Role};

pub(super) const SEALED: &str = "sealed";
pub(super) const SEALED_BY: &str = "master_key";

/// Whether this is a stored secret. Redaction goes by its shape, so it works in a process that lacks the plugin.
pub(super) fn is_sealed(value: &Value) -> bool {
    value.get(SEALED).is_some() && value.get(SEALED_BY).is_some()
}

pub(super) struct Slot<'a> {
    pub(super) path: &'static str,
    pub(super) role: Role,
    pub(super) plugin: &'a mut PluginSpec,
}

pub(super) fn slots(spec: &mut PipelineSpec) -> impl Iterator<Item = Slot<'_>> {
    [
        ("transport", Role::Transport, Some(&mut spec.transport.plugin)),
        ("transport.verify", Role::Verifier, spec.transport.verify.as_mut()),
        ("authentication", Role::Authenticator, spec.authentication.as_mut()),
        ("delivery", Role::Deliverer, Some(&mut spec.delivery.plugin)),
        ("delivery.authentication", Role::Authenticator, spec.delivery.authentication.as_mut()),
    ]
    .into_iter()
    .filter_map(|(path, role, plugin)| Some(Slot { path, role, plugin: plugin? }))
}

/// Takes the stored secrets out of the settings, and returns them by key. References stay: they are not secret.
pub(crate) fn redact(spec: &mut PipelineSpec) -> BTreeMap<String, Value> {
    let mut stored = BTreeMap::new();
    for Slot { path, plugin, .. } in slots(spec) {
        plugin.settings.0.retain(|key, value| {
            let sealed = is_sealed(value);
            if sealed {
                stored.insert(format!("{path}.{key}"), value.take());
            }
            !sealed
        });
    }
    stored
}

/// The keys whose stored secret differs, and whether each was set before and is set after.
pub(crate) fn secret_changes(before: Option<&PipelineSpec>, after: &PipelineSpec) -> Vec<(String, bool, bool)> {
    let (old, new) = (redact(&mut before.cloned().unwrap_or_default()), redact(&mut after.clone()));
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    keys.into_iter().map(|key| (key.clone(), old.contains_key(key), new.contains_key(key))).collect()
}

/// Takes out stored secrets and references alike.
pub(crate) fn drop_secrets(spec: &mut PipelineSpec, plugins: &Plugins) {
    redact(spec);
    for Slot { role, plugin, .. } in slots(spec) {
        for key in plugins.kind(role, &plugin.kind).into_iter().flat_map(|kind| kind.secret_keys()) {
            plugin.settings.0.remove(key);
        }
    }
}

/// Where the secrets of a slot can end up: every address on its side of the pipeline.
pub(super) fn destinations(spec: &PipelineSpec, path: &str) -> BTreeSet<String> {
    let side = match path {
        "transport" | "authentication" => [Some(&spec.transport.plugin), spec.authentication.as_ref()],
        "delivery" | "delivery.authentication" => [Some(&spec.delivery.plugin), spec.delivery.authentication.as_ref()],
        _ => [None, None],
    };
    let origin = |key: &str, value: &Value| {
        let url = Url::parse(value.as_str()?).ok()?;
        Some(format!("{key} {}://{}:{:?}", url.scheme(), url.host_str()?, url.port_or_known_default()))
    };
    let settings = side.into_iter().flatten().flat_map(|plugin| &plugin.settings.0);
    settings.filter_map(|(key, value)| origin(key, value)).collect()
}
