//! What the API and the UI read from a request.

use std::fmt::Display;
use std::str::FromStr;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, OriginalUri, Query, RawPathParams};
use connector_core::engine::Room;
use connector_core::{Connector, Error, ErrorKind, Result};
use http::StatusCode;
use http::request::Parts;
use serde::de::DeserializeOwned;

use super::fields::Fields;
use crate::body::{announced, linger, next_chunk};

/// Room for the form around a payload. A body of this size is too small to count against the memory budget.
const FORM_BYTES: usize = 64 << 10;
/// A body is held as it came and as it is parsed.
const COPIES_OF_A_BODY: usize = 3;
/// The most that the records of a sample may come to, since the answer holds them all.
pub(super) const LARGEST_SAMPLE: usize = 16 << 20;

pub(super) fn largest_body(connector: &Connector) -> usize {
    connector.limits().payload_bytes.saturating_add(FORM_BYTES)
}

/// The body of a caller who is known, and the room that it takes until their request is done.
pub(super) async fn read_body(connector: &Connector, parts: &Parts, mut body: Body) -> Result<(Bytes, Option<Room>)> {
    let announced = announced(&body);
    let largest = largest_body(connector);
    let read = async {
        let mut bytes = Vec::new();
        let mut room = connector.make_room(0).await?;
        while let Some(chunk) = next_chunk(&mut body).await? {
            let size = bytes.len() + chunk.len();
            if announced.max(size) > largest {
                return Err(bad_body(StatusCode::PAYLOAD_TOO_LARGE, String::new()));
            }
            // As the bytes come, so that a slow link keeps nobody else out.
            room.resize(size.saturating_sub(FORM_BYTES)).await?;
            bytes.extend_from_slice(&chunk);
        }
        room.resize(bytes.len().saturating_sub(FORM_BYTES) * COPIES_OF_A_BODY).await?;
        let room = (bytes.len() > FORM_BYTES).then_some(room);
        Ok((bytes.into(), room))
    };
    read.await.inspect_err(|_| linger(parts, body))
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
#[derive(Clone)]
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
