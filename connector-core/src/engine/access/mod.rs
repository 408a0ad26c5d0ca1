//! Who is calling: roles, tenants, tokens and sessions.

mod audit;
mod caller;
mod identity;
mod redact;
mod token_auth;
mod tokens;

use std::sync::Arc;

pub use audit::AuditEntry;
pub(crate) use caller::Caller;
pub use identity::{AccessRole, Identity};
pub(crate) use redact::Redact;
pub use token_auth::TokenAuth;
pub(crate) use tokens::ADMINISTRATOR;
pub use tokens::{TokenInfo, random_token};

use super::base::Base;

/// Keeps the named tokens.
#[derive(Clone)]
pub(crate) struct AccessService {
    pub(super) base: Arc<Base>,
}
