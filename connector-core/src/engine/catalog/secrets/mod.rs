//! The secrets in a pipeline's settings: finding, hiding, sealing and opening them.

mod named;
mod slots;
mod vault;

pub(crate) use named::has_credentials_name;
pub(crate) use slots::{drop_secrets, hide_secrets, secret_changes};
#[cfg(feature = "signing")]
pub(crate) use vault::SIGNING_KEY;
pub(crate) use vault::Vault;
