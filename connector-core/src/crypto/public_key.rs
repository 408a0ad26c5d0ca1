use std::str::FromStr;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{self as lc, RsaPublicKeyComponents, UnparsedPublicKey};
use base64::Engine;
use p256::ecdsa::signature::Verifier as _;
use p256::ecdsa::{Signature, VerifyingKey};
use p256::pkcs8::der::{Decode, Encode, asn1::AnyRef};
use p256::pkcs8::{DecodePublicKey, EncodePublicKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::jws::{BASE64URL, Compact};
use super::pem;
use crate::{Error, Result};

/// All of an Ed25519 key's SPKI but the key itself (RFC 8410).
const ED25519_SPKI: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

/// The public half of a P-256, Ed25519 or RSA key.
#[derive(Clone)]
pub struct PublicKey(Material);

#[derive(Clone)]
enum Material {
    P256(VerifyingKey),
    Ed25519([u8; 32]),
    Rsa(RsaPublicKeyComponents<Vec<u8>>),
}

impl PublicKey {
    /// Reads a public key, or takes it from a certificate, whose dates and issuer are not looked at.
    pub fn from_pem(text: &str) -> Result<Self> {
        let wrong = |message| Error::invalid(message);
        if text.contains("PRIVATE KEY") {
            return Err(wrong("this is a private key; give its public half, from `openssl pkey -in KEY.pem -pubout`"));
        }
        let key = match pem::decode(text) {
            Some(("CERTIFICATE", der)) => Self::from_certificate(&der),
            Some((_, der)) => Self::from_der(&der),
            None => return Err(wrong("this is not a whole PEM key; give all from -----BEGIN to the end of -----END")),
        };
        key.ok_or_else(|| wrong("this key cannot be used; give a P-256, Ed25519 or RSA (2048 to 8192 bits) key"))
    }

    fn from_der(der: &[u8]) -> Option<Self> {
        (der.strip_prefix(ED25519_SPKI).and_then(Self::ed25519))
            .or_else(|| VerifyingKey::from_public_key_der(der).ok().map(Self::p256))
            .or_else(|| Self::rsa((&aws_lc_rs::rsa::PublicKey::from_der(der).ok()?).into()))
    }

    fn from_certificate(der: &[u8]) -> Option<Self> {
        // Only the key is read: a parser of whole certificates refuses dates and flags that authorities do issue.
        let fields: Vec<AnyRef> = Vec::<AnyRef>::from_der(der).ok()?.first()?.decode_as().ok()?;
        fields.iter().find_map(|field| Self::from_der(&field.to_der().ok()?))
    }

    pub(crate) fn from_jwk(jwk: &Value) -> Option<Self> {
        let part = |name: &str| BASE64URL.decode(jwk[name].as_str()?).ok();
        // Some libraries write a sign byte before a number.
        let number = |name| Some(part(name)?.into_iter().skip_while(|&byte| byte == 0).collect());
        match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
            ("EC", Some("P-256")) => {
                VerifyingKey::from_sec1_bytes(&[vec![4], part("x")?, part("y")?].concat()).ok().map(Self::p256)
            }
            ("OKP", Some("Ed25519")) => Self::ed25519(&part("x")?),
            ("RSA", _) => Self::rsa(RsaPublicKeyComponents { n: number("n")?, e: number("e")? }),
            _ => None,
        }
    }

    pub(crate) fn p256(key: VerifyingKey) -> Self {
        Self(Material::P256(key))
    }

    pub(crate) fn ed25519(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Material::Ed25519).map(Self)
    }

    pub(crate) fn rsa(key: RsaPublicKeyComponents<Vec<u8>>) -> Option<Self> {
        ((256..=1024).contains(&key.n.len()) && key.as_der().is_ok()).then_some(Self(Material::Rsa(key)))
    }

    /// The algorithm with which we sign under such a key.
    pub fn algorithm(&self) -> Algorithm {
        match self.0 {
            Material::P256(_) => Algorithm::Es256,
            Material::Ed25519(_) => Algorithm::EdDsa,
            Material::Rsa(_) => Algorithm::Rs256,
        }
    }

    /// The key as SPKI PEM.
    pub fn to_pem(&self) -> String {
        let der = match &self.0 {
            Material::P256(key) => key.to_public_key_der().ok().map(|der| der.into_vec()),
            Material::Ed25519(key) => Some([ED25519_SPKI, key].concat()),
            Material::Rsa(key) => key.as_der().ok().map(|der| der.as_ref().to_vec()),
        };
        pem::encode("PUBLIC KEY", &der.expect("a valid key can be encoded"))
    }

    /// The key as a JWK for signatures, with [`id`](Self::id) as its `kid`.
    pub fn to_jwk(&self) -> Value {
        let mut jwk = self.members();
        jwk["alg"] = self.algorithm().as_str().into();
        jwk["kid"] = self.id().into();
        jwk["use"] = "sig".into();
        jwk
    }

    /// The key's thumbprint (RFC 7638).
    pub fn id(&self) -> String {
        BASE64URL.encode(Sha256::digest(self.members().to_string()))
    }

    /// Written in sorted order, which a thumbprint needs even if the host has made serde_json keep the order given.
    fn members(&self) -> Value {
        let text = |bytes: &[u8]| BASE64URL.encode(bytes);
        match &self.0 {
            Material::P256(key) => {
                let point = key.to_sec1_point(false);
                let (x, y) = point.as_bytes()[1..].split_at(32);
                json!({ "crv": "P-256", "kty": "EC", "x": text(x), "y": text(y) })
            }
            Material::Ed25519(key) => json!({ "crv": "Ed25519", "kty": "OKP", "x": text(key) }),
            Material::Rsa(key) => json!({ "e": text(&key.e), "kty": "RSA", "n": text(&key.n) }),
        }
    }

    /// Whether `jws`, of the form `header..signature`, is this key's signature over `payload`.
    pub fn verifies_detached_jws(&self, jws: &str, payload: &[u8]) -> bool {
        let Ok(jws) = Compact::parse(jws) else { return false };
        jws.detached_input(payload).is_ok_and(|input| self.verifies(&jws.algorithm, &input, &jws.signature))
    }

    /// An algorithm that does not suit the key verifies nothing.
    pub(crate) fn verifies(&self, algorithm: &str, message: &[u8], signature: &[u8]) -> bool {
        match (&self.0, algorithm) {
            (Material::P256(key), "ES256") => {
                Signature::from_slice(signature).is_ok_and(|signature| key.verify(message, &signature).is_ok())
            }
            (Material::Ed25519(key), "EdDSA") => {
                UnparsedPublicKey::new(&lc::ED25519, key).verify(message, signature).is_ok()
            }
            (Material::Rsa(key), "RS256") => key.verify(&lc::RSA_PKCS1_2048_8192_SHA256, message, signature).is_ok(),
            (Material::Rsa(key), "PS256") => key.verify(&lc::RSA_PSS_2048_8192_SHA256, message, signature).is_ok(),
            _ => false,
        }
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.members() == other.members()
    }
}

impl Eq for PublicKey {}

prints!(Debug, PublicKey, |it, f| write!(f, "PublicKey({} {})", it.algorithm(), it.id()));

/// A kind of signing key, by its JWS name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// `ES256`: ECDSA on P-256.
    #[default]
    Es256,
    /// `EdDSA`: Ed25519.
    EdDsa,
    /// `RS256`: RSA with PKCS#1 v1.5 padding. New keys have 2048 bits.
    Rs256,
}

names!(Algorithm { Es256 = "ES256", EdDsa = "EdDSA", Rs256 = "RS256" });

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.iter().copied().find(|it| it.as_str().eq_ignore_ascii_case(text));
        known.ok_or_else(|| Error::invalid(format!("`{text}` is not one of ES256, EdDSA and RS256")))
    }
}
