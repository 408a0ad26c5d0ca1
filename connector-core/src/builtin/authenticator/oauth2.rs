//! The OAuth2 grants `client_credentials` and `password`.
//!
//! Refresh tokens are not used: we hold the credentials, and a single-use token could not be shared between processes.

use std::sync::OnceLock;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::AUTHORIZATION;
use http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::login::{Grant, Login, LoginClient, post, shown};
use super::placement::Placement;
use super::renewing::Renewing;
use crate::builtin::settings::required;
use crate::net::{Credentials, parse_url};
use crate::plugin::BuildContext;
use crate::secret::{Parameter, Parameters, Secret};
use crate::{Failure, Result};

/// The errors of RFC 6749 that are not about the client's credentials, and their fixes.
const OTHER_ERRORS: [(&str, &str); 3] = [
    ("invalid_grant", "check `username` and `password`"),
    ("invalid_scope", "check `scope`"),
    ("unsupported_grant_type", "choose another kind of authentication"),
];

/// Gets a token for this program itself (OAuth2 client credentials).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ClientSettings {
    /// The address that gives out tokens.
    token_url: String,
    /// Parameters for that address, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    query: Parameters,
    /// The client's id.
    client_id: String,
    /// The client's secret.
    client_secret: Secret,
    /// The scopes to ask for, with spaces between them.
    scope: Option<String>,
    /// How the id and secret are sent. Left empty, the body is tried and then the header, and what works is kept.
    client_auth: Option<ClientAuth>,
    /// Further fields that the server wants, such as audience. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    parameters: Parameters,
}

/// Gets a token for a user (OAuth2 password grant).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PasswordSettings {
    /// The address that gives out tokens.
    token_url: String,
    /// Parameters for that address, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    query: Parameters,
    /// The user name.
    username: String,
    /// The user's password.
    password: Secret,
    /// The client's id, if the server wants one.
    client_id: Option<String>,
    /// The client's secret, if it has one.
    client_secret: Option<Secret>,
    /// The scopes to ask for, with spaces between them.
    scope: Option<String>,
    /// How the id and secret are sent. Left empty, the body is tried and then the header, and what works is kept.
    client_auth: Option<ClientAuth>,
    /// Further fields that the server wants, such as audience. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    parameters: Parameters,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ClientAuth {
    /// As fields of the form.
    Body,
    /// In the Authorization header, form-encoded first, as the standard says.
    Basic,
    /// In the Authorization header as they are, for servers that do not decode them.
    BasicRaw,
}

pub(super) struct OAuth2 {
    url: Url,
    /// The form's other fields.
    fields: Parameters,
    password: Option<Secret>,
    client_id: Option<String>,
    client_secret: Option<Secret>,
    /// As set, or as it first worked.
    client_auth: OnceLock<ClientAuth>,
}

pub(super) fn client_credentials(settings: ClientSettings, context: &BuildContext) -> Result<Renewing<OAuth2>> {
    required("client_secret", &settings.client_secret)?;
    let url = token_url(&settings.token_url, &settings.query)?;
    let mut grant = OAuth2::new("client_credentials", url, settings.scope, settings.parameters);
    grant.client_id = Some(settings.client_id);
    grant.client_secret = Some(settings.client_secret);
    grant.renewing(settings.client_auth, context)
}

pub(super) fn password(settings: PasswordSettings, context: &BuildContext) -> Result<Renewing<OAuth2>> {
    required("password", &settings.password)?;
    let url = token_url(&settings.token_url, &settings.query)?;
    let mut grant = OAuth2::new("password", url, settings.scope, settings.parameters);
    grant.fields.insert("username".into(), Parameter::Plain(settings.username));
    grant.password = Some(settings.password);
    grant.client_id = settings.client_id;
    grant.client_secret = settings.client_secret.filter(|secret| !secret.expose().is_empty());
    grant.renewing(settings.client_auth, context)
}

fn token_url(url: &str, query: &Parameters) -> Result<Url> {
    Ok(Parameter::in_address(query, parse_url("token_url", url)?))
}

enum TokenResponse {
    Granted(Grant),
    /// Another way of sending the client's credentials may do better.
    ClientRefused(Failure),
}

