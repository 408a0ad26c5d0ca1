//! Checking a mapped record before it leaves.

use crate::model::Json;

/// Checks one mapped record. It is pure.
pub trait Validator: Send + Sync + 'static {
    /// The reason why the record may not leave, if there is one. It names the field and not its value.
    fn validate(&self, record: &Json) -> Result<(), String>;
}
