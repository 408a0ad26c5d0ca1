//! How one setting is written as text in a form, and read back.

use connector_core::Json;
use connector_core::model::Span;
use serde_json::{Map, Value, json};

#[derive(Clone, PartialEq)]
pub(super) enum Input {
    Text,
    /// Several lines, such as a PEM certificate or a query.
    Document,
    Duration,
    Number,
    /// Text, or a number or a boolean if it is written as one.
    Scalar,
    /// As `Scalar`, or a secret such as `{ env: NAME }`.
    Parameter,
    Flag,
    Select(Vec<Value>),
    Checks(Vec<Value>),
    /// A list with an item on each line.
    Lines(Box<Input>),
    /// As `Lines` of text, but a single line is no list.
    Paths,
    /// A `name = value` on each line.
    Pairs(Box<Input>),
    Json,
    /// JSON whose numbers keep their digits.
    Template,
    Secret {
        lines: bool,
    },
}

pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Text stays text unless it is JSON that reads back letter for letter, so `007` and `2.50` are kept.
fn scalar(text: &str) -> Value {
    serde_json::from_str::<Value>(text).ok().filter(|value| *value.to_string() == *text).unwrap_or_else(|| text.into())
}

/// Reads `{ env: NAME }` and its like. JSON has its keys in quotes, so it stays text.
fn secret(text: &str) -> Option<Value> {
    let (form, inner) = text.strip_prefix('{')?.strip_suffix('}')?.split_once(':')?;
    let form = form.trim();
    let inner = inner.trim();
    let bare = ['"', '\''].iter().find_map(|quote| inner.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(inner);
    form.chars().all(|letter| letter.is_alphanumeric() || letter == '_').then(|| json!({ form: bare }))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

impl Input {
    /// What the form holds for this value. Only `Checks` holds more than one text.
    pub(super) fn show(&self, value: &Value) -> Vec<String> {
        let texts = match (self, value) {
            (Self::Secret { .. }, _) | (_, Value::Null) | (Self::Flag, Value::Bool(false)) => vec![],
            (Self::Checks(_), Value::Array(items)) => items.iter().map(plain).collect(),
            _ => vec![self.text(value)],
        };
        texts.into_iter().filter(|text| !text.is_empty()).collect()
    }

    fn text(&self, value: &Value) -> String {
        match (self, value) {
            (Self::Json, _) => format!("{value:#}"),
            (Self::Template, _) => Json::from_setting(value).pretty(),
            (Self::Parameter, Value::Object(forms)) => forms
                .iter()
                .map(|(form, inner)| format!("{{ {form}: {} }}", plain(inner)).replace(":  }", ": }"))
                .collect(),
            (Self::Parameter, Value::String(text)) if secret(text).is_some() => value.to_string(),
            (Self::Scalar | Self::Parameter, Value::String(text))
                if scalar(text) != *value || text.trim() != text || text.contains('\n') =>
            {
                value.to_string()
            }
            (Self::Lines(item), Value::Array(items)) => Vec::from_iter(items.iter().map(|it| item.text(it))).join("\n"),
            (Self::Paths, Value::Array(items)) => Vec::from_iter(items.iter().map(plain)).join("\n"),
            (Self::Pairs(item), Value::Object(pairs)) => {
                Vec::from_iter(pairs.iter().map(|(name, it)| format!("{name} = {}", item.text(it)))).join("\n")
            }
            _ => plain(value).replace("\r\n", "\n"),
        }
    }

    /// The value of what was submitted. `None` leaves the setting out, and the error says what to fix.
    pub(super) fn read(&self, texts: &[String]) -> Result<Option<Value>, String> {
        match (self, texts.first().map(|text| text.trim())) {
            (_, None | Some("")) => Ok(None),
            (Self::Checks(options), _) => {
                Ok(Some(options.iter().filter(|option| texts.contains(&plain(option))).cloned().collect()))
            }
            (_, Some(text)) => self.value(text).map(Some),
        }
    }

    fn value(&self, text: &str) -> Result<Value, String> {
        let not_json = |error| format!("this is not JSON: {error}");
        Ok(match self {
            Self::Text | Self::Document | Self::Secret { .. } => text.into(),
            Self::Duration => text.parse::<Span>().map_err(|error| error.to_string())?.to_string().into(),
            Self::Number => Value::Number(text.parse().map_err(|_| "give a number, in digits only")?),
            Self::Scalar => scalar(text),
            Self::Parameter => secret(text).unwrap_or_else(|| scalar(text)),
            Self::Flag => true.into(),
            Self::Select(options) | Self::Checks(options) => {
                options.iter().find(|option| plain(option) == text).ok_or("choose one from the list")?.clone()
            }
            Self::Paths if lines(text).count() == 1 => text.into(),
            Self::Paths => lines(text).collect(),
            Self::Lines(item) => lines(text).map(|line| item.value(line)).collect::<Result<_, _>>()?,
            Self::Pairs(item) => {
                let mut pairs = Map::new();
                for line in lines(text) {
                    let (name, value) = line.split_once('=').ok_or("write each line as name = value")?;
                    if pairs.insert(name.trim().to_owned(), item.value(value.trim())?).is_some() {
                        return Err(format!("`{}` is there twice; keep one", name.trim()));
                    }
                }
                pairs.into()
            }
            Self::Json => serde_json::from_str(text).map_err(not_json)?,
            Self::Template => Json::from_text(text).and_then(|json| json.to_setting("template")).map_err(not_json)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_among_parameters_is_typed_as_in_a_manifest_and_json_stays_text() {
        let input = Input::Pairs(Box::new(Input::Parameter));
        let value = json!({ "a": { "env": "KEY" }, "b": { "secret": "" }, "c": "{ env: KEY }", "d": r#"{"_id": 1}"# });
        assert_eq!(input.read(&input.show(&value)), Ok(Some(value)));
        assert_eq!(input.read(&["key = {secret: 'a:b'}".into()]), Ok(Some(json!({ "key": { "secret": "a:b" } }))));
    }
}
