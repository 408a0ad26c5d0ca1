//! A pipeline's buttons and small forms. Each goes back to a page that says how it went.

use connector_core::engine::{EraseOptions, Erased};
use connector_core::transport::Window;
use connector_core::{Error, ErrorKind, Result};

use super::pipeline::upkeep_with;
use super::question::Question;
use super::visit::{PageResult, Visit};
use super::words::counted;

fn done(visit: &Visit, outcome: Result<()>, message: &str) -> PageResult {
    outcome.and_then(|()| visit.finish(&visit.below_pipeline(""), message))
}

pub(super) async fn pause(visit: Visit) -> PageResult {
    done(&visit, visit.connector.pause(visit.slug()).await, "Paused. What is pushed is still stored.")
}

pub(super) async fn resume(visit: Visit) -> PageResult {
    done(&visit, visit.connector.resume(visit.slug()).await, "Resumed.")
}

pub(super) async fn enable(visit: Visit) -> PageResult {
    done(&visit, visit.connector.enable(visit.slug()).await, "Enabled. It takes records again.")
}

pub(super) async fn disable(visit: Visit) -> PageResult {
    done(&visit, visit.connector.disable(visit.slug()).await, "Disabled. Its backlog is still delivered.")
}

pub(super) async fn retire(visit: Visit) -> PageResult {
    if visit.fields.get("retired_slug").trim() != visit.slug() {
        return Err(Error::setting("retired_slug", format!("to retire it, type `{}`", visit.slug())));
    }
    done(&visit, visit.connector.retire(visit.slug()).await, "Retired. Its secrets are gone, and its history stays.")
}

pub(super) async fn dismiss_refusals(visit: Visit) -> PageResult {
    let dismissed = visit.connector.dismiss_refusals(visit.slug(), visit.field("up_to")?).await;
    done(&visit, dismissed, "Those refusals no longer count against the pipeline. They stay in the list.")
}

pub(super) async fn fetch(visit: Visit) -> PageResult {
    let window = Window::new(visit.field("from")?, visit.field("to")?);
    let backfill = Some(window).filter(|it| *it != Window::default());
    let is_backfill = backfill.is_some();
    visit.connector.request_fetch(visit.slug(), backfill).await.map_err(|error| match error.kind() {
        ErrorKind::Invalid if is_backfill => Error::setting("from", error),
        _ => error,
    })?;
    visit.finish(&visit.below_pipeline("/runs"), "A fetch is asked for. It appears below when it starts.")
}

pub(super) async fn set_position(visit: Visit) -> PageResult {
    let wanted = visit.fields.get("position").trim();
    let now = visit.connector.status(visit.slug()).await?.position.unwrap_or_default();
    if visit.fields.given("sure").is_none() || visit.fields.get("seen") != now {
        let standing = if now.is_empty() { "There is none now.".to_owned() } else { format!("It is now `{now}`.") };
        let effect = "A later position skips all that lies between. An earlier one reads that again.".to_owned();
        return Question {
            visit: &visit,
            act: "Move the position".to_owned(),
            effects: vec![standing, effect],
            items: vec![wanted.to_owned()],
            path: visit.below_pipeline("/position"),
            fields: visit.fields.only(&["position"]).with("seen", now),
            cancel: visit.below_pipeline(""),
        }
        .ask();
    }
    let position = visit.connector.set_position(visit.slug(), wanted).await?;
    visit.finish(&visit.below_pipeline(""), format!("The next fetch starts from `{position}`."))
}

pub(super) async fn reset(visit: Visit) -> PageResult {
    let reset = visit.connector.reset(visit.slug(), visit.fields.given("resend").is_some()).await;
    done(&visit, reset, "The position is reset. The history is collected again.")
}

pub(super) async fn erase(visit: Visit) -> PageResult {
    let fields = &visit.fields;
    let id = fields.get("external_id").trim();
    let dry_run = fields.get("do") == "look";
    if !dry_run && fields.get("confirm").trim() != id {
        return Err(Error::setting("confirm", "the two ids differ, so nothing was erased"));
    }
    let options = EraseOptions::default().everywhere(fields.given("everywhere").is_some()).dry_run(dry_run);
    let options =
        fields.get("fields").split(',').map(str::trim).filter(|it| !it.is_empty()).fold(options, EraseOptions::field);
    let erased = visit.connector.erase_with(visit.slug(), id, &options).await;
    let lines = |erased: &Erased| Vec::from_iter(erased.pipelines.iter().map(ToString::to_string));
    match erased {
        Ok(found) if dry_run => upkeep_with(visit, lines(&found)).await,
        Ok(erased) => {
            let summary = format!("Erased {}. {}", counted(erased.records, "record"), lines(&erased).join(" "));
            visit.finish(&visit.here, format!("{summary} The books now call that id `{}`.", erased.alias))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => upkeep_with(visit, vec![format!("{error}.")]).await,
        Err(error) => Err(error),
    }
}
