//! Write-only settings, and the references that stand for them.

mod master_key;
mod slots;
mod store;
mod value;
mod vault;

pub use master_key::MasterKey;
pub(crate) use slots::{drop_secrets, redact, secret_changes};
pub use store::SecretStore;
pub use value::Secret;
#[cfg(feature = "signing")]
pub(crate) use vault::SIGNING_KEY;
pub(crate) use vault::{Editor, Vault};
