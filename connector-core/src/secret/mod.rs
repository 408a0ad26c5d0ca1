//! Write-only settings, and the references that stand for them.

mod master_key;
mod named;
#[cfg(feature = "signing")]
#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only what speaks HTTP reads the values"))]
mod parameter;
mod slots;
mod store;
mod value;
mod vault;

pub use master_key::MasterKey;
pub(crate) use named::has_credentials_name;
#[cfg(feature = "signing")]
pub(crate) use parameter::Parameters;
#[cfg(feature = "http")]
pub(crate) use parameter::{Parameter, SecretParameter};
pub(crate) use slots::{drop_secrets, redact, secret_changes};
pub use store::SecretStore;
pub use value::Secret;
#[cfg(feature = "signing")]
pub(crate) use vault::SIGNING_KEY;
pub(crate) use vault::{Editor, Vault};
