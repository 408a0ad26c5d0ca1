//! The verifiers that use the partner's public key: `jws` and `jwt_signature`.

use async_trait::async_trait;
use http::HeaderName;
use http::header::AUTHORIZATION;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::checks::{after_scheme, header};
use super::key_set::JwsSettings;
use super::partner_keys::PartnerKeys;
use crate::Result;
use crate::builtin::settings::header_name;
use crate::crypto::jws::Compact;
use crate::model::Timestamp;
use crate::plugin::BuildContext;
use crate::secret::Parameters;
use crate::verifier::{Pushed, Refusal, Verified, Verifier, unverified};

/// How many seconds a partner's clock may be off.
const LEEWAY: f64 = 60.0;

/// The partner sends a signed JWT that holds the body's hash, in the claim body_sha256.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct JwtSettings {
    /// The partner's public key: PEM, a certificate, a JWK or a set of JWKs.
    #[schemars(with = "Option<String>")]
    public_key: Option<Value>,
    /// Another key that is accepted too, while the partner changes over.
    #[schemars(with = "Option<String>")]
    second_public_key: Option<Value>,
    /// The address at which the partner publishes its keys (JWKS), instead.
    jwks_url: Option<String>,
    /// Parameters for that address, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    query: Parameters,
    /// The certificate of a private authority that vouches for that address, as PEM.
    ca_certificate: Option<String>,
    /// The HTTP proxy through which that address is reached.
    proxy: Option<String>,
    /// The header that carries the token. Left empty, X-Signature, X-JWS-Signature or Authorization.
    header: Option<String>,
    /// What the token's iss must be. Give it when others can get tokens under the same keys.
    issuer: Option<String>,
    /// What the token's aud must include. Left empty, a token that has an aud is refused.
    audience: Option<String>,
}

pub(super) struct Jws {
    keys: PartnerKeys,
    headers: Vec<HeaderName>,
}

pub(super) fn jws(settings: JwsSettings, context: &BuildContext) -> Result<Jws> {
    let keys = PartnerKeys::new(&settings, context)?;
    let headers = match settings.header {
        Some(name) => vec![header_name(&name)?],
        None => ["x-signature", "x-jws-signature"].map(HeaderName::from_static).into(),
    };
    Ok(Jws { keys, headers })
}

#[async_trait]
impl Verifier for Jws {
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
        let text = header(request, &self.headers)?;
        let jws = Compact::parse(text)?;
        self.keys.verify(&jws, &jws.detached_input(request.body)?, request.now).await?;
        Ok(Verified { proof: Some(text.to_owned()), message_id: None })
    }
}

pub(super) struct Jwt {
    signed: Jws,
    issuer: Option<String>,
    audience: Option<String>,
}

pub(super) fn jwt(settings: JwtSettings, context: &BuildContext) -> Result<Jwt> {
    let JwtSettings { public_key, second_public_key, jwks_url, query, ca_certificate, proxy, header, issuer, audience } =
        settings;
    let as_bearer = header.is_none().then_some(AUTHORIZATION);
    let mut signed =
        jws(JwsSettings { public_key, second_public_key, jwks_url, query, ca_certificate, proxy, header }, context)?;
    signed.headers.extend(as_bearer);
    Ok(Jwt { signed, issuer, audience })
}

impl Jwt {
    fn check_claims(&self, claims: &Value, body: &[u8], now: Timestamp) -> Result<(), Refusal> {
        let require = |holds: bool, reason: &str| if holds { Ok(()) } else { Err(unverified(reason)) };
        let hash = claims["body_sha256"].as_str().or(claims["payload_sha256"].as_str());
        let hash =
            hash.ok_or_else(|| unverified("the token has no `body_sha256`, so it does not vouch for the body"))?;
        let is_of_body = hash.eq_ignore_ascii_case(&hex::encode(Sha256::digest(body)));
        require(is_of_body, "the token's `body_sha256` is not the hex SHA-256 of the very bytes sent")?;

        let now = now.as_micros() as f64 / 1e6;
        let time_is =
            |claim, fits: &dyn Fn(f64) -> bool| claims.get(claim).is_none_or(|it| it.as_f64().is_some_and(fits));
        require(time_is("exp", &|end| now <= end + LEEWAY), "the token has expired; sign each try anew")?;
        require(time_is("nbf", &|start| now >= start - LEEWAY), "the token is not valid yet; check the clock")?;

        let audiences = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        require(self.issuer.as_ref().is_none_or(|ours| claims["iss"] == *ours), "the token's `iss` is another")?;
        match &self.audience {
            Some(ours) => require(audiences.iter().any(|audience| audience == ours), "the token's `aud` is another"),
            None => require(claims["aud"].is_null(), "the token has an `aud`; if that means us, set it as `audience`"),
        }
    }
}

#[async_trait]
impl Verifier for Jwt {
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
        let value = header(request, &self.signed.headers)?;
        let text = after_scheme("Bearer", value).unwrap_or(value);
        let token = Compact::parse(text)?;
        let (input, claims) = token.token_input()?;
        self.signed.keys.verify(&token, input.as_bytes(), request.now).await?;
        self.check_claims(&claims, request.body, request.now)?;
        Ok(Verified { proof: Some(text.to_owned()), message_id: claims["jti"].as_str().map(str::to_owned) })
    }
}
