//! Credentials that never change: `static_token` and `basic`.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;

use super::placement::Placement;
use crate::authenticator::Authenticator;
use crate::builtin::settings::{basic_pair, required};
use crate::net::Credentials;
use crate::plugin::BuildContext;
use crate::secret::Secret;
use crate::{Error, Failure, Result};

/// Sends a fixed token or API key.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenSettings {
    /// The token or API key, without any word that goes before it.
    token: Secret,
    /// The header that carries it. Left empty, Authorization.
    header: Option<String>,
    /// The word before the token, such as Token or ApiKey. Left empty, Bearer in Authorization and none elsewhere.
    prefix: Option<String>,
    /// Send the token in the address instead, as the query parameter of this name.
    query: Option<String>,
}

/// Sends a user name and password with every request (HTTP Basic).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BasicSettings {
    /// The user name.
    username: String,
    /// The password.
    password: Secret,
}

pub(super) struct Fixed {
    placement: Placement,
    token: Secret,
    /// What the peer can decode from the token, and so could echo.
    password: Option<Secret>,
}

pub(super) fn static_token(settings: TokenSettings, _: &BuildContext) -> Result<Fixed> {
    let token = required("token", &settings.token)?.trim();
    if token.contains(char::is_control) {
        return Err(Error::setting("token", "the token holds a line break; paste it as one line"));
    }
    let placement = match settings.query {
        Some(name) if name.is_empty() || settings.header.is_some() || settings.prefix.is_some() => {
            return Err(Error::setting("query", "give either the name of a query parameter, or `header` and `prefix`"));
        }
        Some(name) => Placement::Query(name),
        None => Placement::header(settings.header.as_deref(), settings.prefix.as_deref())?,
    };
    Ok(Fixed { placement, token: token.into(), password: None })
}

pub(super) fn basic(settings: BasicSettings, _: &BuildContext) -> Result<Fixed> {
    let token = STANDARD.encode(basic_pair(&settings.username, required("password", &settings.password)?)?).into();
    Ok(Fixed { placement: Placement::authorization("Basic"), token, password: Some(settings.password) })
}

#[async_trait]
impl Authenticator for Fixed {
    async fn authorize(&self, request: &mut Parts) -> Result<(), Failure> {
        if let Some(password) = &self.password {
            Credentials::note(request, password.expose());
        }
        self.placement.put(self.token.expose(), request)
    }
}
