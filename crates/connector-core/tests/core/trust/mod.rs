//! Signatures, credentials, keys, secrets and tenants.

mod authenticators;
mod keys;
pub(crate) mod peer;
mod published_keys;
mod rig;
mod secrets;
mod verifiers;
