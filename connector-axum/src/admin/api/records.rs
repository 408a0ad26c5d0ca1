//! Finding records, and acting on them.

use connector_core::engine::AccessRole::{Admin, Operator, Viewer};
use connector_core::engine::{Decision, EraseOptions, Erased, Paging, ReleasePreview, ReplayOptions, Replayed, Trace};
use connector_core::model::{AsOf, Record, Tally};
use connector_core::schemars::{self, JsonSchema};
use connector_core::{Bytes, Json, Receipt, Result};
use serde::{Deserialize, Serialize};

use super::call::{Call, Data, NoQuery, Page, Raw};
use super::table::Table;
use crate::admin::filter::Filter;

pub(super) fn add_to(api: &mut Table) {
    api.tag = "Records";
    api.add("GET /search", Viewer, "The newest 1,000 records that have an id of any sort", search_records);
    api.add("GET /records/{record}", Viewer, "A record's story", trace_record);
    api.add("GET /records/{record}/content", Operator, "What it holds; the view is audited", show_content);
    api.add("POST /records/{record}/correct", Operator, "Replay it with the body as its content", correct_record);
    api.add("GET /pipelines/{slug}/records", Viewer, "The records that match, newest first", list_records);
    api.add("GET /pipelines/{slug}/tally", Viewer, "How many match, by state and cause", tally_records);
    let summary = "Replay those that match; by default, failed and dead";
    api.add("POST /pipelines/{slug}/replay", Operator, summary, replay_records);
    api.add("POST /pipelines/{slug}/discard", Operator, "Give up the unsettled ones that match", discard_records);
    api.add("POST /pipelines/{slug}/release", Operator, "Let the held ones that match leave", release_records);
    api.add("POST /pipelines/{slug}/withdraw", Operator, "Take one id back", withdraw_id);
    let summary = "Confirm that the ids which a complete read lacked are gone";
    api.add("POST /pipelines/{slug}/withdraw-missing", Operator, summary, withdraw_missing);
    api.add("POST /pipelines/{slug}/erase", Admin, "Wipe all that is held about one id, for good", erase_person);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Our id of a record or a payload, an external id, or a correlation id.
    q: String,
}

#[derive(Serialize, JsonSchema)]
struct Found {
    /// The slug of its pipeline.
    pipeline: String,
    #[serde(flatten)]
    record: Record,
}

async fn search_records(call: Call<Search>) -> Result<Data<Vec<Found>>> {
    let found = call.connector.search(&call.query.q, 1000).await?;
    Ok(Data(found.into_iter().rev().map(|(pipeline, record)| Found { pipeline, record }).collect()))
}

async fn trace_record(call: Call) -> Result<Data<Trace>> {
    call.connector.trace(call.path.parse("record")?).await.map(Data)
}

/// Each form is text, so that no client's JSON reader rounds a number in it.
#[derive(Serialize, JsonSchema)]
struct Content {
    /// As it arrived, unless it was wiped. The payload's body has the exact bytes.
    original: Option<String>,
    /// An operator's correction.
    correction: Option<String>,
    /// What it maps to.
    mapped: Option<String>,
    /// Why it does not map.
    unmapped: Option<String>,
    /// In an export, the receiver's answer.
    reply: Option<String>,
}

