//! Reading the settings that verifiers and authenticators share.

use http::HeaderName;

use crate::secret::Secret;
use crate::{Error, Result};

/// The text of a secret that must not be blank.
pub(super) fn required<'a>(key: &str, secret: &'a Secret) -> Result<&'a str> {
    match secret.expose() {
        text if text.trim().is_empty() => Err(Error::setting(key, "this secret is empty; give its value")),
        text => Ok(text),
    }
}

/// Reads the setting `header`.
pub(super) fn header_name(text: &str) -> Result<HeaderName> {
    let hint = "this is not the name of a header; write it like X-Api-Key, with no space or colon";
    text.trim().parse().map_err(|_| Error::setting("header", hint))
}

/// What HTTP Basic encodes.
pub(super) fn basic_pair(username: &str, password: &str) -> Result<String> {
    if username.contains(':') {
        return Err(Error::setting("username", "HTTP Basic cannot carry a user name with a colon; use another"));
    }
    Ok(format!("{username}:{password}"))
}
