//! How a named value in settings says that it is a secret, or that it is none.

use serde_json::Value;

/// The key of `{ secret: TEXT }`.
pub(crate) const TEXT: &str = "secret";
/// The key of `{ plain: TEXT }`, for a value that only has the name of a credential.
pub(crate) const PLAIN: &str = "plain";
/// Stands beside a secret that an upgrade has sealed.
pub(crate) const WAS_PLAIN: &str = "was_plain";

pub(crate) fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
