//! Sending a file: trying it first, and what became of one's own. It is an uploader's only page.

use askama::Template;
use connector_core::Receipt;
use connector_core::engine::{Rows, Upload, Uploaded};
use connector_core::model::PayloadId;

use super::visit::{PageResult, Visit};
use super::words::counted;
use super::{kept, words};
use crate::admin::request::invalid;

#[derive(Template)]
#[template(path = "upload.html")]
struct UploadPage<'a> {
    visit: &'a Visit,
    /// What the chosen file would come to.
    tried: Option<Rows>,
    uploads: Vec<Uploaded>,
    /// The one that is asked for, or else the latest.
    shown: Option<(Uploaded, Rows)>,
}

impl UploadPage<'_> {
    fn chosen(&self) -> Option<&str> {
        self.visit.files.last()?.file_name.as_deref()
    }

    fn kept(&self) -> Option<String> {
        kept::fields(std::slice::from_ref(self.visit.files.last()?), kept::SMALL).pop().map(|(_, value)| value)
    }
}

async fn page(visit: &Visit, tried: Option<Rows>) -> PageResult {
    let uploads = visit.connector.own_uploads(visit.slug()).await?;
    let wanted: Option<PayloadId> = visit.field("payload")?;
    let shown = uploads.iter().find(|it| !visit.is_posted && wanted.is_none_or(|id| id == it.receipt.payload_id));
    let shown = match shown {
        Some(upload) => Some((upload.clone(), visit.connector.rows(upload.receipt.payload_id).await?)),
        None => None,
    };
    visit.show(&UploadPage { visit, tried, uploads, shown })
}

pub(super) async fn show(visit: Visit) -> PageResult {
    page(&visit, None).await
}

pub(super) async fn send(visit: Visit) -> PageResult {
    let mut file: Upload = visit.files.last().cloned().ok_or_else(|| invalid("choose a file first"))?;
    if visit.fields.get("do") == "try" {
        return page(&visit, Some(visit.connector.try_upload(visit.slug(), file).await?)).await;
    }
    // The same file from the same page is the second of two clicks, also in another process.
    file.idempotency_key = visit.fields.given("page").map(|page| format!("upload from the page {page}"));
    let receipt = visit.connector.push_bytes(visit.slug(), file).await?;
    let next = match visit.operates() {
        true => format!("/activity?pipeline={}&payload={}", visit.slug(), receipt.payload_id),
        false => format!("{}?payload={}", visit.here, receipt.payload_id),
    };
    match &receipt.unreadable {
        Some(why) => visit.finish_badly(&next, format!("The file cannot be read, and is kept as a dead letter: {why}")),
        None => visit.finish(&next, summary(&visit, &receipt).await),
    }
}

async fn summary(visit: &Visit, receipt: &Receipt) -> String {
    let (new, known) = (counted(receipt.records, "new record"), counted(receipt.duplicates, "duplicate"));
    let mut summary = match receipt.rejects {
        0 => format!("Stored: {new} and {known}."),
        rejects => format!("Stored: {new}, {known}, and {}.", counted(rejects, "unreadable row")),
    };
    // The file is stored, so its sender must hear that, whatever happens to this look.
    if let Ok(Rows { bad, .. }) = visit.connector.rows(receipt.payload_id).await
        && bad > receipt.rejects
    {
        summary += &format!(" In all, {} of this file cannot be delivered. See below.", counted(bad, "row"));
    }
    if receipt.withdrawals > 0 {
        summary += &format!(" That withdraws {}.", counted(receipt.withdrawals, "id"));
    }
    summary
}
