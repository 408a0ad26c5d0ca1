//! SHA-256 for what every record passes through.
//!
//! On a processor with no SHA instructions, aws-lc's assembly is much faster than sha2's portable code. So it is used
//! wherever the `signing` feature has brought it in.

use subtle::ConstantTimeEq;

#[cfg(feature = "signing")]
pub(crate) use aws_lc::{MacKey, Sha256};
#[cfg(not(feature = "signing"))]
pub(crate) use portable::{MacKey, Sha256};

impl MacKey {
    /// Whether one of the signatures is over `prefix` and then `body`. The body is read once, however many they are.
    pub(crate) fn made_any(&self, signatures: &[Vec<u8>], prefix: &str, body: &[u8]) -> bool {
        let mac = self.sign(&[prefix.as_bytes(), body]);
        signatures.iter().any(|signature| mac[..].ct_eq(signature).into())
    }
}

#[cfg(feature = "signing")]
mod aws_lc {
    use aws_lc_rs::{digest, hmac};

    pub(crate) struct Sha256(digest::Context);

    impl Sha256 {
        pub(crate) fn new() -> Self {
            Self(digest::Context::new(&digest::SHA256))
        }

        pub(crate) fn of(bytes: &[u8]) -> [u8; 32] {
            array(digest::digest(&digest::SHA256, bytes).as_ref())
        }

        pub(crate) fn update(&mut self, bytes: impl AsRef<[u8]>) {
            self.0.update(bytes.as_ref());
        }

        pub(crate) fn finish(self) -> [u8; 32] {
            array(self.0.finish().as_ref())
        }
    }

    pub(crate) struct MacKey(hmac::Key);

    impl MacKey {
        pub(crate) fn new(key: &[u8]) -> Self {
            Self(hmac::Key::new(hmac::HMAC_SHA256, key))
        }

        pub(crate) fn sign(&self, parts: &[&[u8]]) -> [u8; 32] {
            let mut mac = hmac::Context::with_key(&self.0);
            parts.iter().for_each(|part| mac.update(part));
            array(mac.sign().as_ref())
        }
    }

    fn array(digest: &[u8]) -> [u8; 32] {
        digest.try_into().expect("SHA-256 gives 32 bytes")
    }
}

#[cfg(any(test, not(feature = "signing")))]
mod portable {
    use hmac::{Hmac, KeyInit, Mac};
    use sha2::Digest;

    pub(crate) struct Sha256(sha2::Sha256);

    impl Sha256 {
        pub(crate) fn new() -> Self {
            Self(sha2::Sha256::new())
        }

        pub(crate) fn of(bytes: &[u8]) -> [u8; 32] {
            sha2::Sha256::digest(bytes).into()
        }

        pub(crate) fn update(&mut self, bytes: impl AsRef<[u8]>) {
            self.0.update(bytes);
        }

        pub(crate) fn finish(self) -> [u8; 32] {
            self.0.finalize().into()
        }
    }

    pub(crate) struct MacKey(Hmac<sha2::Sha256>);

    impl MacKey {
        pub(crate) fn new(key: &[u8]) -> Self {
            Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
        }

        pub(crate) fn sign(&self, parts: &[&[u8]]) -> [u8; 32] {
            parts.iter().fold(self.0.clone(), |mac, part| mac.chain_update(part)).finalize().into_bytes().into()
        }
    }
}

#[cfg(all(test, feature = "signing"))]
mod tests {
    use super::{aws_lc, portable};

    #[test]
    fn builds_with_and_without_signing_agree() {
        for length in [0, 1, 63, 64, 65, 1000] {
            let bytes = vec![0xA5; length];
            let mut one = aws_lc::Sha256::new();
            let mut other = portable::Sha256::new();
            one.update(&bytes);
            other.update(&bytes);
            assert_eq!([one.finish(), other.finish(), portable::Sha256::of(&bytes)], [aws_lc::Sha256::of(&bytes); 3]);
            let parts = [b"prefix.", &bytes[..]];
            assert_eq!(aws_lc::MacKey::new(&bytes).sign(&parts), portable::MacKey::new(&bytes).sign(&parts));
        }
    }
}
