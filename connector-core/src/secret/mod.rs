//! Write-only settings, and the references that stand for them.

mod files;
pub(crate) mod marks;
mod master_key;
#[cfg(feature = "signing")]
#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only what speaks HTTP reads the values"))]
mod parameter;
mod store;
mod value;

pub(crate) use files::KeyFiles;
pub use master_key::MasterKey;
#[cfg(feature = "signing")]
pub(crate) use parameter::Parameters;
#[cfg(feature = "http")]
pub(crate) use parameter::{Parameter, SecretParameter};
pub use store::SecretStore;
pub(crate) use store::{Environment, Files};
pub use value::Secret;
