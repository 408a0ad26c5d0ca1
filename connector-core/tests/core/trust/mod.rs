//! Signatures, credentials, keys, secrets and tenants.

mod addresses;
mod authenticators;
mod keys;
mod leaks;
mod parameters;
pub(crate) mod peer;
mod published_keys;
mod redirects;
mod rig;
mod roles;
mod secrets;
mod tenant_keys;
mod tenants;
mod verifiers;
