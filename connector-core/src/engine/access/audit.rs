//! Who changed or viewed what.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::base::Loggable;

/// One act in the audit log. It holds no secret and no record content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditEntry {
    /// The name given to `Connector::acting_as`, or `program`.
    pub actor: String,
    /// What was done, such as `edit` or `replay`.
    pub action: String,
    /// To what.
    pub detail: String,
}

impl AuditEntry {
    /// The action of an erasure, whose detail is the alias.
    pub(crate) const ERASE: &str = "erase";
}

impl Loggable for AuditEntry {
    const LOG: &str = "audit";
}
