//! Signing keys, public keys, and the forms in which they and their signatures are written.

mod algorithm;
pub(crate) mod jws;
mod pem;
mod public_key;
mod signing_key;

pub use algorithm::Algorithm;
pub use jws::detached_jws;
pub use public_key::PublicKey;
pub use signing_key::SigningKey;
