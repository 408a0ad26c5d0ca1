//! Checking a mapped record before it leaves.

use crate::model::Json;

/// Checks one mapped record. It is pure.
///
/// ```
/// use connector_core::Json;
/// use connector_core::validator::Validator;
///
/// struct SomebodyLivesThere;
///
/// impl Validator for SomebodyLivesThere {
///     fn validate(&self, record: &Json) -> Result<(), String> {
///         let household: serde_json::Value = record.parse().map_err(|error| error.to_string())?;
///         if household["size"].as_u64() >= Some(1) { Ok(()) } else { Err("`size` must be 1 or more".into()) }
///     }
/// }
///
/// assert!(SomebodyLivesThere.validate(&Json::from_text(r#"{"size":0}"#)?).is_err());
/// # Ok::<(), serde_json::Error>(())
/// ```
pub trait Validator: Send + Sync + 'static {
    /// The reason why the record may not leave, if there is one. It names the field and not its value.
    fn validate(&self, record: &Json) -> Result<(), String>;
}
