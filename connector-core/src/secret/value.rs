use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};

/// A secret in a plugin's settings.
///
/// A top-level field of this type, or an `Option` of it, is write-only: it is encrypted when stored or given as a
/// reference, no read returns it, and an edit that leaves it empty keeps it. The plugin gets its plain value.
#[derive(Debug, Clone)]
pub struct Secret(SecretString);

impl Secret {
    /// The plain value.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into().into())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(text.into()),
            // serde's own message would quote the value.
            _ => Err(serde::de::Error::custom("a secret must be text; put it in quotes")),
        }
    }
}

schema!(Secret, inline: true, { "type": ["string", "object"], "writeOnly": true });
