use std::fmt;
use std::str::FromStr;

use crate::{Error, ErrorKind, Result};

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

impl Algorithm {
    /// The JWS name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Es256 => "ES256",
            Self::EdDsa => "EdDSA",
            Self::Rs256 => "RS256",
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = [Self::Es256, Self::EdDsa, Self::Rs256].into_iter().find(|it| it.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| Error::new(ErrorKind::Invalid, format!("`{text}` is not one of ES256, EdDSA and RS256")))
    }
}
