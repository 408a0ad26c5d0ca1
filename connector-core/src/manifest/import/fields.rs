use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::Problem;
use crate::manifest::problem;
use crate::model::Span;

/// The fields whose own keys are settings.
const SECTIONS: [&str; 3] = ["source_config_json", "poll_config_json", "auth_secret_json"];
/// What the Python connector reports about a pipeline, as opposed to how it is set up.
const REPORTS: [&str; 4] = ["last_poll_", "created_at", "updated_at", "has_"];

/// One Python pipeline. Each field is taken as it is carried, so that what remains can be listed.
pub(super) struct Fields {
    /// By dotted name. Null and empty text count as absent.
    values: BTreeMap<String, Value>,
    notes: Vec<Problem>,
}

impl Fields {
    pub(super) fn of(entry: Value) -> Option<Self> {
        let Value::Object(entry) = entry else { return None };
        let mut fields = Self { values: entry.into_iter().collect(), notes: Vec::new() };
        fields.drop_absent();
        for section in SECTIONS {
            match fields.json(section) {
                Some(Value::Object(keys)) => {
                    fields.values.extend(keys.into_iter().map(|(key, value)| (format!("{section}.{key}"), value)));
                }
                Some(_) => fields.note(section, "this is not an object, so it was not carried; set its keys by hand"),
                None => {}
            }
        }
        fields.drop_absent();
        Some(fields)
    }

    fn drop_absent(&mut self) {
        self.values.retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    /// Takes a key, from the top or from a section, if `read` can make sense of its value.
    pub(super) fn take<T>(&mut self, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let names = SECTIONS.map(|section| format!("{section}.{key}"));
        let name = std::iter::once(key).chain(names.iter().map(String::as_str)).find(|name| self.has(name))?;
        let value = read(&self.values[name])?;
        self.values.remove(name);
        Some(value)
    }

    pub(super) fn text(&mut self, key: &str) -> Option<String> {
        self.take(key, |value| value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string)))
    }

    pub(super) fn flag(&mut self, key: &str) -> Option<bool> {
        self.take(key, Value::as_bool)
    }

    pub(super) fn count(&mut self, key: &str) -> Option<u32> {
        self.take(key, |value| value.to_string().trim_matches('"').trim_end_matches(".0").parse().ok())
    }

    pub(super) fn seconds(&mut self, key: &str) -> Option<Span> {
        self.count(key).map(|seconds| Span::from_secs(seconds.into()))
    }

    /// A field that holds JSON, usually inside a string.
    pub(super) fn json(&mut self, key: &str) -> Option<Value> {
        let value = self.values.remove(key)?;
        let Value::String(text) = value else { return Some(value) };
        let unreadable = "this is not JSON, so it was not carried; set it by hand";
        serde_json::from_str::<Option<Value>>(&text).inspect_err(|_| self.note(key, unreadable)).ok()?
    }

    /// Left empty if it is absent, so that the manifest cannot be applied by mistake.
    pub(super) fn required(&mut self, key: &str) -> String {
        self.text(key).unwrap_or_else(|| {
            self.note(key, "this is absent, and is needed here; fill in the empty value in the manifest");
            String::new()
        })
    }

    /// The secret itself, or else a reference to an environment variable.
    pub(super) fn secret(&mut self, key: &str, slug: &str) -> Value {
        let variable = format!("{slug}_{key}").to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if let Some(secret) = self.text(key) {
            let hint = format!("before you share it, write {{env: {variable}}} instead");
            self.note(key, format!("the manifest holds this secret; {hint}"));
            return secret.into();
        }
        self.note(key, format!("the JSON does not hold this secret; put it in the environment variable {variable}"));
        json!({ "env": variable })
    }

    pub(super) fn note(&mut self, key: &str, message: impl Into<String>) {
        self.notes.push(problem(key, message));
    }

    /// Makes this the only note.
    pub(super) fn give_up(&mut self, key: &str, message: String) {
        self.values.clear();
        self.notes = vec![problem(key, message)];
    }

    /// The notes, with one for each field that nothing took.
    pub(super) fn into_notes(self) -> impl Iterator<Item = Problem> {
        let left = self.values.into_keys().filter(|key| !REPORTS.iter().any(|report| key.starts_with(report)));
        self.notes.into_iter().chain(left.map(|key| {
            let message = match key.as_str() {
                "mapper_version" => "not carried; a mapping gets a new version, from 1, each time it changes",
                "max_in_flight" => {
                    "not carried; `delivery.concurrency` is the nearest, and above 1 it gives up the order"
                }
                _ => "not carried; nothing here matches it",
            };
            problem(key, message)
        }))
    }
}
