//! The named values in settings such as `query`, `headers` and `body`: which are secrets, and which ought to be.

use serde_json::{Value, json};
use url::form_urlencoded;

use crate::error::Problems;
use crate::model::{PluginSpec, Settings};
use crate::plugin::Kind;
use crate::secret::marks::{PLAIN, TEXT, scalar_text};

pub(super) struct Named<'a> {
    /// Its dotted path within the plugin's settings.
    pub(super) key: String,
    name: &'a str,
    pub(super) value: &'a mut Value,
}

impl Named<'_> {
    /// In whichever form.
    pub(super) fn is_secret(&self) -> bool {
        self.value.is_object() && only_key(self.value) != Some(PLAIN)
    }

    fn plain_credential(&self) -> Option<String> {
        scalar_text(self.value).filter(|text| is_credential(self.name, text))
    }
}

fn only_key(value: &Value) -> Option<&str> {
    value.as_object().filter(|members| members.len() == 1)?.keys().next().map(String::as_str)
}

/// Every named value of a plugin of this kind.
pub(super) fn named_values<'a>(settings: &'a mut Settings, kind: &Kind) -> Vec<Named<'a>> {
    let mut found = Vec::new();
    for (key, values) in settings.0.iter_mut().filter(|(key, _)| kind.parameter_keys().any(|it| it == *key)) {
        for (name, value) in values.as_object_mut().into_iter().flatten() {
            let named = Named { key: format!("{key}.{name}"), name, value };
            if key == "body" { descend(named, &mut found) } else { found.push(named) }
        }
    }
    found
}

/// A body has objects of its own, so there `{ env: … }` is a reference only under the name of a credential.
fn descend<'a>(Named { key, name, value }: Named<'a>, found: &mut Vec<Named<'a>>) {
    let is_marked = match only_key(value) {
        Some(form @ (TEXT | PLAIN)) => scalar_text(&value[form]).is_some(),
        Some("env" | "file") => has_credentials_name(name),
        _ => is_sealed(value),
    };
    if is_marked || !(value.is_object() || value.is_array()) {
        return found.push(Named { key, name, value });
    }
    match value {
        Value::Object(members) => {
            members
                .iter_mut()
                .for_each(|(name, value)| descend(Named { key: format!("{key}.{name}"), name, value }, found));
        }
        items => {
            for (nth, value) in items.as_array_mut().into_iter().flatten().enumerate() {
                descend(Named { key: format!("{key}.{nth}"), name, value }, found);
            }
        }
    }
}

pub(crate) fn has_credentials_name(name: &str) -> bool {
    is_credential(name, "0123456789abcdef")
}

/// Whether this is one of the usual names of a credential, with a value that could be one.
fn is_credential(name: &str, text: &str) -> bool {
    const ENDINGS: &str = "accesskey apikey appkey authkey authorization bearer clientkey consumerkey cookie credential \
                           credentials functionskey jwt passphrase passwd password privatekey pwd secret secretkey \
                           subscriptionkey token userkey";
    /// With a short value, or one that has no digit, these more likely name a field or a method.
    const VAGUE: &str = "appid auth key pass sessionid sig signature xauth xsignature";
    /// These tokens mark a place in a list.
    const PLACES: [&str; 7] = ["continuation", "cursor", "delta", "next", "page", "skip", "sync"];
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    let is_place = name.strip_suffix("token").is_some_and(|stem| PLACES.iter().any(|place| stem.ends_with(place)));
    let is_usual = ENDINGS.split_whitespace().any(|ending| name.ends_with(ending))
        || VAGUE.split_whitespace().any(|vague| name == vague) && text.len() >= 8 && text.contains(char::is_numeric);
    is_usual && !is_place && !["", "true", "false", "yes", "no"].contains(&text)
}

/// An address without the credentials in its query, and those.
fn take_credentials(address: &str) -> (String, Vec<(String, String)>) {
    let (base, query) = address.split_once('?').unwrap_or((address, ""));
    let mut kept = Vec::new();
    let mut taken = Vec::new();
    for pair in query.split('#').next().unwrap_or_default().split('&') {
        match form_urlencoded::parse(pair.as_bytes()).into_owned().next() {
            Some((name, value)) if is_credential(&name, &value) => taken.push((name, value)),
            _ => kept.push(pair),
        }
    }
    (if kept.is_empty() { base.to_owned() } else { format!("{base}?{}", kept.join("&")) }, taken)
}

