use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use super::Secret;
use crate::model::Digest;
use crate::{Error, Result};

const NONCE_BYTES: usize = 24;
const SHORTEST_TEXT: usize = 16;

/// The key that encrypts the secrets in the database. It is derived from a line of random text.
#[derive(Clone)]
pub struct MasterKey {
    text: Secret,
    cipher: XChaCha20Poly1305,
    fingerprint: String,
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::unavailable(format!("the system gave no random bytes: {error}")))?;
    Ok(bytes)
}

impl MasterKey {
    /// A new key of 256 random bits.
    pub fn generate() -> Result<Self> {
        BASE64.encode(random::<32>()?).parse()
    }

    /// The text from which [`FromStr`] makes the same key again.
    pub fn to_text(&self) -> Secret {
        self.text.clone()
    }

    /// A short name for the key, from which it cannot be worked out.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Encrypts a secret so that it opens only in the same `place`.
    pub(crate) fn seal(&self, secret: &Secret, place: &str) -> Result<String> {
        let nonce = random::<NONCE_BYTES>()?;
        let payload = Payload { msg: secret.expose().as_bytes(), aad: place.as_bytes() };
        let failed = |_| Error::internal("the secret could not be encrypted");
        let sealed = self.cipher.encrypt(&XNonce::from(nonce), payload).map_err(failed)?;
        Ok(BASE64.encode([&nonce[..], &sealed].concat()))
    }

    pub(crate) fn open(&self, sealed: &str, place: &str) -> Option<Secret> {
        let bytes = BASE64.decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let plain = self.cipher.decrypt(&XNonce::from(*nonce), Payload { msg, aad: place.as_bytes() }).ok()?;
        String::from_utf8(plain).ok().map(Secret::from)
    }
}

impl FromStr for MasterKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() < SHORTEST_TEXT {
            let hint = "make one with `openssl rand -base64 32`";
            let message = format!("a master key needs at least {SHORTEST_TEXT} random characters; {hint}");
            return Err(Error::setting("", message));
        }
        let key = Digest::of(format!("connector master key\n{text}"));
        let fingerprint = hex::encode(&Digest::of(key.0).0[..8]);
        Ok(Self { text: text.into(), cipher: XChaCha20Poly1305::new(&key.0.into()), fingerprint })
    }
}

prints!(Debug, MasterKey, |it, f| f.debug_tuple("MasterKey").field(&it.fingerprint).finish());
