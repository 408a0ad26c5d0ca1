//! One record: its story, its content, and fixing it.

use askama::Template;
use axum::response::IntoResponse;
use connector_core::engine::Trouble::{CannotRun, ReceiverFault, StoreFault, StuckBacklog};
use connector_core::engine::{Concern, Content, ReplayOptions, Trace};
use connector_core::model::{RecordFilter, RecordId};
use connector_core::{Json, State};

use super::bulk::{self, Act};
use super::visit::{PageResult, Visit};
use super::{health, words};
use crate::admin::reply::Download;

/// More than this is for the download, not for a page on a slow link.
const LONGEST_SHOWN: usize = 200_000;

/// Content as text, with every digit as it came.
struct Text {
    text: String,
    /// It is all there, so that it can be the start of a correction.
    whole: bool,
}

impl Text {
    fn of(bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_SHOWN)]).into_owned();
        let whole = text.as_bytes() == bytes && !text.contains('\0');
        Self { text: Json::from_text(&text).map_or(text, |json| json.pretty()), whole }
    }
}

#[derive(Template)]
#[template(path = "record.html")]
struct RecordPage<'a> {
    visit: &'a Visit,
    trace: Trace,
    /// Each form that it has, under its heading.
    forms: Vec<(&'static str, Text)>,
    unmapped: Option<String>,
    /// The text to correct, if it can be corrected here.
    draft: Option<String>,
    file_name: Option<String>,
    /// What keeps the whole pipeline from sending it.
    concerns: Vec<Concern>,
}

impl RecordPage<'_> {
    fn can(&self, act: Act) -> bool {
        let record = &self.trace.record;
        let was_read_at_last = record.reject.is_some() && record.state == State::Superseded;
        let suits = act.suits(record.state, record.is_held_withdrawal());
        self.visit.operates() && suits && !was_read_at_last && (act != Act::Release || record.awaits_decision())
    }

    fn confirming(&self, act: Act) -> String {
        let Trace { pipeline, record, .. } = &self.trace;
        let category = if record.is_held_withdrawal() { "&category=configuration" } else { "" };
        let query = format!("id={}&state={}{category}", record.id, record.state);
        format!("{}/pipelines/{pipeline}/{}?{query}", self.visit.base, act.verb())
    }

    fn is_being_corrected(&self) -> bool {
        self.visit.is_posted && self.visit.fields.has("content")
    }

    /// That of what the author of a correction has been shown. After a conflict, that is the record as it is now.
    fn seen(&self) -> String {
        if self.visit.was_overtaken() {
            self.trace.as_of.to_string()
        } else {
            self.visit.typed("as_of", self.trace.as_of)
        }
    }

    fn is_stuck(&self) -> bool {
        matches!(self.trace.record.state, State::Failed | State::Dead)
    }
}

pub(super) async fn show(visit: Visit) -> PageResult {
    let id = visit.path.parse("record")?;
    let trace = visit.connector.trace(id).await?;
    let mut content = if visit.operates() { visit.connector.content(id).await? } else { Content::default() };
    content.original.take_if(|_| trace.record.is_bare_withdrawal());
    let latest = content.correction.as_ref().or(content.original.as_ref()).map(Text::of);
    let typed = (visit.is_posted && visit.fields.has("content")).then(|| visit.fields.get("content").to_owned());
    let draft = typed.or(latest.filter(|it| it.whole).map(|it| it.text));
    let forms = [
        ("As received", content.original.map(Text::of)),
        ("As corrected", content.correction.map(Text::of)),
        ("As mapped", content.mapped.map(|mapped| Text::of(mapped.as_str()))),
        ("The receiver's answer", content.reply.map(Text::of)),
    ];
    let forms = forms.into_iter().filter_map(|(heading, text)| Some((heading, text?))).collect();
    let file_name = visit.connector.payload(trace.record.payload).await?.1.origin.file_name;
    let mut concerns = Vec::new();
    if matches!(trace.record.state, State::Waiting | State::Sending | State::Failed) {
        concerns = visit.connector.status(&trace.pipeline).await?.concerns;
        concerns.retain(|it| [StoreFault, CannotRun, ReceiverFault, StuckBacklog].contains(&it.cause));
    }
    visit.show(&RecordPage { visit: &visit, trace, forms, unmapped: content.unmapped, draft, file_name, concerns })
}

pub(super) async fn replay(visit: Visit) -> PageResult {
    let id: RecordId = visit.path.parse("record")?;
    let slug = visit.connector.trace(id).await?.pipeline;
    let mut filter = RecordFilter::all().id(id);
    filter.as_of = visit.field("as_of")?;
    visit.finish(&format!("/records/{id}"), bulk::replay(&visit, &slug, &filter, ReplayOptions::default()).await?)
}

pub(super) async fn correct(visit: Visit) -> PageResult {
    let id: RecordId = visit.path.parse("record")?;
    let content = visit.fields.get("content").to_owned();
    match visit.field("as_of")? {
        Some(seen) => visit.connector.correct_as_of(id, content, seen).await?,
        None => visit.connector.correct(id, content).await?,
    }
    visit.finish(&visit.here, "Corrected and replayed. The original is kept, and how it fares shows below.")
}

pub(super) async fn download_payload(visit: Visit) -> PageResult {
    Ok(Download::payload(&visit.connector, visit.path.parse("payload")?).await?.into_response())
}