/// The addresses that are no secret themselves.
fn addresses<'a>(settings: &'a mut Settings, kind: &Kind) -> impl Iterator<Item = (&'a String, &'a mut Value)> {
    settings.0.iter_mut().filter(|(key, _)| key.ends_with("url") && !kind.secret_keys().any(|secret| secret == *key))
}

fn has_query(kind: &Kind) -> bool {
    kind.parameter_keys().any(|key| key == "query")
}

/// Names each credential that would be stored and shown in the clear, and where it belongs.
pub(super) fn refuse_plain_credentials(path: &str, plugin: &mut PluginSpec, kind: &Kind, problems: &mut Problems) {
    const CAUSE: &str = "looks like a credential, and would be stored and shown in the clear";
    const FORMS: &str =
        "as `{ env: NAME }`, `{ file: PATH }` or `{ secret: TEXT }`; if it is none, as `{ plain: TEXT }`";
    for named in named_values(&mut plugin.settings, kind) {
        let key = format!("{path}.{}", named.key);
        problems.require(named.plain_credential().is_none(), &key, format!("this {CAUSE}; write it {FORMS}"));
    }
    let hint =
        if has_query(kind) { format!("move it to `query`, {FORMS}") } else { "give it under `authentication`".into() };
    for (key, address) in addresses(&mut plugin.settings, kind) {
        for (name, _) in take_credentials(address.as_str().unwrap_or_default()).1 {
            problems.require(false, &format!("{path}.{key}"), format!("the parameter `{name}` {CAUSE}; {hint}"));
        }
    }
}

/// Those credentials, each with its text. One in an address is first moved to `query`.
pub(super) fn plain_credentials<'a>(settings: &'a mut Settings, kind: &Kind) -> Vec<(Named<'a>, String)> {
    let mut moved = Vec::new();
    for (_, address) in addresses(settings, kind).filter(|_| has_query(kind)) {
        let (rest, taken) = take_credentials(address.as_str().unwrap_or_default());
        if !taken.is_empty() {
            *address = rest.into();
            moved.extend(taken);
        }
    }
    for (name, value) in moved {
        let query = settings.0.entry("query").or_insert(json!({})).as_object_mut();
        query.map(|query| query.entry(name).or_insert(value.into()));
    }
    named_values(settings, kind)
        .into_iter()
        .filter_map(|named| named.plain_credential().map(|text| (named, text)))
        .collect()
}

pub(super) const SEALED: &str = "sealed";
pub(super) const SEALED_BY: &str = "master_key";

/// Whether this is a stored secret. Redaction goes by its shape, so it works in a process that lacks the plugin.
pub(super) fn is_sealed(value: &Value) -> bool {
    value.get(SEALED).is_some() && value.get(SEALED_BY).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_is_known_by_its_name_and_a_place_in_a_list_is_none() {
        let credentials = "X-Api-Key api_key apiKey key token access_token X-Auth-Token Authorization Cookie sig \
                           client_secret password Ocp-Apim-Subscription-Key Private-Token consumer_key";
        let others = "pageToken $skiptoken next_page_token sort_key Idempotency-Key author design district keyword";
        assert_eq!(credentials.split_whitespace().find(|name| !has_credentials_name(name)), None);
        assert_eq!(others.split_whitespace().find(|name| has_credentials_name(name)), None);
        assert!(
            !is_credential("key", "household_id") && !is_credential("pass", "2") && !is_credential("has_token", "yes")
        );
    }

    #[test]
    fn the_rest_of_an_address_keeps_its_spelling() {
        let (address, taken) = take_credentials("https://a.example/x?$top=a%20b&token=c%2Bd&key=");
        assert_eq!((&*address, taken), ("https://a.example/x?$top=a%20b&key=", vec![("token".into(), "c+d".into())]));
    }
}
