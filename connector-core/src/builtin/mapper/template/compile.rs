//! From settings to a [`Template`]. Every mistake that needs no record to show is refused here.

use serde_json::{Map, Value};

use super::pattern::{Extract, Replace};
use super::{Cleaning, Codes, Field, Missing, Selector, Source, Template, Type};
use crate::error::nearest;
use crate::json::{Node, constant};
use crate::splitter::Decimal;
use crate::{Error, Result};

/// What to do when a value is missing.
const PRESENCE: &[&str] = &["required", "optional", "default"];
/// What to do with one that is there.
const SHAPING: &[&str] = &["trim", "case", "replace", "extract", "lookup", "as", "format", "zone", "decimal"];

/// Each long form, with the keys that may stand beside it.
const FORMS: [(&str, &[&[&str]]); 4] = [
    ("$path", &[&["split"], PRESENCE, SHAPING]),
    ("$each", &[&["template"], PRESENCE]),
    ("$join", &[&["separator"], PRESENCE, SHAPING]),
    ("$const", &[]),
];

pub(super) fn whole(template: &Value) -> Result<Template> {
    let place = Place { key: "template".to_owned(), name: String::new(), depth: 0 };
    let compiled = place.compile(template)?;
    let can_be_object = match &compiled {
        Template::Object(_) => true,
        Template::Constant(text) => text.starts_with('{') && text != "{}",
        Template::Field(field) => matches!(field.source, Source::Path(_)),
        Template::List(_) => false,
    };
    if !can_be_object {
        return Err(place.wrong("a template is an object with at least one field, such as { national_id: $.id }"));
    }
    Ok(compiled)
}

fn written(constant: &Value) -> String {
    Node::constant(constant).to_json().into()
}

/// Where a piece of the template stands.
struct Place {
    /// In the settings.
    key: String,
    /// In the output.
    name: String,
    /// The levels of `$each` around it.
    depth: usize,
}

impl Place {
    fn wrong(&self, message: impl std::fmt::Display) -> Error {
        Error::setting(&self.key, message)
    }

    /// The place of a setting that belongs to the same output field.
    fn option(&self, key: impl std::fmt::Display) -> Self {
        Self { key: format!("{}.{key}", self.key), name: self.name.clone(), depth: self.depth }
    }

    fn compile(&self, template: &Value) -> Result<Template> {
        match template {
            Value::String(text) if text.starts_with('$') => {
                self.field(Source::Path(self.selector(template)?), &Map::new())
            }
            Value::Array(items) if !items.is_empty() => {
                let items = items.iter().enumerate().map(|(nth, item)| self.option(nth).compile(item));
                items.collect::<Result<_>>().map(Template::List)
            }
            Value::Object(keys) if !keys.is_empty() && constant::digits(template).is_none() => {
                match FORMS.iter().find(|(form, _)| keys.contains_key(*form)) {
                    Some((form, options)) => self.long_form(form, &options.concat(), keys),
                    None => self.object(keys),
                }
            }
            constant => Ok(Template::Constant(written(constant))),
        }
    }

