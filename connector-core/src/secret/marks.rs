//! How a named value in settings says that it is a secret, or that it is none.

use serde::Deserialize;
use serde_json::Value;

use crate::model::Scalar;

/// The key of `{ secret: TEXT }`.
pub(crate) const TEXT: &str = "secret";
/// The key of `{ plain: TEXT }`, for a value that only has the name of a credential.
pub(crate) const PLAIN: &str = "plain";
/// Stands beside a secret that an upgrade has sealed.
pub(crate) const WAS_PLAIN: &str = "was_plain";

pub(crate) fn scalar_text(value: &Value) -> Option<String> {
    Scalar::deserialize(value).ok().map(|scalar| scalar.0)
}
