//! Reshaping a record for its receiver.

mod declared;
mod drift;
mod filters;
mod reads;

#[doc(hidden)]
pub use declared::Declared;
pub(crate) use declared::{Context, Language};
pub use drift::Drift;
pub(crate) use drift::Watch;
pub(crate) use filters::Filters;
pub(crate) use reads::{Need, Read, Reads};

use crate::model::Json;

/// Reshapes one record. It is pure: the same record always gives the same result, since retries map again.
///
/// ```
/// use connector_core::{Json, Mapper};
///
/// /// Puts each record under the key `household`.
/// struct Wrap;
///
/// impl Mapper for Wrap {
///     fn map(&self, record: &Json) -> Result<Json, String> {
///         Json::from_text(format!(r#"{{"household":{}}}"#, record.as_str())).map_err(|error| error.to_string())
///     }
/// }
///
/// let mapped = Wrap.map(&Json::from_text(r#"{"fee":2.50}"#)?)?;
/// assert_eq!(mapped.as_str(), r#"{"household":{"fee":2.50}}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Mapper: Send + Sync + 'static {
    /// The mapped record, which is an object, or the reason why there is none.
    ///
    /// The reason names the field and not its value: dead letters are grouped by it.
    fn map(&self, record: &Json) -> Result<Json, String>;

    /// The version that records name. By default, it is the number under which the mapping's settings are registered.
    fn version(&self) -> Option<u32> {
        None
    }

    #[doc(hidden)]
    fn declared(&self) -> Option<&Declared> {
        None
    }
}
