//! Named values, such as those of a `query` or of `headers`, any of which may be a secret.

use serde_json::{Value, json};
use url::form_urlencoded;

use super::slots::is_sealed;
use crate::error::Problems;
use crate::model::PluginSpec;
use crate::plugin::Kind;

/// The key of `{ secret: TEXT }`.
pub(super) const TEXT: &str = "secret";

/// Text, a number, or a secret in any of its forms.
#[cfg(feature = "http")]
pub(crate) enum Parameter {
    Plain(String),
    Secret(super::Secret),
}

#[cfg(feature = "http")]
impl Parameter {
    /// The text of a value that is a secret, from settings in which secrets are plain.
    pub(crate) fn secret_in(value: &Value) -> Option<&str> {
        value.as_object().filter(|forms| forms.len() == 1)?.get(TEXT)?.as_str()
    }

    pub(crate) fn secrets(
        all: &std::collections::BTreeMap<String, Self>,
    ) -> impl Iterator<Item = (&String, &super::Secret)> {
        all.iter()
            .filter_map(|(name, value)| if let Self::Secret(secret) = value { Some((name, secret)) } else { None })
    }

    /// Those of these that are no secret.
    pub(crate) fn plain(all: &std::collections::BTreeMap<String, Self>) -> impl Iterator<Item = (&String, &String)> {
        all.iter().filter_map(|(name, value)| if let Self::Plain(text) = value { Some((name, text)) } else { None })
    }
}

#[cfg(feature = "http")]
impl<'de> serde::Deserialize<'de> for Parameter {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let parameter = Self::secret_in(&value).map(|text| Self::Secret(text.into()));
        let wrong = || serde::de::Error::custom("this must be text, a number or a secret; put it in quotes");
        parameter.or_else(|| plain_text(&value).map(Self::Plain)).ok_or_else(wrong)
    }
}

#[cfg(feature = "http")]
impl schemars::JsonSchema for Parameter {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Parameter".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "number", "boolean", "object"], "x-may-be-secret": true })
    }
}

fn plain_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// Whether this value of the setting `key` is a secret, in whichever form. A body has objects of its own too.
pub(super) fn is_secret(key: &str, name: &str, value: &Value) -> bool {
    let form = value.as_object().filter(|it| it.len() == 1).and_then(|it| it.keys().next());
    let is_reference = form.is_some_and(|form| ["env", "file"].contains(&form.as_str()) && is_credential(name, "0"));
    value.is_object() && (key != "body" || is_sealed(value) || is_reference || form.is_some_and(|form| form == TEXT))
}

/// Whether this is one of the usual names of a credential, with a value that could be one.
fn is_credential(name: &str, text: &str) -> bool {
    const WHOLE: [&str; 5] = ["bearer", "jwt", "pwd", "sig", "xauth"];
    /// With no digit in the value, these more likely name a field or a method.
    const VAGUE: [&str; 3] = ["auth", "key", "pass"];
    const ENDINGS: &str = "accesskey apikey appkey authkey authorization cookie credential credentials functionskey \
                           passwd password privatekey secret secretkey sessionid signature subscriptionkey token";
    /// These tokens mark a place in a list.
    const PLACES: [&str; 7] = ["continuation", "cursor", "delta", "next", "page", "skip", "sync"];
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    let is_place = name.strip_suffix("token").is_some_and(|stem| PLACES.iter().any(|place| stem.ends_with(place)));
    let is_usual = WHOLE.contains(&name.as_str())
        || VAGUE.contains(&name.as_str()) && text.contains(char::is_numeric)
        || ENDINGS.split_whitespace().any(|ending| name.ends_with(ending));
    is_usual && !is_place && !["", "true", "false"].contains(&text)
}

