//! The compact form of a JWS: `header.payload.signature`.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use serde::Deserialize;

use crate::Failure;
use crate::signer::Signer;
use crate::verifier::{Refusal, unverified};

/// Writes no padding, and reads with or without it.
pub(crate) const BASE64URL: GeneralPurpose = GeneralPurpose::new(
    &alphabet::URL_SAFE,
    GeneralPurposeConfig::new().with_encode_padding(false).with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

const ALGORITHMS: [&str; 5] = ["ES256", "EdDSA", "Ed25519", "RS256", "PS256"];

/// RFC 9864 gives EdDSA a second name, on the one curve that we have.
pub(crate) fn usual_name(algorithm: String) -> String {
    if algorithm == "Ed25519" { "EdDSA".to_owned() } else { algorithm }
}

/// All that we take from a header. Keys that it offers (`jwk`, `jku`, `x5u`, `x5c`) are the sender's word, so never.
#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    b64: Option<bool>,
    #[serde(default)]
    crit: Vec<String>,
}

/// A JWS that is well formed, but not yet verified.
pub(crate) struct Compact<'a> {
    header: &'a str,
    payload: &'a str,
    /// Whether the payload is signed as base64url rather than raw (RFC 7797).
    encoded: bool,
    pub(crate) algorithm: String,
    pub(crate) kid: Option<String>,
    pub(crate) signature: Vec<u8>,
}

impl<'a> Compact<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Refusal> {
        let malformed = || unverified("the signature is not a JWS in compact form");
        let [header, payload, signature] = text.splitn(4, '.').collect::<Vec<_>>()[..] else { return Err(malformed()) };
        let fields = BASE64URL.decode(header).map_err(|_| malformed())?;
        let Header { alg, kid, b64, crit } = serde_json::from_slice(&fields).map_err(|_| malformed())?;
        if !ALGORITHMS.contains(&alg.as_str()) {
            return Err(unverified(format!("the signature's `alg` is not one of {}", ALGORITHMS.join(", "))));
        }
        if crit.iter().any(|name| name != "b64" || b64.is_none()) {
            return Err(unverified("the signature's `crit` names an extension that is unknown or absent"));
        }
        if b64 == Some(false) && crit.is_empty() {
            return Err(unverified("a signature with `b64: false` must list `b64` in `crit`"));
        }
        let signature = BASE64URL.decode(signature).map_err(|_| malformed())?;
        Ok(Self { header, payload, encoded: b64 != Some(false), algorithm: usual_name(alg), kid, signature })
    }

    /// The bytes that were signed, if this is a detached signature over `body`.
    pub(crate) fn detached_input(&self, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        if !self.payload.is_empty() {
            return Err(unverified("the signature must be detached, with nothing between its two dots"));
        }
        let mut input = format!("{}.", self.header);
        if self.encoded {
            BASE64URL.encode_string(body, &mut input);
            return Ok(input.into());
        }
        Ok([input.as_bytes(), body].concat())
    }

    /// The bytes that were signed, and the claims among them, if this is a JWT.
    pub(crate) fn token_input(&self) -> Result<(String, serde_json::Value), Refusal> {
        let claims = BASE64URL.decode(self.payload).ok().filter(|_| self.encoded);
        let claims = claims.and_then(|claims| serde_json::from_slice(&claims).ok());
        let claims =
            claims.ok_or_else(|| unverified("the signature must be a JWT, with claims between its two dots"))?;
        Ok((format!("{}.{}", self.header, self.payload), claims))
    }
}

/// Signs `payload` as a JWS that leaves it out: `header..signature`.
pub async fn detached_jws(signer: &dyn Signer, payload: &[u8], kid: Option<&str>) -> Result<String, Failure> {
    let mut header = serde_json::json!({ "alg": signer.algorithm() });
    if let Some(kid) = kid {
        header["kid"] = kid.into();
    }
    let header = BASE64URL.encode(header.to_string());
    let mut input = format!("{header}.");
    BASE64URL.encode_string(payload, &mut input);
    let signature = BASE64URL.encode(signer.sign(input.as_bytes()).await?);
    Ok(format!("{header}..{signature}"))
}
