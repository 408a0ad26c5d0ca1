//! Write-only settings, and the references that stand for them.

mod master_key;
mod parameter;
mod slots;
mod store;
mod value;
mod vault;

pub use master_key::MasterKey;
#[cfg(feature = "http")]
pub(crate) use parameter::Parameter;
pub(crate) use slots::{drop_secrets, redact, secret_changes};
pub use store::SecretStore;
pub use value::Secret;
#[cfg(feature = "signing")]
pub(crate) use vault::SIGNING_KEY;
pub(crate) use vault::{Editor, Vault};
