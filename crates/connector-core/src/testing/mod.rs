//! Help for tests of hosts, plugins and stores.

mod clock;
#[doc(hidden)]
pub mod conformance;

pub use clock::TestClock;
