//! Checking a mapped record before it leaves.

#[cfg(feature = "jsonschema")]
mod all_drafts;
#[cfg(all(feature = "schema", any(test, not(feature = "jsonschema"))))]
mod draft7;
#[cfg(feature = "schema")]
mod schema;
#[cfg(feature = "schema")]
mod survey;

use crate::model::Json;

#[cfg(feature = "schema")]
pub(crate) use schema::for_schema;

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

#[cfg(not(feature = "schema"))]
pub(crate) fn for_schema(_: &serde_json::Value) -> crate::Result<std::sync::Arc<dyn Validator>> {
    Err(crate::Error::setting("", "this program cannot check schemas; build it with connector-core's `schema` feature"))
}
