use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::model::PipelineSpec;
use crate::plugin::{Kind, Role};

/// Where each role stands in the schema of a pipeline.
const PLACES: [(&str, Role); 7] = [
    ("/properties/transport/properties/verify", Role::Verifier),
    ("/properties/delivery/properties/authentication", Role::Authenticator),
    ("/properties/transport", Role::Transport),
    ("/properties/authentication", Role::Authenticator),
    ("/properties/format", Role::Splitter),
    ("/properties/mapping", Role::Mapper),
    ("/properties/delivery", Role::Deliverer),
];

/// The JSON Schema (2020-12) of a manifest that uses these kinds, for an editor's completion and checks.
pub fn json_schema(kinds: &[Kind]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut pipeline = settings.into_generator().subschema_for::<PipelineSpec>().to_value();
    for (place, role) in PLACES {
        if let Some(section) = pipeline.pointer_mut(place) {
            add_kinds(section, role, kinds);
        }
    }
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Connector manifest",
        "type": "object",
        "properties": { "$schema": { "type": "string" }, "pipelines": { "type": "array", "items": pipeline } },
        "required": ["pipelines"],
        "additionalProperties": false,
    })
}

/// Lets `kind` choose which keys may stand beside the section's common ones.
fn add_kinds(section: &mut Value, role: Role, kinds: &[Kind]) {
    let kinds: Vec<&Kind> = kinds.iter().filter(|kind| kind.role == role).collect();
    let common: Vec<String> = section["properties"].as_object().into_iter().flat_map(Map::keys).cloned().collect();
    let with_common = |own: &Value| {
        let mut schema = own.as_object().cloned().unwrap_or_default();
        schema.retain(|key, _| key != "$schema" && key != "title");
        let mut schema = Value::from(schema);
        common.iter().for_each(|key| schema["properties"][key] = true.into());
        schema
    };
    let rule_for = |kind: &&Kind| {
        let chosen =
            json!({ "type": "object", "properties": { "kind": { "const": kind.name } }, "required": ["kind"] });
        json!({ "if": chosen, "then": with_common(&kind.schema) })
    };
    let mut rules: Vec<Value> = kinds.iter().map(rule_for).collect();
    let without_kind = match role {
        Role::Mapper => Some(json!({ "required": ["profile"], "additionalProperties": false })),
        Role::Splitter => kinds.iter().find(|kind| kind.name == "csv").map(|kind| kind.schema.clone()),
        _ => None,
    };
    rules.extend(without_kind.map(|own| json!({ "if": { "required": ["kind"] }, "else": with_common(&own) })));
    section["properties"]["kind"]["enum"] = kinds.iter().map(|kind| kind.name.as_str()).collect();
    if !rules.is_empty() {
        section["allOf"] = rules.into();
    }
}
