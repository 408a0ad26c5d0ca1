use std::fmt::Display;

use connector_core::engine::{self, Content};
use connector_core::{Connector, Error, ErrorKind, Json, Result};
use serde::Serialize;

use crate::output::{Output, note, say};

const MOST_RECORDS: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Trace {
    /// Our id of a record, its external id, its payload's id or its correlation id
    id: String,
    /// Also print what the record holds. The view is audited
    #[arg(long)]
    content: bool,
}

#[derive(Serialize)]
struct Story {
    #[serde(flatten)]
    trace: engine::Trace,
    #[serde(flatten)]
    content: Option<ContentText>,
}

/// As text, since a reject's need not be JSON.
#[derive(Serialize)]
struct ContentText {
    original: Option<String>,
    correction: Option<String>,
    mapped: Option<String>,
    reply: Option<String>,
}

impl From<Content> for ContentText {
    fn from(content: Content) -> Self {
        let [original, correction] =
            [content.original, content.correction].map(|bytes| Some(String::from_utf8_lossy(&bytes?).into_owned()));
        Self { original, correction, mapped: content.mapped.map(Json::into), reply: content.reply }
    }
}

impl Trace {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let found = connector.search(&self.id, MOST_RECORDS).await?;
        if found.is_empty() {
            return self.payload_without_records(connector, out).await;
        }
        for (_, record) in &found {
            let content = if self.content { Some(connector.content(record.id).await?.into()) } else { None };
            out.result_with(&Story { trace: connector.trace(record.id).await?, content }, describe);
        }
        if found.len() == MOST_RECORDS {
            note(format_args!("Only the latest {MOST_RECORDS} are shown. `connector report` lists them all."));
        }
        Ok(())
    }

    async fn payload_without_records(&self, connector: &Connector, out: Output) -> Result<()> {
        let unknown = |_| Error::new(ErrorKind::NotFound, format!("no record has the id `{}`; check it", self.id));
        let (slug, payload) = connector.payload(self.id.parse().map_err(unknown)?).await?;
        let arrival = format!("{} reached {slug} at {}", self.id, payload.received_at);
        out.result(&payload.receipt, format_args!("{arrival}: {} duplicates, nothing new", payload.receipt.duplicates));
        Ok(())
    }
}

fn field(name: &str, value: Option<impl Display>) {
    if let Some(value) = value {
        say(format_args!("  {name:<16}{value}"));
    }
}

fn describe(Story { trace, content }: &Story) {
    let record = &trace.record;
    let from = &trace.provenance;
    let withdrawal = if record.is_withdrawal() { ", a withdrawal," } else { "" };
    say(format_args!("{} in {}{withdrawal} is {}", record.id, trace.pipeline, record.state));
    field("external id", record.source_id());
    field("version", record.version.as_ref());
    field("parent", record.parent());
    field("source", Some(format_args!("{}, at {}", from.source, from.endpoint)));
    field("retrieved", Some(from.retrieved_at));
    let digest = Some(from.payload_digest).filter(|it| *it != Default::default()).map(|it| format!(", SHA-256 {it}"));
    field("payload", Some(format_args!("{}, row {}{}", from.payload, from.row, digest.unwrap_or_default())));
    field("run", from.run.as_ref());
    field("lineage", Some(from.lineage.join(", ")));
    field("mapping profile", from.mapping_profile.as_ref());
    field("mapping version", from.mapping_version);
    field("released by", trace.decision.as_ref().map(|it| format!("decision {} of {}", it.id, it.author)));
    field("message id", record.call);
    field("correlation id", record.correlation_id.as_ref());
    for id in &trace.replayed_as {
        field("continued as", Some(id));
    }
    for repeat in &trace.repeats {
        field("came again", Some(format_args!("{}, in {}", repeat.received_at, repeat.payload)));
    }
    field("as of", Some(trace.as_of));
    if let Some(ContentText { original, correction, mapped, reply }) = content {
        field("original", Some(original.as_deref().unwrap_or("(wiped)")));
        field("correction", correction.as_ref());
        field("mapped", mapped.as_ref());
        field("reply", reply.as_ref());
    }
    for step in &trace.steps {
        let details = [
            step.attempt.map(|attempt| format!(", attempt {attempt}")),
            step.category.map(|category| format!(" [{category}]")),
            step.actor.as_ref().map(|actor| format!(" ({actor})")),
            step.note.as_ref().map(|note| format!(": {note}")),
        ];
        say(format_args!("  {}  {}{}", step.when, step.event, details.into_iter().flatten().collect::<String>()));
    }
    say("");
}