async fn show_content(call: Call) -> Result<Data<Content>> {
    let content = call.connector.content(call.path.parse("record")?).await?;
    let text = |bytes: Bytes| String::from_utf8_lossy(&bytes).into_owned();
    let original = content.original.map(text);
    let correction = content.correction.map(text);
    let mapped = content.mapped.map(Json::into);
    Ok(Data(Content { original, correction, mapped, unmapped: content.unmapped, reply: content.reply }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Seen {
    /// From the trace that the correction is based on. It is refused if the record has been dealt with since. Without
    /// this, it is refused for one that was discarded, or corrected and delivered.
    as_of: Option<AsOf>,
}

async fn correct_record(call: Call<Seen, Raw>) -> Result<()> {
    let id = call.path.parse("record")?;
    match call.query.as_of {
        Some(seen) => call.connector.correct_as_of(id, call.body.bytes, seen).await,
        None => call.connector.correct(id, call.body.bytes).await,
    }
}

async fn list_records(call: Call<Filter>) -> Result<Page<Record>> {
    let paging = Paging::newest(call.paging.limit).after(call.paging.key()?);
    let records = call.connector.records(call.slug(), &call.query.to_filter(), paging).await?;
    Ok(call.paging.page(records, |record| record.id))
}

async fn tally_records(call: Call<Filter>) -> Result<Data<Vec<Tally>>> {
    call.connector.tally(call.slug(), &call.query.to_filter()).await.map(Data)
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Replay {
    /// Also send a record whose id has a later version.
    force: bool,
    /// Count, but change nothing.
    dry_run: bool,
}

async fn replay_records(call: Call<Filter, Data<Replay>>) -> Result<Data<Replayed>> {
    let options = ReplayOptions::default().force(call.body.0.force).dry_run(call.body.0.dry_run);
    call.connector.replay(call.slug(), &call.query.to_filter(), options).await.map(Data)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Discard {
    /// Why they are given up.
    reason: String,
}

#[derive(Serialize, JsonSchema)]
struct Affected {
    /// How many records it was done to.
    records: u64,
}

async fn discard_records(call: Call<Filter, Data<Discard>>) -> Result<Data<Affected>> {
    let records = call.connector.discard(call.slug(), &call.query.to_filter(), &call.body.0.reason).await?;
    Ok(Data(Affected { records }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Withdraw {
    /// The source's id of the record.
    external_id: String,
}

async fn withdraw_id(call: Call<NoQuery, Data<Withdraw>>) -> Result<Data<Receipt>> {
    call.connector.withdraw(call.slug(), &call.body.0.external_id).await.map(Data)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Missing {
    /// The number in the status that was looked at. It is refused if they are more by now.
    missing: u64,
}

async fn withdraw_missing(call: Call<NoQuery, Data<Missing>>) -> Result<Data<Affected>> {
    Ok(Data(Affected { records: call.connector.withdraw_missing(call.slug(), call.body.0.missing).await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    /// The decision's id in the system that made it. Under one id, the author and the redactions never change.
    id: String,
    /// Who made it.
    author: String,
    /// The paths of the fields to remove before mapping. Each must match in some record.
    #[serde(default)]
    redactions: Vec<String>,
    /// Say what would leave, but release nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Released {
    Previewed(ReleasePreview),
    Done(Affected),
}

async fn release_records(call: Call<Filter, Data<Release>>) -> Result<Data<Released>> {
    let Release { id, author, redactions, dry_run } = &call.body.0;
    let filter = call.query.to_filter();
    let decision = redactions.iter().fold(Decision::new(id, author), Decision::redact);
    Ok(Data(match dry_run {
        true => Released::Previewed(call.connector.preview_release(call.slug(), &filter, &decision).await?),
        false => Released::Done(Affected { records: call.connector.release(call.slug(), &filter, &decision).await? }),
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Erase {
    /// The source's id of the person.
    external_id: String,
    /// Also reach the tenant's other pipelines, and the records of other ids that name this one.
    #[serde(default)]
    everywhere: bool,
    /// For an id that could as well be an age or an amount, the fields in which it is the id.
    #[serde(default)]
    fields: Vec<String>,
    /// Say what is found in each pipeline, but change nothing.
    #[serde(default)]
    dry_run: bool,
}

async fn erase_person(call: Call<NoQuery, Data<Erase>>) -> Result<Data<Erased>> {
    let Erase { external_id, everywhere, fields, dry_run } = &call.body.0;
    let options = EraseOptions::default().everywhere(*everywhere).dry_run(*dry_run);
    let options = fields.iter().fold(options, EraseOptions::field);
    call.connector.erase_with(call.slug(), external_id, &options).await.map(Data)
}
