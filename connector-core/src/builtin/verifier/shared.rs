//! For partners that cannot sign: `shared_token` and `basic`. They leave no proof, since it would be the secret.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderName;
use http::header::AUTHORIZATION;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::form_urlencoded;

use super::checks::{after_scheme, header, live};
use crate::Result;
use crate::builtin::settings::{basic_pair, header_name};
use crate::plugin::BuildContext;
use crate::secret::Secret;
use crate::verifier::{Pushed, Refusal, Verified, Verifier, unverified};

/// The partner sends a fixed token with each request.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TokenSettings {
    /// The token.
    secret: Secret,
    /// Another token that is accepted too, while the partner changes over.
    second_secret: Option<Secret>,
    /// The header that carries it, with or without Bearer. Left empty, X-Webhook-Token or Authorization.
    header: Option<String>,
    /// For a partner that can set no header: also take the token from the query parameter of this name.
    query: Option<String>,
}

/// The partner sends a user name and password with each request (HTTP Basic).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BasicSettings {
    /// The user name.
    username: String,
    /// The password.
    password: Secret,
    /// Another password that is accepted too, while the partner changes over.
    second_password: Option<Secret>,
}

/// Digests of the right answers, so that a comparison gives away not even their length.
struct Digests(Vec<[u8; 32]>);

impl Digests {
    fn new(answers: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(answers.into_iter().map(|answer| Sha256::digest(answer).into()).collect())
    }

    fn include(&self, given: impl AsRef<[u8]>) -> bool {
        let given = Sha256::digest(given);
        self.0.iter().any(|answer| answer.ct_eq(given.as_slice()).into())
    }
}

pub(super) struct SharedToken {
    tokens: Digests,
    headers: Vec<HeaderName>,
    query: Option<String>,
}

pub(super) fn token(settings: TokenSettings, _: &BuildContext) -> Result<SharedToken> {
    let tokens = live("secret", &settings.secret, settings.second_secret.as_ref())?;
    let headers = match &settings.header {
        Some(name) => vec![header_name(name)?],
        None => vec![HeaderName::from_static("x-webhook-token"), AUTHORIZATION],
    };
    let tokens = Digests::new(tokens.iter().map(|(_, token)| token.trim()));
    Ok(SharedToken { tokens, headers, query: settings.query })
}

impl SharedToken {
    fn in_query(&self, request: &Pushed<'_>) -> Option<String> {
        let name = self.query.as_deref()?;
        // People paste a base64 token into an address as it is, so a plus is a plus.
        let query = request.head.uri.query()?.replace('+', "%2B");
        form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, token)| token.into_owned())
    }
}

#[async_trait]
impl Verifier for SharedToken {
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
        let right = match self.in_query(request) {
            Some(token) => self.tokens.include(token),
            None => {
                let value = header(request, &self.headers)?;
                self.tokens.include(value) || after_scheme("Bearer", value).is_some_and(|it| self.tokens.include(it))
            }
        };
        if right { Ok(Verified::default()) } else { Err(unverified("the token is wrong")) }
    }
}

pub(super) struct Basic(Digests);

pub(super) fn basic(settings: BasicSettings, _: &BuildContext) -> Result<Basic> {
    let passwords = live("password", &settings.password, settings.second_password.as_ref())?;
    let pairs = passwords.iter().map(|(_, password)| basic_pair(&settings.username, password));
    Ok(Basic(Digests::new(pairs.collect::<Result<Vec<_>>>()?)))
}

#[async_trait]
impl Verifier for Basic {
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
        match after_scheme("Basic", header(request, &[AUTHORIZATION])?).map(|pair| STANDARD.decode(pair)) {
            Some(Ok(pair)) if self.0.include(&pair) => Ok(Verified::default()),
            Some(Ok(_)) => Err(unverified("the user name or the password is wrong")),
            _ => Err(unverified("the `authorization` header is not HTTP Basic")),
        }
    }
}