impl OAuth2 {
    fn new(grant_type: &str, url: Url, scope: Option<String>, mut fields: Parameters) -> Self {
        fields.insert("grant_type".into(), Parameter::Plain(grant_type.into()));
        fields.extend(scope.filter(|scope| !scope.is_empty()).map(|scope| ("scope".into(), Parameter::Plain(scope))));
        Self { url, fields, password: None, client_id: None, client_secret: None, client_auth: OnceLock::new() }
    }

    fn renewing(mut self, client_auth: Option<ClientAuth>, context: &BuildContext) -> Result<Renewing<Self>> {
        let only_way = self.client_secret.is_none().then_some(ClientAuth::Body);
        self.client_auth = client_auth.or(only_way).map(OnceLock::from).unwrap_or_default();
        // Whatever `token_type` says: servers leave it out, or get it wrong.
        Renewing::new(self, Placement::authorization("Bearer"), context)
    }

    fn request(&self, way: ClientAuth) -> (http::request::Builder, String) {
        let mut request = post(&self.url, "application/x-www-form-urlencoded");
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs(self.fields.iter().map(|(name, value)| (name, value.text())));
        form.extend_pairs(self.password.as_ref().map(|password| ("password", password.expose())));
        let id = self.client_id.as_deref();
        let secret = self.client_secret.as_ref().map(Secret::expose);
        if way == ClientAuth::Body {
            form.extend_pairs(id.map(|id| ("client_id", id)));
            form.extend_pairs(secret.map(|secret| ("client_secret", secret)));
        } else {
            let spell = |part: Option<&str>| match part.unwrap_or_default() {
                part if way == ClientAuth::BasicRaw => part.to_owned(),
                part => form_urlencoded::byte_serialize(part.as_bytes()).collect(),
            };
            let pair = STANDARD.encode(format!("{}:{}", spell(id), spell(secret)));
            request = request.header(AUTHORIZATION, format!("Basic {pair}"));
        }
        (request, form.finish())
    }

    async fn ask(&self, client: &LoginClient<'_>, way: ClientAuth) -> Result<TokenResponse, Failure> {
        let (request, form) = self.request(way);
        let reply = client.send(&self.url, request, form).await?;
        let fields: Value =
            serde_json::from_slice(reply.body()).unwrap_or_else(|_| form_urlencoded::parse(reply.body()).collect());
        let at = shown(&self.url);
        let status = reply.status();
        if let Some(token) = fields["access_token"].as_str().filter(|token| status.is_success() && !token.is_empty()) {
            self.client_auth.get_or_init(|| way);
            return Ok(TokenResponse::Granted(Grant { token: token.into(), lasts: client.lifetime(&reply, &fields) }));
        }
        if let Some((error, hint)) = OTHER_ERRORS.iter().find(|(error, _)| fields["error"] == *error) {
            return Err(Failure::blocked(format!("{at} gave no token ({error}); {hint}")));
        }
        if status.is_success() && fields["error"].is_null() {
            return Err(Failure::blocked(format!("the reply of {at} has no `access_token`; check `token_url`")));
        }
        let user = if self.password.is_some() { "`username`, `password`, " } else { "" };
        let reason = format!("{at} gave no token ({status}); check {user}`client_id` and `client_secret`");
        Ok(TokenResponse::ClientRefused(Failure::blocked(reason)))
    }
}

#[async_trait]
impl Login for OAuth2 {
    async fn log_in(&self, client: &LoginClient<'_>) -> Result<Grant, Failure> {
        let known = self.client_auth.get().copied();
        let mut response = self.ask(client, known.unwrap_or(ClientAuth::Body)).await?;
        if known.is_none() && matches!(response, TokenResponse::ClientRefused(_)) {
            response = self.ask(client, ClientAuth::Basic).await?;
        }
        match response {
            TokenResponse::Granted(grant) => Ok(grant),
            TokenResponse::ClientRefused(failure) => Err(failure),
        }
    }

    fn note_secrets(&self, request: &mut Parts) {
        Parameter::secrets(&self.fields).for_each(|(_, secret)| Credentials::note_parameter(request, secret));
        self.password.iter().chain(&self.client_secret).for_each(|secret| Credentials::note(request, secret.expose()));
    }
}
