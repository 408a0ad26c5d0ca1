//! The admin API.

mod call;
mod health;
mod history;
mod mappings;
mod people;
mod pipelines;
mod records;
mod sources;
mod table;

use std::sync::Arc;

use super::Admin;

pub(super) fn routes() -> axum::Router<Arc<Admin>> {
    let mut table = table::Table::new();
    for add_to in [
        health::add_to,
        pipelines::add_to,
        sources::add_to,
        records::add_to,
        mappings::add_to,
        history::add_to,
        people::add_to,
    ] {
        add_to(&mut table);
    }
    table.into_router()
}
