use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A setting that may be written as text or as a number.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            other @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(other.to_string())),
            _ => Err(serde::de::Error::custom("this must be text or a number; put it in quotes")),
        }
    }
}

schema!(Scalar, inline: true, { "type": ["string", "number", "boolean"] });
