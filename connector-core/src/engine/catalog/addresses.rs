//! Who chose a pipeline's addresses. Those that a tenant chose may not lead into the deployment's own network.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::secrets::has_credentials_name;
use crate::engine::access::Caller;
use crate::model::{PipelineSpec, PluginSpec};

/// Beside those that hold an address, the keys that decide what is asked for there.
const REQUEST_KEYS: [&str; 11] =
    ["body", "cursor", "draft", "entity_list", "form", "headers", "method", "paging", "params_in", "project", "query"];

/// A part of a pipeline that makes calls of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Source,
    Verifier,
    Receiver,
}

impl Side {
    pub(crate) const ALL: [Self; 3] = [Self::Source, Self::Verifier, Self::Receiver];

    /// Where its calls go, and what they ask for.
    fn target(self, spec: &PipelineSpec) -> Value {
        let (peer, login) = match self {
            Self::Source => (Some(&spec.transport.plugin), spec.authentication.as_ref()),
            Self::Verifier => (spec.transport.verify.as_ref(), None),
            Self::Receiver => (Some(&spec.delivery.plugin), spec.delivery.authentication.as_ref()),
        };
        let is_address = |key: &str| key.ends_with("url") || key == "proxy";
        let mut asked = json!(settings(peer, |key| is_address(key) || REQUEST_KEYS.contains(&key)));
        for (parent, pace) in [("cursor", "overlap"), ("paging", "size")] {
            asked.get_mut(parent).and_then(Value::as_object_mut).map(|settings| settings.remove(pace));
        }
        // A credential may be renewed.
        for place in ["headers", "query"] {
            let values = asked.get_mut(place).and_then(Value::as_object_mut).into_iter().flatten();
            values.filter(|(name, _)| has_credentials_name(name)).for_each(|(_, value)| *value = Value::Null);
        }
        // A login can set any parameter or header, and a session has an address even if it names none.
        let is_session = login.is_some_and(|login| login.kind == "session");
        let login = settings(login, |key| is_address(key) || ["header", "query"].contains(&key));
        json!([peer.map(|peer| &peer.kind), asked, login, is_session])
    }
}

fn settings(plugin: Option<&PluginSpec>, is_wanted: impl Fn(&str) -> bool) -> Map<String, Value> {
    let all = plugin.into_iter().flat_map(|plugin| &plugin.settings.0);
    all.filter(|(key, _)| is_wanted(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The sides whose addresses are a tenant's choice, once this caller has saved `new` over settings with such sides.
pub(super) fn tenants_sides(
    caller: &Caller,
    old: Option<(&PipelineSpec, &BTreeSet<Side>)>,
    new: &PipelineSpec,
) -> BTreeSet<Side> {
    let is_tenants = |side: &Side| match old.filter(|(old, _)| side.target(old) == side.target(new)) {
        Some((_, unchanged)) => unchanged.contains(side),
        None => caller.tenant().is_some(),
    };
    Side::ALL.into_iter().filter(|side| !caller.is_administrator() && is_tenants(side)).collect()
}
