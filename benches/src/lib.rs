//! Connector's benches.
