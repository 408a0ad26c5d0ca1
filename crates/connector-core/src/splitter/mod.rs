//! Breaking a payload into the items that it holds.

use crate::plugin::Plugins;

/// Breaks a body into items.
pub trait Splitter: Send + Sync + 'static {}

pub(crate) fn register(_plugins: &mut Plugins) {}
