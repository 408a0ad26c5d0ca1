use std::sync::Arc;

use async_trait::async_trait;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use p256::ecdsa::signature::hazmat::PrehashSigner;
use p256::elliptic_curve::Generate;
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey};

use super::{Algorithm, PublicKey, pem};
use crate::secret::Secret;
use crate::sha256::Sha256;
use crate::signer::Signer;
use crate::{Error, Failure, Result};

/// A private key held in memory. `Debug` shows only its public half.
#[derive(Clone)]
pub struct SigningKey {
    private: Arc<Private>,
    public: PublicKey,
}

enum Private {
    P256(p256::ecdsa::SigningKey),
    Ed25519(Ed25519KeyPair),
    Rsa(RsaKeyPair),
}

impl SigningKey {
    /// Makes a new key.
    ///
    /// # Panics
    /// If the system has no source of randomness.
    pub fn generate(algorithm: Algorithm) -> Self {
        let private = match algorithm {
            Algorithm::Es256 => Ok(Private::P256(p256::ecdsa::SigningKey::generate())),
            Algorithm::EdDsa => Ed25519KeyPair::generate().map(Private::Ed25519),
            Algorithm::Rs256 => RsaKeyPair::generate(KeySize::Rsa2048).map(Private::Rsa),
        };
        Self::new(private.expect("the system has randomness"))
    }

    /// Reads an unencrypted P-256, Ed25519 or RSA key: PKCS#8, or OpenSSL's older `EC` and `RSA` forms.
    pub fn from_pem(text: &str) -> Result<Self> {
        let wrong = |message| Error::invalid(message);
        if text.contains("ENCRYPTED") {
            return Err(wrong("the key has a passphrase; take it off with `openssl pkey -in KEY.pem`"));
        }
        let Some((label, der)) = pem::decode(text) else {
            return Err(wrong("this is not a whole PEM key; give all from -----BEGIN to the end of the -----END line"));
        };
        let private = match label {
            "PRIVATE KEY" => (p256::ecdsa::SigningKey::from_pkcs8_der(&der).map(Private::P256).ok())
                .or_else(|| Ed25519KeyPair::from_pkcs8(&der).map(Private::Ed25519).ok())
                .or_else(|| RsaKeyPair::from_pkcs8(&der).map(Private::Rsa).ok()),
            "EC PRIVATE KEY" => p256::SecretKey::from_sec1_der(&der).map(|key| Private::P256(key.into())).ok(),
            "RSA PRIVATE KEY" => RsaKeyPair::from_der(&der).map(Private::Rsa).ok(),
            "PUBLIC KEY" | "RSA PUBLIC KEY" | "CERTIFICATE" => {
                return Err(wrong("this is the public half; signing needs the private key"));
            }
            _ => None,
        };
        private.map(Self::new).ok_or_else(|| {
            wrong("this key cannot be used; give a P-256, Ed25519 or RSA (2048 bits or more) key, as PKCS#8 PEM")
        })
    }

    fn new(private: Private) -> Self {
        let public = match &private {
            Private::P256(key) => PublicKey::p256(*key.verifying_key()),
            Private::Ed25519(key) => PublicKey::ed25519(key.public_key().as_ref()).expect("it has 32 bytes"),
            Private::Rsa(key) => PublicKey::rsa(key.public_key().into()).expect("a private key is as large"),
        };
        Self { private: Arc::new(private), public }
    }

    /// The private key, as PKCS#8 PEM.
    pub fn to_pem(&self) -> Secret {
        let armour = |der: &[u8]| pem::encode("PRIVATE KEY", der);
        let text = match &*self.private {
            Private::P256(key) => key.to_pkcs8_der().ok().map(|der| armour(der.as_bytes())),
            Private::Ed25519(key) => key.to_pkcs8v1().ok().map(|der| armour(der.as_ref())),
            Private::Rsa(key) => key.as_der().ok().map(|der| armour(der.as_ref())),
        };
        text.expect("a valid key can be encoded").into()
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }
}

debug_only!(SigningKey { public });

#[async_trait]
impl Signer for SigningKey {
    fn algorithm(&self) -> &str {
        self.public.algorithm().as_str()
    }

    fn public_key_pem(&self) -> String {
        self.public.to_pem()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Failure> {
        let signature = match &*self.private {
            Private::P256(key) => {
                key.sign_prehash(&Sha256::of(message)).ok().map(|it: p256::ecdsa::Signature| it.to_bytes().to_vec())
            }
            Private::Ed25519(key) => key.try_sign(message).ok().map(|it| it.as_ref().to_vec()),
            Private::Rsa(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signature).ok().map(|()| signature)
            }
        };
        signature.ok_or_else(|| Failure::unavailable("the signing key failed to sign"))
    }
}
