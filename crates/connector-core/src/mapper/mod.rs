//! Reshaping a record for its receiver.

use crate::model::Json;
use crate::plugin::Plugins;

/// Reshapes one record. It is pure: the same record always gives the same result, since retries map again.
pub trait Mapper: Send + Sync + 'static {
    /// The mapped record, which is an object, or the reason why there is none.
    ///
    /// The reason names the field and not its value: dead letters are grouped by it.
    fn map(&self, record: &Json) -> Result<Json, String>;

    /// The version that records name. By default, it is the number under which the mapping's settings are registered.
    fn version(&self) -> Option<u32> {
        None
    }
}

pub(crate) fn register(_plugins: &mut Plugins) {}
