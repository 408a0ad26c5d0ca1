//! The Admin UI: pages that are rendered on the server.

mod activity;
mod assets;
mod bulk;
mod chart;
mod controls;
mod cookies;
mod dead_letters;
mod editor;
mod form;
mod health;
mod history;
mod lookups;
mod overview;
mod pages;
mod people;
mod picking;
mod pipeline;
mod record;
mod session;
mod visit;
mod words;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use connector_core::Connector;
use connector_core::engine::AccessRole::{Admin, Operator, Viewer};

use bulk::Act;

pub(super) fn routes(connector: &Connector) -> Router<Arc<super::Admin>> {
    let mut pages = pages::Pages::default();
    pages.add("GET /", Viewer, overview::show);
    pages.add("GET /overview", Viewer, overview::show);
    pages.add("GET /activity", Viewer, activity::show);
    pages.add("GET /search", Viewer, activity::search);
    pages.add("GET /dead-letters", Viewer, dead_letters::show);

    pages.add("GET /records/{record}", Viewer, record::show);
    pages.add("POST /records/{record}/replay", Operator, record::replay);
    pages.add("POST /records/{record}/correct", Operator, record::correct);
    pages.add("GET /payloads/{payload}/body", Operator, record::download_payload);

    let form = Arc::new(form::Form::new(&connector.kinds()));
    for (route, role) in [
        ("GET /new-pipeline", Operator),
        ("POST /new-pipeline", Operator),
        ("GET /pipelines/{slug}/settings", Viewer),
        ("POST /pipelines/{slug}/settings", Operator),
    ] {
        let form = form.clone();
        pages.add(route, role, move |visit| editor::edit(visit, form.clone(), route.starts_with("POST")));
    }

    pages.add("GET /pipelines/{slug}", Viewer, pipeline::status);
    pages.add("GET /pipelines/{slug}/upkeep", Viewer, pipeline::upkeep);
    pages.add("POST /pipelines/{slug}/check", Operator, pipeline::check);
    pages.add("GET /pipelines/{slug}/runs", Viewer, history::runs);
    pages.add("GET /pipelines/{slug}/calls", Viewer, history::calls);
    pages.add("GET /pipelines/{slug}/refused", Viewer, history::refused);
    pages.add("GET /pipelines/{slug}/mappings", Viewer, history::mappings);
    pages.add("GET /pipelines/{slug}/report", Operator, history::download_report);

    pages.add("POST /pipelines/{slug}/pause", Operator, controls::pause);
    pages.add("POST /pipelines/{slug}/resume", Operator, controls::resume);
    pages.add("POST /pipelines/{slug}/enable", Operator, controls::enable);
    pages.add("POST /pipelines/{slug}/disable", Operator, controls::disable);
    pages.add("POST /pipelines/{slug}/tune", Operator, controls::tune);
    pages.add("POST /pipelines/{slug}/fetch", Operator, controls::fetch);
    pages.add("POST /pipelines/{slug}/position", Operator, controls::set_position);
    pages.add("POST /pipelines/{slug}/reset", Operator, controls::reset);
    pages.add("POST /pipelines/{slug}/upload", Operator, controls::upload);
    pages.add("POST /pipelines/{slug}/withdraw", Operator, controls::withdraw);
    pages.add("POST /pipelines/{slug}/withdraw-missing", Operator, controls::withdraw_missing);
    pages.add("POST /pipelines/{slug}/revert-mapping", Operator, controls::revert_mapping);
    pages.add("POST /pipelines/{slug}/erase", Admin, controls::erase);
    pages.add("POST /pipelines/{slug}/retire", Admin, controls::retire);
    for act in [Act::Replay, Act::Discard, Act::Release] {
        let path = format!("/pipelines/{{slug}}/{}", act.verb());
        pages.add(&format!("GET {path}"), Operator, move |visit| bulk::confirm(visit, act));
        pages.add(&format!("POST {path}"), Operator, move |visit| bulk::carry_out(visit, act));
    }

    pages.add("GET /audit", Admin, people::audit);
    pages.add("GET /tokens", Admin, people::tokens);
    pages.add("POST /tokens", Admin, people::create_token);
    pages.add("POST /tokens/revoke", Admin, people::revoke_token);
    pages.add("POST /sign-out", Viewer, session::sign_out);
    pages.0.route("/sign-in", get(session::sign_in).post(session::sign_in)).merge(assets::routes())
}
