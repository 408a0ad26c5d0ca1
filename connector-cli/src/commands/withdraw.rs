use connector_core::{Connector, Result};
use serde_json::json;

use crate::output::{Output, counted, note};

#[derive(clap::Args)]
pub(crate) struct Withdraw {
    /// The pipeline
    slug: String,
    /// The source's id of the record
    #[arg(required_unless_present = "missing")]
    id: Option<String>,
    /// In place of one id, those that a complete read lacked. Give the number that the status shows
    #[arg(long, value_name = "N", conflicts_with = "id")]
    missing: Option<u64>,
}

impl Withdraw {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let Self { slug, id, missing } = self;
        let count = match &id {
            Some(id) => connector.withdraw(&slug, id).await?.records,
            None => connector.withdraw_missing(&slug, missing.unwrap_or_default()).await?,
        };
        out.result(&json!({ "withdrawn": count }), format_args!("{slug}: {} withdrawn", counted(count, "id")));
        if count == 0 {
            note(if id.is_some() { "It had been withdrawn before." } else { "No ids await confirmation." });
        }
        Ok(())
    }
}
