//! From the Python connector's pipeline JSON to our settings.

mod fields;
mod source;

use std::collections::HashSet;

use serde_json::{Value, json};

use fields::Fields;

use super::{problem, text_of};
use crate::model::{PipelineSpec, PluginSpec};
use crate::{Error, Problem, Result};

/// Where a registry's Partner API listens on a developer's machine.
const LOCAL_REGISTRY: &str = "http://127.0.0.1:8002";

/// What [`import`] made.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Import {
    /// The pipelines, with their ids and slugs, and any secrets that the JSON held.
    pub pipelines: Vec<PipelineSpec>,
    /// What could not be carried, or now works differently. Each key is the Python connector's.
    pub notes: Vec<Problem>,
}

/// Reads the pipelines of OpenG2P's Python connector: one object, a list, or `{"items": [...]}`.
///
/// That JSON does not hold the registry's address, so give it as `registry_url`.
pub fn import(json: &[u8], registry_url: Option<&str>) -> Result<Import> {
    const SHAPE: &str = "give what the Python connector answers to GET /connectors";
    let document: Value = serde_json::from_str(&text_of(json)?)
        .map_err(|error| Error::setting("", format_args!("this is not JSON: {error}; {SHAPE}")))?;
    let entries = match document {
        Value::Array(entries) => entries,
        _ if let Some(items) = document["items"].as_array() => items.clone(),
        one => vec![one],
    };
    let mut import = Import::default();
    let mut slugs: HashSet<String> =
        entries.iter().filter_map(|entry| entry["webhook_path_slug"].as_str()).map(str::to_owned).collect();
    for (entry, nth) in entries.into_iter().zip(1..) {
        let Some(mut fields) = Fields::of(entry).filter(|fields| fields.has("transport_type")) else {
            let message = format!("item {nth} lacks this, so it is no pipeline; {SHAPE}");
            return Err(Error::setting("transport_type", message));
        };
        let name = fields.text("name");
        let slug = fields.text("webhook_path_slug").unwrap_or_else(|| new_slug(name.as_deref(), &mut slugs));
        let spec = PipelineSpec { slug: slug.clone(), name, ..PipelineSpec::default() };
        import.pipelines.extend(carry(spec, &mut fields, registry_url.unwrap_or(LOCAL_REGISTRY)));
        import.notes.extend(fields.into_notes().map(|note| Problem { pipeline: Some(slug.clone()), ..note }));
    }
    if registry_url.is_none() && !import.pipelines.is_empty() {
        let message =
            format!("the JSON does not hold the registry's address; replace {LOCAL_REGISTRY} in `delivery.url`");
        import.notes.push(problem("", message));
    }
    Ok(import)
}

/// `None` if the pipeline has no counterpart.
fn carry(mut spec: PipelineSpec, fields: &mut Fields, registry_url: &str) -> Option<PipelineSpec> {
    let selection = match fields.text("transport_type").unwrap_or_default().as_str() {
        "webhook" => Some(source::webhook(&mut spec, fields)),
        "odk_central" => {
            source::odk_central(&mut spec, fields);
            None
        }
        other => {
            let hint = "have the source post to a webhook, or write a `Transport` for it";
            let message = format!("there is no `{other}` transport, so this pipeline is left out; {hint}");
            fields.give_up("transport_type", message);
            return None;
        }
    };
    spec.id = fields.text("connector_id");
    spec.platform = fields.text("platform");
    spec.enabled = fields.flag("enabled");
    spec.paused = fields.flag("paused");
    spec.sender = Some(fields.required("g2p_sender_id"));
    spec.register = Some(fields.required("g2p_register_mnemonic"));
    let expression = match (selection, fields.text("mapper_expression")) {
        (Some(selection), Some(mapper)) => Some(format!("{selection} | {mapper}")),
        (selection, mapper) => selection.or(mapper),
    };
    spec.mapping = expression.map(|expression| PluginSpec::new("jmespath").with("expression", expression).into());
    spec.schema = fields.json("validation_schema_json");
    if spec.schema.is_some() {
        let message = "the schema is now always applied; remove `schema` if validation was off";
        fields.note("validation_schema_json", message);
    }
    // The Python connector made one call for each record, so that is what its data models expect.
    spec.delivery.plugin = PluginSpec::new("openg2p")
        .with("url", registry_url)
        .with("data_model", fields.required("data_model_mnemonic"))
        .with("layout", "single");
    if fields.flag("sign_registry_payload") == Some(true) {
        spec.delivery.plugin = spec.delivery.plugin.with("signature", json!({ "over": "message.payload" }));
    }
    if let Some(timeout) = fields.seconds("partner_ingest_timeout_seconds") {
        spec.delivery.timeout = timeout;
    }
    Some(spec)
}

fn new_slug(name: Option<&str>, taken: &mut HashSet<String>) -> String {
    let name = name.unwrap_or_default().to_ascii_lowercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut stem = if words.is_empty() { "pipeline".to_owned() } else { words.join("-") };
    stem.truncate(50);
    let mut slug = stem.clone();
    for nth in 2.. {
        if taken.insert(slug.clone()) {
            break;
        }
        slug = format!("{stem}-{nth}");
    }
    slug
}
