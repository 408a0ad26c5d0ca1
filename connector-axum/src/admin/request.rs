//! What the API and the UI read from a request.

use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequestParts, OriginalUri, Query, RawPathParams};
use connector_core::{Connector, Error, ErrorKind, Result};
use http::StatusCode;
use http::request::Parts;
use serde::de::DeserializeOwned;

use super::fields::Fields;

/// A payload, and room for the form around it.
pub(super) fn largest_body(connector: &Connector) -> usize {
    connector.limits().payload_bytes.saturating_add(64 << 10)
}

pub(super) fn invalid(message: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// The error for a body that axum could not read.
pub(super) fn bad_body(status: StatusCode, reason: String) -> Error {
    if status != StatusCode::PAYLOAD_TOO_LARGE {
        return invalid(reason);
    }
    Error::new(ErrorKind::TooLarge, "this is larger than a payload may be; split it, or use `connector push`")
}

pub(super) fn header<'a>(parts: &'a Parts, name: &str) -> Option<&'a str> {
    parts.headers.get(name)?.to_str().ok()
}

/// The path under which the host mounted us, with no slash at its end.
pub(super) fn prefix(parts: &Parts) -> String {
    let whole = parts.extensions.get::<OriginalUri>().map_or(parts.uri.path(), |uri| uri.path());
    whole.strip_suffix(parts.uri.path()).unwrap_or(whole).trim_end_matches('/').to_owned()
}

/// Whether the browser reached us, or the proxy before us, over TLS.
pub(super) fn is_https(parts: &Parts) -> bool {
    let told = [header(parts, "x-forwarded-proto"), header(parts, "origin"), parts.uri.scheme_str()];
    told.into_iter().flatten().any(|scheme| scheme.starts_with("https"))
}

pub(super) fn host(parts: &Parts) -> &str {
    let named = header(parts, "x-forwarded-host").or(header(parts, "host"));
    named.or(parts.uri.authority().map(http::uri::Authority::as_str)).unwrap_or("localhost")
}

/// Refuses a change that a browser says another site asked for.
pub(super) fn require_own_site(parts: &Parts) -> Result<()> {
    let is_own = header(parts, "sec-fetch-site").is_none_or(|site| ["same-origin", "none"].contains(&site));
    if is_own || parts.method.is_safe() { Ok(()) } else { Err(from_elsewhere()) }
}

/// As [`require_own_site`], also on plain HTTP, where a browser names only the origin.
pub(super) fn require_own_origin(parts: &Parts) -> Result<()> {
    let origin = header(parts, "origin").filter(|_| !parts.headers.contains_key("sec-fetch-site"));
    if origin.is_some_and(|origin| origin.split_once("://").is_none_or(|(_, from)| from != host(parts))) {
        return Err(from_elsewhere());
    }
    require_own_site(parts)
}

fn from_elsewhere() -> Error {
    Error::new(ErrorKind::Forbidden, "this request came from another site, so nothing was done")
}

/// The values in a route's path.
pub(super) struct Params(Vec<(String, String)>);

impl Params {
    pub(super) async fn of(parts: &mut Parts) -> Self {
        let found = RawPathParams::from_request_parts(parts, &()).await;
        Self(found.iter().flatten().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    /// The last of its name, since the host's prefix may have one too.
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.iter().rfind(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    pub(super) fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        parse(name, self.get(name))
    }
}

pub(super) fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|error| invalid(format!("`{name}`: {error}")))
}

pub(super) fn query(parts: &Parts) -> Fields {
    Fields::parse(parts.uri.query().unwrap_or_default().as_bytes())
}

pub(super) fn read_query<Q: DeserializeOwned>(fields: &Fields) -> Result<Q> {
    let uri = format!("/{}", fields.query()).parse().map_err(invalid)?;
    Query::try_from_uri(&uri).map(|query| query.0).map_err(|refusal| invalid(refusal.body_text()))
}
