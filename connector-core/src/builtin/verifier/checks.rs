//! The steps that several verifiers take.

use std::time::Duration;

use crate::Result;
use crate::builtin::settings::required;
use crate::model::{Span, Timestamp};
use crate::secret::Secret;
use crate::verifier::{Pushed, Refusal, unverified};

/// The secret in the setting `key` and, during a rotation, the one in `second_<key>`, each with its setting's name.
pub(super) fn live<'a>(key: &str, first: &'a Secret, second: Option<&'a Secret>) -> Result<Vec<(String, &'a str)>> {
    let second = second.map(Secret::expose).filter(|second| !second.trim().is_empty());
    let mut live = vec![(key.to_owned(), required(key, first)?)];
    live.extend(second.map(|second| (format!("second_{key}"), second)));
    Ok(live)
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
