//! The places in a pipeline's settings that can hold secrets.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use url::Url;

use super::named::{Named, is_sealed, named_values};
use crate::model::{PipelineSpec, PluginSpec};
use crate::plugin::{Plugins, Role};
use crate::secret::marks::TEXT;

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

/// Each value that has the shape of a stored secret, with its dotted key.
pub(super) fn sealed_values(plugin: &mut PluginSpec) -> Vec<(String, &mut Value)> {
    let mut left = Vec::from_iter(plugin.settings.0.iter_mut().map(|(key, value)| (key.clone(), value)));
    let mut found = Vec::new();
    while let Some((key, value)) = left.pop() {
        if is_sealed(value) {
            found.push((key, value));
            continue;
        }
        match value {
            Value::Object(members) => left.extend(members.iter_mut().map(|(name, it)| (format!("{key}.{name}"), it))),
            Value::Array(items) => left.extend(items.iter_mut().zip(0..).map(|(it, nth)| (format!("{key}.{nth}"), it))),
            _ => {}
        }
    }
    found
}

/// Takes the stored secrets out of the settings, and returns them by key. References stay: they are not secret.
///
/// A named value stays as an empty secret, since leaving it out of an edit would remove it.
pub(crate) fn hide_secrets(spec: &mut PipelineSpec) -> BTreeMap<String, Value> {
    let mut stored = BTreeMap::new();
    for Slot { path, plugin, .. } in slots(spec) {
        let own: Vec<_> =
            plugin.settings.0.iter().filter(|(_, it)| is_sealed(it)).map(|(key, _)| key.clone()).collect();
        for (key, value) in sealed_values(plugin) {
            stored.insert(format!("{path}.{key}"), std::mem::replace(value, json!({ TEXT: "" })));
        }
        plugin.settings.0.retain(|key, _| !own.contains(key));
    }
    stored
}

/// The keys whose stored secret differs, and whether each was set before and is set after.
pub(crate) fn secret_changes(before: Option<&PipelineSpec>, after: &PipelineSpec) -> Vec<(String, bool, bool)> {
    let old = hide_secrets(&mut before.cloned().unwrap_or_default());
    let new = hide_secrets(&mut after.clone());
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    keys.into_iter().map(|key| (key.clone(), old.contains_key(key), new.contains_key(key))).collect()
}

/// Takes out stored secrets and references alike.
pub(crate) fn drop_secrets(spec: &mut PipelineSpec, plugins: &Plugins) {
    hide_secrets(spec);
    for Slot { role, plugin, .. } in slots(spec) {
        let Some(kind) = plugins.kind(role, &plugin.kind) else { continue };
        plugin.settings.0.retain(|key, _| !kind.secret_keys().any(|it| it == key));
        let secrets = named_values(&mut plugin.settings, kind).into_iter().filter(Named::is_secret);
        secrets.for_each(|secret| *secret.value = "".into());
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
