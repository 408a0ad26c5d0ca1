//! Tests of deliverers.
