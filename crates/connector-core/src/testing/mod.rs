//! Help for tests of hosts, plugins and stores.

mod clock;

pub use clock::TestClock;
