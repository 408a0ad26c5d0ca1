//! Where on a request a token goes.

use http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use http::request::Parts;
use url::form_urlencoded;

use crate::builtin::settings::header_name;
use crate::net::Credentials;
use crate::{Error, Failure, Result};

pub(super) enum Placement {
    Header { name: HeaderName, prefix: String },
    Query(String),
}

impl Placement {
    pub(super) fn authorization(scheme: &str) -> Self {
        Self::Header { name: AUTHORIZATION, prefix: format!("{scheme} ") }
    }

    /// Reads the settings `header` and `prefix`.
    pub(super) fn header(header: Option<&str>, prefix: Option<&str>) -> Result<Self> {
        let name = header.map_or(Ok(AUTHORIZATION), header_name)?;
        let mut prefix = prefix.unwrap_or(if name == AUTHORIZATION { "Bearer" } else { "" }).trim().to_owned();
        if HeaderValue::try_from(&prefix).is_err() {
            return Err(Error::setting("prefix", "this cannot go in a header; give one word, such as Token"));
        }
        if !prefix.is_empty() && !prefix.ends_with(['=', ':']) {
            prefix.push(' ');
        }
        Ok(Self::Header { name, prefix })
    }

    pub(super) fn put(&self, token: &str, request: &mut Parts) -> Result<(), Failure> {
        let unfit = || Failure::blocked("the token is too long, or holds a line break; check where it comes from");
        Credentials::note(request, token);
        match self {
            Self::Header { name, prefix } => {
                let mut value = HeaderValue::try_from(format!("{prefix}{token}")).map_err(|_| unfit())?;
                value.set_sensitive(true);
                request.headers.insert(name, value);
            }
            Self::Query(name) => {
                // The other parameters keep their spelling: a continuation link may be signed.
                let is_ours = |pair: &str| form_urlencoded::parse(pair.as_bytes()).any(|(key, _)| key == *name);
                let ours = form_urlencoded::Serializer::new(String::new()).append_pair(name, token).finish();
                let address = request.uri.to_string();
                let (base, query) = address.split_once('?').unwrap_or((&address, ""));
                let mut pairs: Vec<_> = query.split('&').filter(|pair| !pair.is_empty() && !is_ours(pair)).collect();
                pairs.push(&ours);
                request.uri = format!("{base}?{}", pairs.join("&")).parse().map_err(|_| unfit())?;
            }
        }
        Ok(())
    }
}
