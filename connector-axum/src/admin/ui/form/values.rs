//! From a pipeline's settings to the form's fields, and back.

use connector_core::manifest::Manifest;
use connector_core::{Error, PipelineSpec};
use serde_json::{Value, json};

use super::input::plain;
use super::{Control, Field, Form, Input, Variant};
use crate::admin::fields::Fields;

/// One wrong setting.
pub(in crate::admin) struct Mistake {
    /// Its dotted key, or nothing if it is about the whole.
    pub(in crate::admin) key: String,
    pub(in crate::admin) message: String,
}

impl Mistake {
    pub(in crate::admin) fn all_in(error: &Error) -> Vec<Self> {
        match error.problems() {
            [] => vec![Self { key: String::new(), message: error.to_string() }],
            problems => problems.iter().map(|it| Self { key: it.key.clone(), message: it.message.clone() }).collect(),
        }
    }
}

/// The stylesheet hides the fetch settings for the same kinds.
pub(super) fn fetches(fields: &Fields) -> bool {
    !["webhook", "push", "follow"].contains(&fields.get("transport"))
}

fn at<'a>(settings: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(settings, |value, name| &value[name])
}

/// The variant that these settings use. `None` if they name a kind that this process lacks.
fn stored_variant<'a>(variants: &'a [Variant], stored: &Value) -> Option<&'a Variant> {
    match stored["kind"].as_str() {
        Some(kind) => {
            let named = variants.iter().find(|variant| variant.kind.as_deref() == Some(kind));
            named.or(variants.first().filter(|_| kind == "none"))
        }
        None if stored.is_null() => variants.first(),
        None => variants.iter().rfind(|variant| variant.kind.is_none()).or(variants.first()),
    }
}

impl Form {
    /// The fields for these settings. A secret gets no value, but a note under `NAME~stored` if it is set.
    pub(in crate::admin) fn fill(&self, settings: &Value, secrets: &[String]) -> Fields {
        let mut fields = Fields::default();
        self.fields().for_each(|field| fill(field, settings, secrets, &mut fields));
        fields
    }

    /// The settings that the fields stand for. What was not touched stays exactly as it is in `stored`.
    pub(in crate::admin) fn read(&self, fields: &Fields, stored: &Value) -> Result<PipelineSpec, Vec<Mistake>> {
        let mut reading = Reading { fields, settings: json!({}), mistakes: Vec::new() };
        self.fields().for_each(|field| reading.field(field, stored));
        if !reading.mistakes.is_empty() {
            return Err(reading.mistakes);
        }
        let manifest = Manifest::parse(&json!({ "pipelines": [reading.settings] }).to_string());
        manifest.map(|manifest| manifest.pipelines()[0].clone()).map_err(|error| Mistake::all_in(&error))
    }
}

fn fill(field: &Field, settings: &Value, secrets: &[String], fields: &mut Fields) {
    let value = at(settings, &field.key);
    let inner = match &field.control {
        Control::Input(Input::Secret { .. }) => {
            let reference = value.as_object().and_then(|reference| reference.iter().next());
            let note = reference.map(|(store, name)| format!("From {store} {}", plain(name)));
            let note = note.or_else(|| secrets.contains(&field.key).then(|| "Set".to_owned()));
            return fields.add(&format!("{}~stored", field.name), note.unwrap_or_default());
        }
        Control::Input(Input::Flag) if value.is_null() && field.default == "true" => {
            return fields.add(&field.name, "true");
        }
        Control::Input(input) => return input.show(value).into_iter().for_each(|text| fields.add(&field.name, text)),
        Control::Fetching(_) if !fetches(fields) => return,
        Control::Group(inner) | Control::Fetching(inner) => inner,
        Control::Choice(variants) => {
            // With no radio button checked, a kind that this process lacks is kept.
            let Some(variant) = stored_variant(variants, value) else {
                return fields.add(&field.name, plain(&value["kind"]));
            };
            fields.add(&field.name, &variant.id);
            &variant.fields
        }
    };
    inner.iter().for_each(|field| fill(field, settings, secrets, fields));
}

struct Reading<'a> {
    fields: &'a Fields,
    settings: Value,
    mistakes: Vec<Mistake>,
}

impl Reading<'_> {
    fn field(&mut self, field: &Field, stored: &Value) {
        let before = at(stored, &field.key);
        match &field.control {
            Control::Input(input) => match self.input(field, input, before) {
                Ok(Some(value)) => self.set(&field.key, value),
                Ok(None) => {}
                Err(message) => self.mistakes.push(Mistake { key: field.key.clone(), message }),
            },
            Control::Fetching(_) if !fetches(self.fields) => {}
            Control::Group(inner) if inner.iter().all(|field| !self.touched(field)) => {
                // Written with no keys, a group still turns its defaults on.
                if *before == json!({}) {
                    self.set(&field.key, before.clone());
                }
            }
            Control::Group(inner) | Control::Fetching(inner) => {
                inner.iter().for_each(|field| self.field(field, stored))
            }
            Control::Choice(variants) => {
                let Some(chosen) = variants.iter().find(|variant| variant.id == self.fields.get(&field.name)) else {
                    if !before.is_null() {
                        self.set(&field.key, before.clone());
                    }
                    return;
                };
                let same = stored_variant(variants, before).is_some_and(|variant| variant.id == chosen.id);
                if let Some(kind) = chosen.kind.as_deref().or(before["kind"].as_str().filter(|_| same)) {
                    self.set(&format!("{}.kind", field.key), kind.into());
                }
                chosen.fields.iter().for_each(|field| self.field(field, if same { stored } else { &Value::Null }));
            }
        }
    }

    fn touched(&self, field: &Field) -> bool {
        !matches!(field.control, Control::Input(_)) || self.fields.given(&field.name).is_some()
    }

    fn input(&self, field: &Field, input: &Input, before: &Value) -> Result<Option<Value>, String> {
        let mut texts = self.fields.all(&field.name);
        let mut shown = input.show(before);
        texts.sort();
        shown.sort();
        match input {
            Input::Secret { .. } => Ok(self.secret(&field.name)),
            _ if texts == shown && !before.is_null() => Ok(Some(before.clone())),
            Input::Flag if before.is_null() && texts == [field.default.as_str()] => Ok(None),
            Input::Flag if texts.is_empty() && (*before == true || field.default == "true") => Ok(Some(false.into())),
            _ => match input.read(&texts)? {
                None if field.required => Err("this is required; fill it in".to_owned()),
                value => Ok(value),
            },
        }
    }

    /// Left out, a secret keeps its stored value.
    fn secret(&self, name: &str) -> Option<Value> {
        match self.fields.get(&format!("{name}~as")) {
            "clear" => Some(json!({ "clear": true })),
            store @ ("env" | "file") => self.fields.given(name).map(|name| json!({ store: name })),
            _ => self.fields.given(name).map(Value::from),
        }
    }

    fn set(&mut self, key: &str, value: Value) {
        *key.split('.').fold(&mut self.settings, |settings, name| &mut settings[name]) = value;
    }
}
