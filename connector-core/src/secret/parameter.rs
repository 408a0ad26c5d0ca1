//! A value of a `query`, of `headers` or of a `body`, as a plugin gets it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use url::Url;

use super::Secret;
use super::marks::{PLAIN, TEXT, WAS_PLAIN, scalar_text};

pub(crate) type Parameters = BTreeMap<String, Parameter>;

pub(crate) enum Parameter {
    Plain(String),
    Secret(SecretParameter),
}

#[derive(Clone)]
pub(crate) struct SecretParameter {
    pub(crate) text: Secret,
    /// An upgrade took it for a credential by its name. It may be a filter whose value the records hold.
    pub(crate) was_plain: bool,
}

impl Parameter {
    /// Reads `{ secret: TEXT }` or `{ plain: TEXT }`, from settings whose secrets have been opened.
    pub(crate) fn marked(value: &Value) -> Option<Self> {
        let was_plain = value[WAS_PLAIN] == true;
        let keys = value.as_object()?.len();
        let secret = value[TEXT].as_str().map(|text| Self::Secret(SecretParameter { text: text.into(), was_plain }));
        secret.or_else(|| scalar_text(&value[PLAIN]).map(Self::Plain)).filter(|_| keys == 1 + usize::from(was_plain))
    }

    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            Self::Secret(secret) => secret.text.expose(),
        }
    }

    pub(crate) fn secrets(all: &Parameters) -> impl Iterator<Item = (&String, &SecretParameter)> {
        all.iter()
            .filter_map(|(name, value)| if let Self::Secret(secret) = value { Some((name, secret)) } else { None })
    }

    /// Those of these that are no secret.
    pub(crate) fn plain(all: &Parameters) -> impl Iterator<Item = (&String, &String)> {
        all.iter().filter_map(|(name, value)| if let Self::Plain(text) = value { Some((name, text)) } else { None })
    }

    /// The address with all of these in its query. For a call that follows no redirect and stores no reply.
    pub(crate) fn in_address(all: &Parameters, mut url: Url) -> Url {
        for (name, value) in all {
            url.query_pairs_mut().append_pair(name, value.text());
        }
        url
    }
}

impl<'de> Deserialize<'de> for Parameter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let wrong = || serde::de::Error::custom("this must be text, a number or a secret; put it in quotes");
        Self::marked(&value).or_else(|| scalar_text(&value).map(Self::Plain)).ok_or_else(wrong)
    }
}

schema!(Parameter, inline: true, { "type": ["string", "number", "boolean", "object"], "x-may-be-secret": true });
