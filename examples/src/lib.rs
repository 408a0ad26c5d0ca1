//! Connector's examples.
