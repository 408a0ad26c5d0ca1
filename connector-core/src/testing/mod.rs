//! Help for tests of hosts, plugins and stores.

mod clock;
#[doc(hidden)]
pub mod conformance;
#[doc(hidden)]
pub mod deliverers;
mod scripted;
#[doc(hidden)]
pub mod suite;
#[doc(hidden)]
pub mod transports;

pub use clock::TestClock;
pub use deliverers::TestReceiver;
pub use scripted::ScriptedDeliverer;
pub use transports::TestSource;
