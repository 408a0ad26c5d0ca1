//! Signatures, credentials, keys, secrets and tenants.

mod authenticators;
mod keys;
mod leaks;
pub(crate) mod peer;
mod published_keys;
mod redirects;
mod rig;
mod secrets;
mod tenants;
mod verifiers;