/// An address without the credentials in its query, and those.
fn take_credentials(address: &str) -> (String, Vec<(String, String)>) {
    let (base, query) = address.split_once('?').unwrap_or((address, ""));
    let (mut kept, mut taken) = (Vec::new(), Vec::new());
    for pair in query.split('#').next().unwrap_or_default().split('&') {
        match form_urlencoded::parse(pair.as_bytes()).into_owned().next() {
            Some((name, value)) if is_credential(&name, &value) => taken.push((name, value)),
            _ => kept.push(pair),
        }
    }
    (if kept.is_empty() { base.to_owned() } else { format!("{base}?{}", kept.join("&")) }, taken)
}

fn plain_credential(name: &str, value: &Value) -> Option<String> {
    plain_text(value).filter(|text| is_credential(name, text))
}

/// Names each credential that would be stored and shown in the clear, and where it belongs.
pub(super) fn refuse_plain_credentials(path: &str, plugin: &PluginSpec, kind: &Kind, problems: &mut Problems) {
    const CAUSE: &str = "looks like a credential, and would be stored and shown in the clear";
    const FORMS: &str = "`{ env: NAME }`, `{ file: PATH }` or `{ secret: TEXT }`";
    for key in kind.parameter_keys() {
        for (name, value) in plugin.settings.0.get(key).and_then(Value::as_object).into_iter().flatten() {
            let message = format!("this {CAUSE}; write it as {FORMS}, or give it under `authentication`");
            problems.require(plain_credential(name, value).is_none(), &format!("{path}.{key}.{name}"), message);
        }
    }
    for (key, address) in plugin.settings.0.iter().filter(|(key, _)| key.ends_with("url")) {
        let fix = match key == "url" && kind.parameter_keys().any(|key| key == "query") {
            true => format!("move it to `query`, as {FORMS}"),
            false => "take it out, and give it under `authentication`".to_owned(),
        };
        let is_secret = kind.secret_keys().any(|secret| secret == key);
        for (name, _) in take_credentials(address.as_str().filter(|_| !is_secret).unwrap_or_default()).1 {
            problems.require(false, &format!("{path}.{key}"), format!("the parameter `{name}` {CAUSE}; {fix}"));
        }
    }
}

/// Rewrites those credentials as `{ secret: TEXT }`.
pub(super) fn mark_plain_credentials(plugin: &mut PluginSpec, kind: &Kind) {
    let settings = &mut plugin.settings.0;
    let (address, taken) = take_credentials(settings.get("url").and_then(Value::as_str).unwrap_or_default());
    if !taken.is_empty() && kind.parameter_keys().any(|key| key == "query") {
        settings.insert("url".to_owned(), address.into());
        if let Some(query) = settings.entry("query").or_insert(json!({})).as_object_mut() {
            for (name, value) in taken {
                query.entry(name).or_insert(value.into());
            }
        }
    }
    for key in kind.parameter_keys() {
        for (name, value) in settings.get_mut(key).and_then(Value::as_object_mut).into_iter().flatten() {
            if let Some(text) = plain_credential(name, value) {
                *value = json!({ TEXT: text });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_by_its_name_and_a_place_in_a_list_is_none() {
        let credentials = "X-Api-Key api_key apiKey key token access_token X-Auth-Token Authorization Cookie sig \
                           client_secret password Ocp-Apim-Subscription-Key Private-Token";
        let others = "pageToken $skiptoken next_page_token sort_key Idempotency-Key author design district keyword";
        assert_eq!(credentials.split_whitespace().find(|name| !is_credential(name, "a1")), None);
        assert_eq!(others.split_whitespace().find(|name| is_credential(name, "a1")), None);
        assert!(!is_credential("key", "household_id") && !is_credential("include_signature", "true"));
    }

    #[test]
    fn the_rest_of_an_address_keeps_its_spelling() {
        let (address, taken) = take_credentials("https://a.example/x?$top=a%20b&token=c%2Bd&key=");
        assert_eq!((&*address, taken), ("https://a.example/x?$top=a%20b&key=", vec![("token".into(), "c+d".into())]));
    }
}
