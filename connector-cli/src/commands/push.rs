use std::path::PathBuf;
use std::process::ExitCode;

use connector_core::{Connector, Receipt, Result};
use indicatif::{ProgressBar, ProgressFinish};

use super::{done_if, files};
use crate::output::{self, Output, counted, note, say};

#[derive(clap::Args)]
pub(crate) struct Push {
    /// The pipeline
    slug: String,
    /// JSON, JSON Lines, CSV, TSV or xlsx, or - for standard input
    file: PathBuf,
    /// Pushing the same file again under this key stores nothing twice
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Push {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        let mut receipts = Vec::new();
        let outcome = self.push_parts(connector, &bar, &mut receipts).await;
        bar.finish_and_clear();
        // What was stored before an error stays stored, so it is reported either way.
        if out.json {
            receipts.iter().for_each(output::json)
        } else {
            self.describe(&receipts)
        }
        outcome?;
        let unreadable: Vec<_> = receipts.iter().filter_map(|receipt| receipt.unreadable.as_ref()).collect();
        for reason in &unreadable {
            note(format_args!("error: {} cannot be read, and is kept as a reject: {reason}", self.file.display()));
        }
        Ok(done_if(unreadable.is_empty()))
    }

    async fn push_parts(&self, connector: &Connector, bar: &ProgressBar, receipts: &mut Vec<Receipt>) -> Result<()> {
        let spec = connector.pipeline(&self.slug).await?.spec;
        for upload in files::uploads(&self.file, &spec, connector.limits(), bar)? {
            let mut upload = upload?;
            upload.idempotency_key = self.idempotency_key.as_ref().map(|key| format!("{key}/{}", upload.rows_before));
            receipts.push(connector.push_bytes(&self.slug, upload).await?);
        }
        Ok(())
    }

    fn describe(&self, receipts: &[Receipt]) {
        let payloads = match receipts {
            [] => return,
            [only] => only.payload_id.to_string(),
            [first, .., last] => format!("{} to {}", first.payload_id, last.payload_id),
        };
        let sum = |count: fn(&Receipt) -> u64| receipts.iter().map(count).sum();
        let records = counted(sum(|it| it.records), "record");
        let duplicates = counted(sum(|it| it.duplicates), "duplicate");
        let rejects = sum(|it| it.rejects);
        say(format_args!("{payloads}: {records}, {duplicates}, {}", counted(rejects, "reject")));
        if let childless @ 1.. = sum(|it| it.childless) {
            note(format_args!("{} had no members under `each.path`.", counted(childless, "parent")));
        }
        if let withdrawals @ 1.. = sum(|it| it.withdrawals) {
            note(format_args!("That withdraws {}.", counted(withdrawals, "id")));
        }
        if rejects > 0 {
            note(format_args!("To see the rejects: connector records {} --state dead", self.slug));
        }
    }
}
