//! Signing keys, public keys, and the forms in which they and their signatures are written.

pub(crate) mod jws;
mod pem;
mod public_key;
mod signing_key;

pub use jws::detached_jws;
pub use public_key::{Algorithm, PublicKey};
pub use signing_key::SigningKey;
