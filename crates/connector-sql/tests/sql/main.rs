//! What must hold on both stores, beyond the conformance suite.

#[macro_use]
mod support;

mod compatibility;
mod cost;
mod host;
mod migrations;
mod model;
#[path = "../../../connector-postgres/tests/postgres/schema.rs"]
mod schema;
mod simulation;
mod source;
