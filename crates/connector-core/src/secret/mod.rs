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
pub(crate) use vault::{Editor, Vault};
