//! Where settings name a table.

use serde_json::Value;

use super::spec::FILE;
use crate::model::{PipelineSpec, Settings};

/// A lookup that names a file.
pub(super) struct Found<'s> {
    /// Its dotted key.
    pub(super) key: String,
    /// An object.
    pub(super) settings: &'s mut Value,
}

impl Found<'_> {
    pub(super) fn file(&self) -> &str {
        self.settings[FILE].as_str().unwrap_or_default()
    }
}

/// Those of every mapping that a pipeline has.
pub(super) fn in_pipeline(spec: &mut PipelineSpec) -> Vec<Found<'_>> {
    let mappings = [
        ("mapping.", spec.mapping.as_mut()),
        ("withdrawal.mapping.", spec.withdrawal.as_mut().map(|it| &mut it.mapping)),
    ];
    let found = mappings.into_iter().filter_map(|(prefix, mapping)| {
        let mapping = mapping?;
        Some(in_mapping(prefix, mapping.kind.as_deref()?, &mut mapping.settings))
    });
    found.flatten().collect()
}

/// `prefix` goes before each key.
pub(super) fn in_mapping<'s>(prefix: &str, kind: &str, settings: &'s mut Settings) -> Vec<Found<'s>> {
    let mut found = Vec::new();
    if let Some(template) = settings.0.get_mut("template").filter(|_| kind == "template") {
        in_template(format!("{prefix}template"), template, &mut found);
    }
    found
}

/// It goes where compiling does, so a constant or an output field that is called `lookup` is left alone.
fn in_template<'s>(key: String, template: &'s mut Value, found: &mut Vec<Found<'s>>) {
    match template {
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(nth, item)| in_template(format!("{key}.{nth}"), item, found));
        }
        Value::Object(members) => {
            let is_long_form = ["$path", "$each", "$join", "$const"].iter().any(|form| members.contains_key(*form));
            for (name, member) in members {
                let key = format!("{key}.{name}");
                if !is_long_form || name == "$join" || name == "template" {
                    in_template(key, member, found);
                } else if name == "lookup" && member.get(FILE).is_some() {
                    found.push(Found { key, settings: member });
                }
            }
        }
        _ => {}
    }
}
