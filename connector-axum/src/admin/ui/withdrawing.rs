//! Taking ids back, which asks first.

use connector_core::engine::Paging;
use connector_core::model::{Digest, RecordFilter};
use connector_core::{Error, ErrorKind};

use super::question::Question;
use super::visit::{PageResult, Visit};
use super::words::counted;
use crate::admin::fields::Fields;
use crate::admin::request::invalid;

const LISTED: usize = 500;
const EFFECT: &str =
    "What has not been sent stays here, and the receiver is told of what it has. That cannot be called back.";

pub(super) async fn one(visit: Visit) -> PageResult {
    let id = visit.fields.get("withdrawn_id").trim();
    let newest = visit.connector.records(visit.slug(), &RecordFilter::all().external_id(id), Paging::newest(1)).await?;
    let unknown = || invalid("this pipeline has no record with that id; check its spelling");
    let newest = newest.first().ok_or_else(unknown)?;
    if visit.fields.given("sure").is_none() {
        let standing = format!("Its newest record, {}, is {}.", newest.id, newest.state);
        let (path, cancel) = (visit.below_pipeline("/withdraw"), visit.below_pipeline("/upkeep"));
        let (effects, fields) = (vec![standing, EFFECT.to_owned()], visit.fields.only(&["withdrawn_id"]));
        return Question {
            visit: &visit,
            act: "Withdraw this id".to_owned(),
            effects,
            items: vec![id.to_owned()],
            path,
            fields,
            cancel,
        }
        .ask();
    }
    let receipt = visit.connector.withdraw(visit.slug(), id).await?;
    visit.finish(&format!("/records/{}", receipt.record_ids().next().unwrap_or(newest.id)), "The id is withdrawn.")
}

fn digest_of(ids: &[String]) -> String {
    Digest::of(format!("{ids:?}")).to_string()
}

pub(super) async fn ask_about_missing(visit: Visit) -> PageResult {
    let mut items = visit.connector.missing_ids(visit.slug()).await?;
    let (count, seen) = (items.len() as u64, digest_of(&items));
    if count == 0 {
        return visit.finish(&visit.below_pipeline(""), "No id is missing any more.");
    }
    let mut effects = vec![
        "The last complete read lacked these. If that is a fault of the source or of its account, put it right, and the \
         next complete read clears this."
            .to_owned(),
        EFFECT.to_owned(),
    ];
    effects.extend((items.len() > LISTED).then(|| format!("The first {LISTED} are listed.")));
    items.truncate(LISTED);
    let (act, fields) = (format!("Withdraw {}", counted(count, "id")), Fields::default().with("seen", seen));
    Question { visit: &visit, act, effects, items, path: visit.here.clone(), fields, cancel: visit.below_pipeline("") }
        .ask()
}

pub(super) async fn missing(visit: Visit) -> PageResult {
    let ids = visit.connector.missing_ids(visit.slug()).await?;
    if visit.fields.get("seen") != digest_of(&ids) {
        return Err(Error::new(ErrorKind::Conflict, "other ids are missing by now, and this page lists those"));
    }
    let count = visit.connector.withdraw_missing(visit.slug(), ids.len() as u64).await?;
    visit.finish(&visit.below_pipeline(""), format!("Withdrew {}.", counted(count, "id")))
}
