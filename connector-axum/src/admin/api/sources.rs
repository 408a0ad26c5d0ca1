//! Getting records in: uploads, fetches and the position.

use connector_core::engine::AccessRole::{Operator, Uploader};
use connector_core::engine::{Checked, Rows, Upload};
use connector_core::schemars::{self, JsonSchema};
use connector_core::transport::Window;
use connector_core::{Receipt, Result};
use serde::{Deserialize, Serialize};

use super::call::{Call, Data, NoQuery, Queued, Raw};
use super::table::Table;

pub(super) fn add_to(api: &mut Table) {
    api.tag = "Sources";
    api.add(
        "POST /pipelines/{slug}/payloads",
        Uploader,
        "Hand over a file, as the body, or try it; a viewer may not",
        upload_payload,
    );
    api.add("POST /pipelines/{slug}/fetch", Operator, "Have a worker fetch now, or fetch a window again", fetch_now);
    api.add("PUT /pipelines/{slug}/position", Operator, "Set where the next fetch starts", set_position);
    api.add("POST /pipelines/{slug}/reset", Operator, "Collect the source's history again", reset_position);
    api.add("POST /pipelines/{slug}/check", Operator, "Try the source and the receiver", check_pipeline);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct File {
    /// Its name, which chooses the format if neither the pipeline nor the content type does.
    file_name: Option<String>,
    /// The same body under the same key stores nothing. It returns the first receipt, with its rows as they stand now.
    idempotency_key: Option<String>,
    /// Say what would be taken, but store nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
struct HandedOver {
    /// A dry run has none.
    #[serde(flatten)]
    receipt: Option<Receipt>,
    /// Null if the file is stored, and they cannot be read just now.
    rows: Option<Rows>,
}

async fn upload_payload(call: Call<File, Raw>) -> Result<Data<HandedOver>> {
    let mut upload = Upload::new(call.body.bytes.clone());
    upload.content_type.clone_from(&call.body.content_type);
    (upload.file_name, upload.idempotency_key) = (call.query.file_name.clone(), call.query.idempotency_key.clone());
    if call.query.dry_run {
        return Ok(Data(HandedOver {
            receipt: None,
            rows: Some(call.connector.try_upload(call.slug(), upload).await?),
        }));
    }
    let receipt = call.connector.push_bytes(call.slug(), upload).await?;
    Ok(Data(HandedOver { rows: call.connector.rows(receipt.payload_id).await.ok(), receipt: Some(receipt) }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fetch {
    /// Fetch this stretch of history, and leave the position alone.
    backfill: Option<Window>,
}

async fn fetch_now(call: Call<NoQuery, Data<Fetch>>) -> Result<Queued> {
    call.connector.request_fetch(call.slug(), call.body.0.backfill.clone()).await.map(|()| Queued)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Position {
    /// A time, a number or a token, as the pipeline's cursor has it.
    position: String,
}

async fn set_position(call: Call<NoQuery, Data<Position>>) -> Result<Data<Position>> {
    Ok(Data(Position { position: call.connector.set_position(call.slug(), &call.body.0.position).await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reset {
    /// Also deliver the records that have not changed.
    #[serde(default)]
    resend: bool,
}

async fn reset_position(call: Call<NoQuery, Data<Reset>>) -> Result<()> {
    call.connector.reset(call.slug(), call.body.0.resend).await
}

async fn check_pipeline(call: Call) -> Result<Data<Checked>> {
    call.connector.check(call.slug()).await.map(Data)
}
