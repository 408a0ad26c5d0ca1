//! Numbers in settings that keep their digits.
//!
//! Settings are `serde_json` values, in which 2.50 is 2.5. Such a constant is held as `{ "$number": "2.50" }`.

use serde_json::{Number, Value, json};

use super::Node;
use crate::model::Json;

const KEY: &str = "$number";

/// The digits of a value in that form.
pub(crate) fn digits(value: &Value) -> Option<&str> {
    let text = value.as_object().filter(|keys| keys.len() == 1)?.get(KEY)?.as_str()?;
    matches!(Node::parse(text), Ok(Node::Number(number)) if number == text).then_some(text)
}

/// A JSON number as a setting that gives back this very text.
pub(crate) fn number(text: &str) -> Value {
    let plain = text.parse::<Number>().ok().filter(|number| number.to_string() == text);
    plain.map_or_else(|| json!({ KEY: text }), Value::Number)
}

/// Whether what stands at these keys of a pipeline's or a mapping's settings is sent as it is written.
pub(crate) fn is_sent<'k>(keys: impl IntoIterator<Item = &'k str>) -> bool {
    let mut keys = keys
        .into_iter()
        .skip_while(|key| ["pipelines", "pipeline", "withdrawal"].contains(key) || key.parse::<u32>().is_ok());
    match keys.next() {
        Some("mapping") => keys.next() == Some("template"),
        first => matches!(first, Some("template" | "row_annotations")),
    }
}

impl Node<'_> {
    /// The constant that a setting stands for.
    pub(crate) fn constant(setting: &Value) -> Self {
        match (setting, digits(setting)) {
            (_, Some(digits)) => Self::Number(digits.to_owned().into()),
            (Value::Array(items), _) => Self::List(items.iter().map(Self::constant).collect()),
            (Value::Object(members), _) => {
                Self::Object(members.iter().map(|(key, value)| (key.clone().into(), Self::constant(value))).collect())
            }
            (scalar, _) => scalar.into(),
        }
    }

    /// The reverse, for what stands at these keys.
    pub(crate) fn to_setting<'n>(&'n self, keys: &mut Vec<&'n str>) -> Result<Value, serde_json::Error> {
        Ok(match self {
            Self::Number(text) if is_sent(keys.iter().copied()) => number(text),
            Self::List(items) => items.iter().map(|item| item.to_setting(keys)).collect::<Result<_, _>>()?,
            Self::Object(members) => {
                let members = members.iter().map(|(key, value)| {
                    keys.push(key);
                    let value = value.to_setting(keys);
                    keys.pop();
                    Ok((key.to_string(), value?))
                });
                Value::Object(members.collect::<Result<_, serde_json::Error>>()?)
            }
            scalar => scalar.to_json().parse()?,
        })
    }
}

impl Json {
    /// Reads it as what stands at the dotted `key` of a pipeline's settings, or as all of them if that is empty.
    ///
    /// A constant such as `2.50` in a template becomes `{ "$number": "2.50" }`, so that it keeps its digits.
    pub fn to_setting(&self, key: &str) -> Result<Value, serde_json::Error> {
        Node::parse(self.as_str())?.to_setting(&mut key.split_terminator('.').collect())
    }

    /// The reverse of [`to_setting`](Self::to_setting).
    pub fn from_setting(setting: &Value) -> Self {
        Node::constant(setting).to_json()
    }
}
