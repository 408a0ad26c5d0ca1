//! The Admin UI: pages that are rendered on the server.

mod activity;
mod alerts;
mod assets;
mod bulk;
mod chart;
mod clicks;
mod conflict;
mod controls;
mod cookies;
mod dead_letters;
mod editor;
mod form;
mod health;
mod history;
mod kept;
mod mappings;
mod overview;
mod pace;
mod pages;
mod people;
mod picking;
mod pipeline;
mod question;
mod record;
mod refusal;
mod session;
mod submission;
mod tenants;
mod trial;
mod upload;
mod visit;
mod withdrawing;
mod words;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use connector_core::Connector;
use connector_core::engine::AccessRole::{Admin, Operator, Uploader, Viewer};

use bulk::Act;
use pages::Pages;

const STATUS: &str = "/pipelines/{slug}";
const UPKEEP: &str = "/pipelines/{slug}/upkeep";

pub(super) fn routes(connector: &Connector) -> Router<Arc<super::Admin>> {
    let mut pages = Pages::default();
    pages.page("/", Viewer, overview::show);
    pages.page("/overview", Viewer, overview::show);
    pages.page("/alerts", Viewer, alerts::show);
    pages.form(["/alerts/test", "/alerts", ""], Operator, alerts::test);
    add_records(&mut pages);
    add_settings(&mut pages, connector);
    add_pipelines(&mut pages);

    pages.page("/audit", Admin, people::audit);
    pages.page("/tokens", Admin, people::tokens);
    pages.form(["/tokens", "/tokens", ""], Admin, people::create_token);
    pages.page("/tokens/revoke", Admin, people::ask_to_revoke);
    pages.form(["/tokens/revoke", "/tokens/revoke", ""], Admin, people::revoke_token);
    let doors = pages.router.route("/sign-in", get(session::sign_in).post(session::sign_in));
    doors.route("/sign-out", post(session::sign_out)).merge(assets::routes())
}

fn add_records(pages: &mut Pages) {
    pages.page("/activity", Viewer, activity::show);
    pages.page("/search", Viewer, activity::search);
    pages.page("/dead-letters", Viewer, dead_letters::show);
    pages.page("/payloads/{payload}/body", Operator, record::download_payload);
    let page = "/records/{record}";
    pages.page(page, Viewer, record::show);
    pages.form(["/records/{record}/replay", page, ""], Operator, record::replay);
    pages.form(["/records/{record}/correct", page, "content"], Operator, record::correct);
    for (act, page, field) in [
        (Act::Replay, "/pipelines/{slug}/replay", ""),
        (Act::Discard, "/pipelines/{slug}/discard", "reason"),
        (Act::Release, "/pipelines/{slug}/release", ""),
    ] {
        pages.page(page, Operator, move |visit| bulk::confirm(visit, act));
        pages.form([page, page, field], Operator, move |visit| bulk::carry_out(visit, act));
    }
    let page = "/pipelines/{slug}/upload";
    pages.page(page, Uploader, upload::show);
    pages.form([page, page, "file"], Uploader, upload::send);
}

fn add_settings(pages: &mut Pages, connector: &Connector) {
    let form = Arc::new(form::Form::new(&connector.kinds()));
    for (page, role) in [("/new-pipeline", Operator), ("/pipelines/{slug}/settings", Viewer)] {
        let (shown, submitted) = (form.clone(), form.clone());
        pages.page(page, role, move |visit| editor::show(visit, shown.clone()));
        pages.form([page, page, ""], Operator, move |visit| editor::submit(visit, submitted.clone()));
    }
    pages.page("/pipelines/{slug}/mappings", Viewer, mappings::show);
    let page = "/pipelines/{slug}/revert-mapping";
    pages.page(page, Operator, mappings::ask);
    pages.form([page, page, ""], Operator, mappings::revert);
}

fn add_pipelines(pages: &mut Pages) {
    pages.page(STATUS, Viewer, pipeline::status);
    pages.form(["/pipelines/{slug}/check", STATUS, ""], Operator, pipeline::check);
    pages.form(["/pipelines/{slug}/pause", STATUS, ""], Operator, controls::pause);
    pages.form(["/pipelines/{slug}/resume", STATUS, ""], Operator, controls::resume);
    pages.form(["/pipelines/{slug}/enable", STATUS, ""], Operator, controls::enable);
    pages.form(["/pipelines/{slug}/tune", STATUS, ""], Operator, pace::save);
    pages.form(["/pipelines/{slug}/fetch", STATUS, ""], Operator, controls::fetch);
    pages.form(["/pipelines/{slug}/position", STATUS, "position"], Operator, controls::set_position);
    pages.form(["/pipelines/{slug}/reset", STATUS, ""], Operator, controls::reset);

    pages.page("/pipelines/{slug}/runs", Viewer, history::runs);
    pages.page("/pipelines/{slug}/calls", Viewer, history::calls);
    pages.page("/pipelines/{slug}/report", Operator, history::download_report);
    let page = "/pipelines/{slug}/refused";
    pages.page(page, Viewer, history::refused);
    pages.form(["/pipelines/{slug}/dismiss-refusals", page, ""], Operator, controls::dismiss_refusals);

    pages.page(UPKEEP, Viewer, pipeline::upkeep);
    pages.form(["/pipelines/{slug}/disable", UPKEEP, ""], Operator, controls::disable);
    pages.form(["/pipelines/{slug}/withdraw", UPKEEP, "withdrawn_id"], Operator, withdrawing::one);
    pages.form(["/pipelines/{slug}/erase", UPKEEP, "external_id"], Admin, controls::erase);
    pages.form(["/pipelines/{slug}/retire", UPKEEP, ""], Admin, controls::retire);
    let page = "/pipelines/{slug}/withdraw-missing";
    pages.page(page, Operator, withdrawing::ask_about_missing);
    pages.form([page, page, ""], Operator, withdrawing::missing);
}
