//! A pipeline's buttons and small forms. Each goes back to a page that says how it went.

use connector_core::engine::{EraseOptions, Erased, Tuning};
use connector_core::transport::Window;
use connector_core::{ErrorKind, Result};

use super::pipeline::upkeep_with;
use super::visit::{PageResult, Visit};
use super::words::counted;
use crate::admin::request::invalid;

fn done(visit: &Visit, outcome: Result<()>, message: &str) -> PageResult {
    visit.finish(&visit.below_pipeline(""), outcome.map(|()| message))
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
    if visit.fields.get("confirm").trim() != visit.slug() {
        return visit.refuse(&visit.below_pipeline("/upkeep"), invalid("to retire it, type its short name"));
    }
    done(&visit, visit.connector.retire(visit.slug()).await, "Retired. Its secrets are gone, and its history stays.")
}

pub(super) async fn tune(visit: Visit) -> PageResult {
    let tuned = async {
        let mut tuning = Tuning::default();
        let count = |name| visit.field::<u32>(name).map_err(|_| invalid(format!("`{name}`: give a whole number")));
        let size = |name| count(name).map(|count| count.map(|count| count as usize));
        (tuning.batch_size, tuning.concurrency) = (size("batch_size")?, size("concurrency")?);
        (tuning.interval, tuning.timeout) = (visit.field("interval")?, visit.field("timeout")?);
        (tuning.max_attempts, tuning.retry_delay) = (count("max_attempts")?, visit.field("retry_delay")?);
        (tuning.fetch_interval, tuning.fetch_timeout) = (visit.field("fetch_interval")?, visit.field("fetch_timeout")?);
        visit.connector.tune(visit.slug(), &tuning, visit.field("revision")?).await
    };
    done(&visit, tuned.await, "The new pace is saved.")
}

pub(super) async fn fetch(visit: Visit) -> PageResult {
    let window = Window::new(visit.field("from")?, visit.field("to")?);
    let asked = visit.connector.request_fetch(visit.slug(), Some(window).filter(|it| *it != Window::default())).await;
    let message = "A fetch is asked for. It appears below when it starts.";
    visit.finish(&visit.below_pipeline("/runs"), asked.map(|()| message))
}

pub(super) async fn set_position(visit: Visit) -> PageResult {
    let set = visit.connector.set_position(visit.slug(), visit.fields.get("position").trim()).await;
    visit.finish(&visit.below_pipeline(""), set.map(|position| format!("The next fetch starts from `{position}`.")))
}

pub(super) async fn reset(visit: Visit) -> PageResult {
    let reset = visit.connector.reset(visit.slug(), visit.fields.given("resend").is_some()).await;
    done(&visit, reset, "The position is reset. The history is collected again.")
}

pub(super) async fn withdraw(visit: Visit) -> PageResult {
    visit.connector.pipeline(visit.slug()).await?;
    // So it is only the id that may be unknown, which is a slip of the hand and no missing page.
    let withdrawn = visit.connector.withdraw(visit.slug(), visit.fields.get("withdrawn_id").trim()).await;
    let withdrawn = withdrawn.map_err(|it| if it.kind() == ErrorKind::NotFound { invalid(it.to_string()) } else { it });
    let record = withdrawn.as_ref().ok().and_then(|receipt| receipt.record_ids().next());
    let next = record.map_or_else(|| visit.below_pipeline("/upkeep"), |id| format!("/records/{id}"));
    visit.finish(&next, withdrawn.map(|_| "The id is withdrawn."))
}

pub(super) async fn withdraw_missing(visit: Visit) -> PageResult {
    let withdrawn = visit.connector.withdraw_missing(visit.slug(), visit.field("missing")?.unwrap_or_default()).await;
    visit.finish(&visit.below_pipeline(""), withdrawn.map(|count| format!("Withdrew {}.", counted(count, "id"))))
}

pub(super) async fn upload(visit: Visit) -> PageResult {
    let home = visit.below_pipeline("");
    let Some(mut file) = visit.files.last().cloned() else {
        return visit.refuse(&home, invalid("choose a file first"));
    };
    // The same file from the same page is the second of two clicks.
    file.idempotency_key = visit.fields.given("page").map(|page| format!("upload from the page of {page}"));
    let receipt = match visit.connector.push_bytes(visit.slug(), file).await {
        Ok(receipt) => receipt,
        Err(error) => return visit.refuse(&home, error),
    };
    let list = format!("/activity?pipeline={}&payload={}", visit.slug(), receipt.payload_id);
    if let Some(why) = receipt.unreadable {
        return visit.refuse(&list, invalid(format!("the file cannot be read, and is kept as a dead letter: {why}")));
    }
    let new = counted(receipt.records, "new record");
    let known = counted(receipt.duplicates, "duplicate");
    let mut summary = format!("Stored: {new}, {known}, and {}.", counted(receipt.rejects, "unreadable row"));
    if receipt.withdrawals > 0 {
        summary += &format!(" That withdraws {}.", counted(receipt.withdrawals, "id"));
    }
    visit.finish(&list, Ok(summary))
}

pub(super) async fn revert_mapping(visit: Visit) -> PageResult {
    let version = visit.field("version")?.unwrap_or_default();
    let reverted = visit.connector.revert_mapping(visit.slug(), version).await;
    visit.finish(&visit.below_pipeline("/mappings"), reverted.map(|()| format!("It now uses version {version}.")))
}

pub(super) async fn erase(visit: Visit) -> PageResult {
    let upkeep = visit.below_pipeline("/upkeep");
    let fields = &visit.fields;
    let id = fields.get("external_id").trim();
    let dry_run = fields.get("do") == "look";
    if !dry_run && fields.get("confirm").trim() != id {
        return visit.refuse(&upkeep, invalid("the two ids differ, so nothing was erased"));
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
            visit.finish(&upkeep, Ok(format!("{summary} The books now call that id `{}`.", erased.alias)))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => upkeep_with(visit, vec![format!("{error}.")]).await,
        Err(error) => visit.refuse(&upkeep, error),
    }
}