    fn object(&self, members: &Map<String, Value>) -> Result<Template> {
        if members.contains_key("path") && members.contains_key("as") {
            return Err(self.option("path").wrong("beside `as`, this key is written `$path`"));
        }
        let member = |(key, template): (&String, &Value)| {
            let mut place = self.option(key);
            let key = match key.strip_prefix('$') {
                None => key,
                Some(escaped) if escaped.starts_with('$') => escaped,
                Some(_) => {
                    let near = nearest(key, FORMS.map(|(form, _)| form)).unwrap_or_default();
                    let hint = format!("the nearest known key is `{near}`; to send a key of this name, write `${key}`");
                    return Err(place.wrong(format!("unknown key; {hint}")));
                }
            };
            place.name = if self.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.name) };
            Ok((format!("{}:", Value::from(key)), place.compile(template)?))
        };
        members.iter().map(member).collect::<Result<_>>().map(Template::Object)
    }

    fn long_form(&self, form: &str, options: &[&str], keys: &Map<String, Value>) -> Result<Template> {
        if let Some(stray) = keys.keys().find(|key| *key != form && !options.contains(&key.as_str())) {
            let hint = match nearest(stray, options.iter().copied()) {
                Some(near) if !stray.starts_with('$') => format!("the nearest known key is `{near}`"),
                _ => "remove it".to_owned(),
            };
            return Err(self.option(stray).wrong(format!("unknown key beside `{form}`; {hint}")));
        }
        let place = self.option(form);
        let value = &keys[form];
        let source = match form {
            "$path" => Source::Path(place.selector(value)?),
            "$each" => {
                let mut inside = self.option("template");
                inside.name += "[]";
                inside.depth += 1;
                let item = inside.compile(keys.get("template").unwrap_or(&Value::from("$")))?;
                Source::Each { list: place.selector(value)?, item }
            }
            "$join" => {
                let parts = place.compile(value)?;
                if !parts.reads_record() || matches!(parts, Template::Object(_)) {
                    return Err(place.wrong("give a list of parts with a path among them, such as [$.first, $.last]"));
                }
                Source::Join { parts, separator: self.text(keys, "separator")?.unwrap_or_default().to_owned() }
            }
            _ => return Ok(Template::Constant(written(value))),
        };
        self.field(source, keys)
    }

    fn selector(&self, path: &Value) -> Result<Selector> {
        let text = path.as_str().ok_or_else(|| self.wrong("this must be a path, such as $.members"))?;
        Selector::parse(&self.key, text, self.depth)
    }

    fn field(&self, source: Source, options: &Map<String, Value>) -> Result<Template> {
        let split = self.text(options, "split")?.map(str::to_owned);
        if split.as_deref() == Some("") {
            return Err(self.option("split").wrong("give the text between the pieces, such as \",\""));
        }
        let lookup = options.get("lookup").map(Codes::parse).transpose();
        let formats = self.formats(options)?;
        let declared = Type::parse(self.text(options, "as")?, formats.as_deref(), self.text(options, "zone")?);
        let declared = declared.map_err(|error| error.under(&self.key))?;
        Ok(Template::Field(Box::new(Field {
            name: self.name.clone(),
            source,
            when_missing: self.when_missing(options)?,
            split,
            cleaning: Some(self.cleaning(options)?).filter(Cleaning::does_anything),
            lookup: lookup.map_err(|error| error.under(&self.option("lookup").key))?,
            is_optional: self.flag(options, "optional")?,
            decimal: self.decimal(options, declared.as_ref())?,
            declared,
        })))
    }

    fn cleaning(&self, options: &Map<String, Value>) -> Result<Cleaning> {
        let own = |error: Error| error.under(&self.key);
        let case = options.get("case").map(serde::Deserialize::deserialize).transpose();
        Ok(Cleaning {
            trim: self.flag(options, "trim")?,
            case: case.map_err(|_| self.option("case").wrong("give upper, lower or title"))?,
            replace: options.get("replace").map(Replace::parse).transpose().map_err(own)?,
            extract: self.text(options, "extract")?.map(Extract::parse).transpose().map_err(own)?,
        })
    }

    fn formats<'a>(&self, options: &'a Map<String, Value>) -> Result<Option<Vec<&'a str>>> {
        let Some(Value::Array(several)) = options.get("format") else {
            return Ok(self.text(options, "format")?.map(|one| vec![one]));
        };
        let formats = several.iter().map(Value::as_str).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        let shape = r#"give one format or several, each in quotes, such as ["%Y-%m-%d", "%d/%m/%Y"]"#;
        formats.map(Some).ok_or_else(|| self.option("format").wrong(shape))
    }

    fn decimal(&self, options: &Map<String, Value>, declared: Option<&Type>) -> Result<Option<Decimal>> {
        let Some(mark) = options.get("decimal") else { return Ok(None) };
        let place = self.option("decimal");
        if !matches!(declared, Some(Type::Integer | Type::Number)) {
            return Err(place.wrong("this describes a number; add `as: number` or `as: integer`"));
        }
        serde::Deserialize::deserialize(mark).map(Some).map_err(|_| place.wrong(r#"give "," or ".", in quotes"#))
    }

    fn flag(&self, options: &Map<String, Value>, key: &str) -> Result<bool> {
        let flag = options.get(key).map_or(Some(false), Value::as_bool);
        flag.ok_or_else(|| self.option(key).wrong("this must be true or false"))
    }

    fn when_missing(&self, options: &Map<String, Value>) -> Result<Missing> {
        let wrong = |message| Err(self.option("required").wrong(message));
        match (self.flag(options, "required")?, options.get("default")) {
            (true, _) if self.flag(options, "optional")? => {
                wrong("the field is also `optional`; remove one of the two")
            }
            (true, Some(_)) => wrong("a field with a `default` is never missing; remove one of the two"),
            (true, None) => Ok(Missing::Fail),
            (false, None) => Ok(Missing::Keep),
            (false, Some(Value::String(text))) if text.starts_with("$.") => {
                Err(self.option("default").wrong("a default is a constant, and cannot be a path"))
            }
            (false, Some(value)) => Ok(Missing::Default(written(value))),
        }
    }

    fn text<'a>(&self, options: &'a Map<String, Value>, key: &str) -> Result<Option<&'a str>> {
        let wrong = || self.option(key).wrong("this must be text; put it in quotes");
        options.get(key).map(|value| value.as_str().ok_or_else(wrong)).transpose()
    }
}
