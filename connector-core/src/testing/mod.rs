//! Help for tests of hosts, plugins and stores.

mod clock;
#[doc(hidden)]
pub mod conformance;
mod scripted;

pub use clock::TestClock;
pub use scripted::ScriptedDeliverer;
