//! Turns JSON Schemas into fields.

use serde_json::Value;

use super::input::plain;
use super::{Control, Field, Input, Variant, labels};
use crate::admin::ui::words;

/// Where a field stands, in the form and in the settings.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub(super) name: String,
    pub(super) key: String,
}

impl Place {
    pub(super) fn at(key: &str) -> Self {
        Self { name: key.to_owned(), key: key.to_owned() }
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self { name: format!("{}.{name}", self.name), key: format!("{}.{name}", self.key) }
    }

    pub(super) fn variant(&self, id: &str) -> Self {
        Self { name: format!("{}:{id}", self.name), key: self.key.clone() }
    }

    pub(super) fn field(self, schema: &Value, control: Control) -> Field {
        let default = match (&control, &schema["default"]) {
            (Control::Input(input), default) if *input != Input::Json => input.show(default).concat(),
            _ => String::new(),
        };
        let label = labels::of_key(&self.key);
        let help = description(schema);
        Field { name: self.name, key: self.key, label, help, default, required: false, prominent: true, control }
    }
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The forms that a value can take, less `null`.
fn alternatives(schema: &Value) -> Vec<&Value> {
    let listed: Vec<_> = items(&schema["oneOf"]).chain(items(&schema["anyOf"])).collect();
    if listed.is_empty() {
        let is_null = schema["type"] == "null" || schema.get("const") == Some(&Value::Null);
        return if is_null { vec![] } else { vec![schema] };
    }
    listed.into_iter().flat_map(alternatives).collect()
}

fn types(schema: &Value) -> Vec<&str> {
    let named = alternatives(schema).into_iter().flat_map(|it| items(&it["type"]).chain([&it["type"]]));
    named.filter_map(Value::as_str).filter(|name| *name != "null").collect()
}

/// Every value that it can have, if it lists them.
fn constants(schema: &Value) -> Option<Vec<Value>> {
    let listed = |it: &Value| {
        let values: Vec<_> = items(&it["enum"]).chain(it.get("const")).filter(|it| !it.is_null()).cloned().collect();
        (!values.is_empty()).then_some(values)
    };
    alternatives(schema).into_iter().map(listed).collect::<Option<Vec<_>>>().map(|lists| lists.concat())
}

fn input(key: &str, schema: &Value) -> Input {
    if schema["writeOnly"] == true {
        return Input::Secret { lines: labels::is_document(key) };
    }
    if let Some(options) = constants(schema) {
        return Input::Select(options);
    }
    let inner = alternatives(schema).first().copied().unwrap_or(schema);
    let on_a_line = |item: &Value| {
        Some(input("", item)).filter(|it| [Input::Text, Input::Number].contains(it) || key == "format.missing")
    };
    match types(schema)[..] {
        ["string"] if inner["examples"][0] == "30s" => Input::Duration,
        ["string"] if labels::is_document(key) => Input::Document,
        ["string"] => Input::Text,
        ["integer" | "number"] => Input::Number,
        // Left out, an optional one may mean either.
        ["boolean"] if schema["type"] != "boolean" => Input::Select(vec![true.into(), false.into()]),
        ["boolean"] => Input::Flag,
        ["string", "array"] => Input::Paths,
        ["array"] => match (constants(&inner["items"]), on_a_line(&inner["items"])) {
            (Some(options), _) => Input::Checks(options),
            (None, Some(item)) => Input::Lines(Box::new(item)),
            (None, None) => Input::Json,
        },
        ["object"] | [] if key.ends_with("mapping.template") => Input::Template,
        ["object"] | [] if ["schema", "transport.body"].contains(&key) => Input::Json,
        ["object"] if inner["additionalProperties"]["x-may-be-secret"] == true => {
            Input::Pairs(Box::new(Input::Parameter))
        }
        ["object"] => Input::Pairs(Box::new(on_a_line(&inner["additionalProperties"]).unwrap_or(Input::Scalar))),
        _ => Input::Scalar,
    }
}

pub(super) fn field(place: Place, schema: &Value) -> Field {
    let forms = alternatives(schema);
    let tags: Option<Vec<_>> = forms.iter().map(|form| form["properties"]["kind"].get("const").map(plain)).collect();
    let control = match (tags, &forms[..]) {
        (Some(kinds), [_, ..]) => {
            let offered = kinds.iter().zip(&forms).map(|(kind, form)| variant(&place, kind, form));
            Control::Choice([Variant::without_kind("none", "None", "", vec![])].into_iter().chain(offered).collect())
        }
        (_, [object]) if object["properties"].is_object() => Control::Group(fields(&place, object)),
        _ => Control::Input(input(&place.key, schema)),
    };
    place.field(schema, control)
}

pub(super) fn variant(choice: &Place, kind: &str, schema: &Value) -> Variant {
    let mut fields = fields(&choice.variant(kind), schema);
    fields.retain(|field| field.key != choice.child("kind").key);
    let is_bare = schema["title"] == "NoSettings";
    let about = if is_bare { labels::about_bare_kind(kind).to_owned() } else { description(schema) };
    Variant { id: kind.to_owned(), kind: Some(kind.to_owned()), label: words::kind(kind), about, fields }
}

/// The fields of an object: the required ones, then the usual ones, then the rest.
pub(super) fn fields(place: &Place, object: &Value) -> Vec<Field> {
    let required: Vec<&str> = items(&object["required"]).filter_map(Value::as_str).collect();
    let rank = |name: &str| required.iter().chain(labels::PROMINENT).position(|known| *known == name);
    let mut properties: Vec<_> = object["properties"].as_object().into_iter().flatten().collect();
    properties.sort_by_key(|(name, _)| rank(name).unwrap_or(usize::MAX));
    let few = properties.len() <= 2 && required.is_empty();
    let describe = |(name, schema): (&String, &Value)| Field {
        required: required.contains(&name.as_str()),
        prominent: few || rank(name).is_some(),
        ..field(place.child(name), schema)
    };
    properties.into_iter().map(describe).collect()
}
