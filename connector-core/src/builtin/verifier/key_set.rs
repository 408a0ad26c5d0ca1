//! A set of public keys, and the settings that say where a partner's are.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Result;
use crate::crypto::PublicKey;
use crate::crypto::jws::{Compact, usual_name};
use crate::secret::Parameters;
use crate::verifier::{Refusal, unverified};

/// Without a `kid` every key is tried, so their number bounds the work that a stranger can cause.
const MOST_KEYS: usize = 32;

/// The partner signs each body with its private key (a detached JWS).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "http"), expect(dead_code))]
pub(super) struct JwsSettings {
    /// The partner's public key: PEM, a certificate, a JWK or a set of JWKs.
    #[schemars(with = "Option<String>")]
    pub(super) public_key: Option<Value>,
    /// Another key that is accepted too, while the partner changes over.
    #[schemars(with = "Option<String>")]
    pub(super) second_public_key: Option<Value>,
    /// The address at which the partner publishes its keys (JWKS), instead.
    pub(super) jwks_url: Option<String>,
    /// Parameters for that address, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    pub(super) query: Parameters,
    /// The certificate of a private authority that vouches for that address, as PEM.
    pub(super) ca_certificate: Option<String>,
    /// The HTTP proxy through which that address is reached.
    pub(super) proxy: Option<String>,
    /// The header that carries the signature. Left empty, X-Signature or X-JWS-Signature.
    pub(super) header: Option<String>,
}

#[derive(Default, PartialEq)]
pub(super) struct KeySet(pub(super) Vec<PartnerKey>);

#[derive(PartialEq)]
pub(super) struct PartnerKey {
    key: PublicKey,
    kid: Option<String>,
    algorithm: Option<String>,
}

impl KeySet {
    pub(super) fn from_setting(value: &Value) -> Result<Self, String> {
        let jwks = match value.as_str().map(str::trim) {
            Some(text) if text.starts_with('{') => serde_json::from_str(text).unwrap_or_default(),
            Some(pem) => {
                let key = PublicKey::from_pem(pem).map_err(|error| error.to_string())?;
                return Ok(Self(vec![PartnerKey { key, kid: None, algorithm: None }]));
            }
            None => value.clone(),
        };
        if members(&jwks).iter().any(|jwk| jwk.get("d").is_some()) {
            return Err("this is a private key; give only its public half, without `d`".into());
        }
        let hint =
            "this holds no key for signatures; give a P-256, Ed25519 or RSA (2048 bits or more) key, as JWK or PEM";
        Some(Self::from_jwks(&jwks)).filter(|set| !set.is_empty()).ok_or_else(|| hint.into())
    }

    /// The keys of a JWKS, or one JWK. Those that we cannot read, or that are not for signatures, are passed over.
    pub(super) fn from_jwks(jwks: &Value) -> Self {
        let for_signatures = |jwk: &&Value| {
            jwk["use"].as_str().is_none_or(|purpose| purpose == "sig")
                && jwk["key_ops"].as_array().is_none_or(|allowed| allowed.iter().any(|operation| operation == "verify"))
        };
        let keys = members(jwks).iter().filter(for_signatures).filter_map(|jwk| {
            let text = |name: &str| jwk[name].as_str().map(str::to_owned);
            let key = PublicKey::from_jwk(jwk)?;
            Some(PartnerKey { key, kid: text("kid"), algorithm: text("alg").map(usual_name) })
        });
        Self(keys.take(MOST_KEYS).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `jws` names one of these keys.
    pub(super) fn has_key_of(&self, jws: &Compact<'_>) -> bool {
        jws.kid.is_some() && self.0.iter().any(|known| known.kid == jws.kid)
    }

    pub(super) fn verify(&self, jws: &Compact<'_>, input: &[u8]) -> Result<(), Refusal> {
        let made_it = |known: &PartnerKey| {
            (known.kid.is_none() || jws.kid.is_none() || known.kid == jws.kid)
                && known.algorithm.as_ref().is_none_or(|algorithm| *algorithm == jws.algorithm)
                && known.key.verifies(&jws.algorithm, input, &jws.signature)
        };
        if self.0.iter().any(made_it) {
            Ok(())
        } else if jws.kid.is_some() && !self.has_key_of(jws) && self.0.iter().all(|known| known.kid.is_some()) {
            Err(unverified("the signature's `kid` is not among the partner's keys"))
        } else {
            Err(unverified("the signature does not match; check the key, and sign the very bytes sent"))
        }
    }
}

fn members(jwks: &Value) -> &[Value] {
    jwks["keys"].as_array().map_or(std::slice::from_ref(jwks), Vec::as_slice)
}
