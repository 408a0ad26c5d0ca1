//! What must hold on both stores, beyond the conformance suite.

#[macro_use]
mod support;

#[path = "../../../connector-postgres/tests/postgres/cluster.rs"]
mod cluster;
mod compatibility;
mod cost;
mod following;
mod host;
mod migrations;
mod model;
mod planted;
mod pooler;
#[path = "../../../connector-postgres/tests/postgres/schema.rs"]
mod schema;
mod simulation;
mod source;
