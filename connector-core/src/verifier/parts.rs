//! Small pieces that the verifiers, and some authenticators, are made of.

use std::time::Duration;

use http::HeaderName;
use subtle::ConstantTimeEq;

use super::{Pushed, Refusal};
use crate::model::{Span, Timestamp};
use crate::secret::Secret;
use crate::{Error, Result, sha256};

/// The text of a secret that must not be blank.
pub(crate) fn required<'a>(key: &str, secret: &'a Secret) -> Result<&'a str> {
    match secret.expose() {
        text if text.trim().is_empty() => Err(Error::setting(key, "this secret is empty; give its value")),
        text => Ok(text),
    }
}

/// The secret in the setting `key` and, during a rotation, the one in `second_<key>`, each with its setting's name.
pub(super) fn live<'a>(key: &str, first: &'a Secret, second: Option<&'a Secret>) -> Result<Vec<(String, &'a str)>> {
    let second = second.map(Secret::expose).filter(|second| !second.trim().is_empty());
    let mut live = vec![(key.to_owned(), required(key, first)?)];
    live.extend(second.map(|second| (format!("second_{key}"), second)));
    Ok(live)
}

/// Reads the setting `header`.
pub(crate) fn header_name(text: &str) -> Result<HeaderName> {
    let mend = "this is not the name of a header; write it like X-Api-Key, with no space or colon";
    text.trim().parse().map_err(|_| Error::setting("header", mend))
}

/// What HTTP Basic encodes.
pub(crate) fn basic_pair(username: &str, password: &str) -> Result<String> {
    if username.contains(':') {
        return Err(Error::setting("username", "HTTP Basic cannot carry a user name with a colon; use another"));
    }
    Ok(format!("{username}:{password}"))
}

pub(super) fn unverified(reason: impl Into<String>) -> Refusal {
    Refusal::Unverified(reason.into())
}

/// The text of the first of these headers that the request has.
pub(super) fn header<'a>(request: &Pushed<'a>, names: &[impl AsRef<str>]) -> Result<&'a str, Refusal> {
    let found = names.iter().find_map(|name| str::from_utf8(request.head.headers.get(name.as_ref())?.as_bytes()).ok());
    found.map(str::trim).ok_or_else(|| unverified(format!("the request has no `{}` header", names[0].as_ref())))
}

/// What follows a scheme such as `Bearer`, whose case does not matter.
pub(super) fn after_scheme<'a>(scheme: &str, value: &'a str) -> Option<&'a str> {
    value.split_once(' ').filter(|(word, _)| word.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest.trim_start())
}

/// An HMAC-SHA256 key.
pub(super) struct MacKey(sha256::MacKey);

impl MacKey {
    pub(super) fn new(key: &[u8]) -> Self {
        Self(sha256::MacKey::new(key))
    }

    /// Whether one of the signatures is over `prefix` and then `body`. The body is read once, however many they are.
    pub(super) fn made_any(&self, signatures: &[Vec<u8>], prefix: &str, body: &[u8]) -> bool {
        let mac = self.0.sign(&[prefix.as_bytes(), body]);
        signatures.iter().any(|signature| mac[..].ct_eq(signature).into())
    }
}

pub(super) const fn five_minutes() -> Span {
    Span::from_secs(300)
}

/// Refuses a signed Unix time that is further from the present than `tolerance`.
pub(super) fn check_fresh(seconds: &str, now: Timestamp, tolerance: Span) -> Result<(), Refusal> {
    let seconds = seconds.parse().map_err(|_| unverified("the timestamp is not a Unix time in whole seconds"))?;
    let signed = Timestamp::default() + Duration::from_secs(seconds);
    if now.since(signed).max(signed.since(now)) > tolerance.0 {
        return Err(unverified(format!("the timestamp is over {tolerance} from our clock; sign each try anew")));
    }
    Ok(())
}
