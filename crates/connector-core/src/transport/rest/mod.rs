//! `rest`: any web API that gives its records in pages.

mod paging;
mod place;
mod progress;
mod request;
mod rows;
mod settings;

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use http::StatusCode;
use serde::{Deserialize, Serialize};

use paging::{Leaf, Paging};
use place::Place;
use progress::Progress;
use request::Question;
use rows::RowFinder;
use settings::RestSettings;

use super::cursor::Scan;
use super::web::{self, Reply, Web};
use super::{Layout, Page, PageRequest, Parcel, Transport};
use crate::json::Node;
use crate::plugin::BuildContext;
use crate::verifier::Verifier;
use crate::{Failure, Result, net};

pub(super) struct Rest {
    web: Web,
    question: Question,
    progress: Option<Progress>,
    paging: Paging,
    finder: RowFinder,
    /// A source that must be read again to find its edits has a cursor that edits do not move, so it is no version.
    is_reread: bool,
    verifier: Option<Arc<dyn Verifier>>,
}

/// All that the next page needs to know of those before it.
#[derive(Default, Serialize, Deserialize)]
struct Walk {
    scan: Scan,
    place: Place,
}

/// The source's answer for one page.
struct Answer {
    question: Question,
    endpoint: String,
    reply: Reply,
    /// The source says, by its status alone, that it has no such records.
    is_blank: bool,
}

impl Answer {
    fn text(&self) -> Cow<'_, str> {
        if self.is_blank { "[]".into() } else { String::from_utf8_lossy(self.reply.json()) }
    }
}

impl Rest {
    pub(super) fn new(settings: RestSettings, context: &BuildContext) -> Result<Self> {
        let question = Question::new(&settings)?;
        let options = net::Options { ca_certificate: settings.ca_certificate, proxy: settings.proxy };
        Ok(Self {
            question,
            web: Web::new(context, &options, settings.passing_statuses)?,
            progress: settings.cursor.map(Progress::new).transpose().map_err(|error| error.under("cursor"))?,
            paging: Paging::new(settings.paging).map_err(|error| error.under("paging"))?,
            finder: RowFinder::new(context.spec())?,
            is_reread: context.spec().transport.reread_every.is_some(),
            verifier: context.verifier(),
        })
    }

    /// Otherwise pages go to the reader unseen, so that they may be CSV or JSON lines.
    fn reads_pages(&self) -> bool {
        self.progress.is_some() || self.paging.reads_the_body() || self.finder.has_path()
    }

    async fn ask(&self, walk: &Walk, skip: u64) -> Result<Answer, Failure> {
        let mut question = self.question.clone();
        let asked = self.progress.as_ref().map(|progress| progress.put(&walk.scan, &mut question)).transpose()?;
        let endpoint = [self.question.endpoint().to_owned()].into_iter().chain(asked.flatten());
        self.paging.aim(&mut question, walk.place.pointer.as_deref(), skip)?;
        let reply = self.web.send(question.to_request()?).await?;
        let past_the_end = matches!(self.paging, Paging::Numbered(_)) && skip > 0;
        let is_blank =
            reply.status() == StatusCode::NO_CONTENT || past_the_end && reply.status() == StatusCode::NOT_FOUND;
        let reply = if is_blank { reply } else { reply.page()? };
        Ok(Answer { question, endpoint: endpoint.collect::<Vec<_>>().join("?"), reply, is_blank })
    }

    /// Whether no row can have slipped in between the rows already read and these.
    async fn is_gapless(&self, walk: &Walk, rows: &[&Node<'_>]) -> Result<bool, Failure> {
        let place = &walk.place;
        let is_anchor = |row: &&Node<'_>| place.is_anchor(self.finder.fingerprint(row));
        if place.skip == 0 || place.unanchored || rows.iter().any(is_anchor) {
            return Ok(true);
        }
        if !matches!(self.paging, Paging::Numbered(_)) {
            return Ok(false);
        }
        // Numbered pages cannot overlap, so the one before must still end as it did.
        let before = self.ask(walk, place.skip - 1).await?;
        let text = before.text();
        let tree = Node::parse(&text).map_err(|error| web::not_json(&error))?;
        Ok(self.finder.rows(&tree)?.last().is_some_and(is_anchor))
    }

    /// Moves the walk past a page, and says whether to ask for another.
    fn advance(&self, walk: &mut Walk, leaf: &Leaf<'_>) -> Result<bool, Failure> {
        let more = self.paging.advance(&mut walk.place, leaf)?;
        let Some(Progress { cursor, .. }) = &self.progress else { return Ok(more) };
        if cursor.is_past_end(&walk.scan) {
            return Ok(false);
        }
        // With no paging, only asking again can show whether the source held anything back.
        let worth_asking = !leaf.is_empty && (more || matches!(self.paging, Paging::Single));
        if worth_asking && cursor.ask_again(&mut walk.scan) {
            walk.place = Place::default();
            return Ok(true);
        }
        Ok(more)
    }

    /// Reads the page where the walk stands. Returns its parcel, its number of rows, and whether more may follow.
    async fn step(&self, walk: &mut Walk, is_backfill: bool) -> Result<(Option<Parcel>, Option<usize>, bool), Failure> {
        let answer = self.ask(walk, walk.place.skip).await?;
        let Answer { question, reply, .. } = &answer;
        walk.scan.note_clock(reply.asked_at);
        let mut parcel = web::json_parcel(answer.endpoint.clone(), reply.response.body().clone());
        if !self.reads_pages() {
            parcel.content_type = reply.content_type().map(str::to_owned);
            let leaf = Leaf { question, reply, tree: &Node::Null, rows: 0, ends: None, is_empty: answer.is_blank };
            return Ok(((!answer.is_blank).then_some(parcel), None, self.advance(walk, &leaf)?));
        }

        let text = answer.text();
        let mut tree = Node::parse(&text).map_err(|error| web::not_json(&error))?;
        let rows = self.finder.rows(&tree)?;
        let count = rows.len();
        if !self.is_gapless(walk, &rows).await? {
            // Only offsets have a width: a numbered page goes back by one.
            walk.place.step_back(walk.place.widest.saturating_sub(1))?;
            return Ok((None, Some(count), true));
        }
        let fingerprint = |row: &&Node<'_>| self.finder.fingerprint(row);
        let ends = rows.first().map(fingerprint).zip(rows.last().map(fingerprint));
        let only_overlap = count == 1 && ends.is_some_and(|(only, _)| walk.place.is_anchor(only));
        let mut outside = Default::default();
        if let Some(progress) = &self.progress {
            progress.observe(&mut walk.scan, (question, reply), &tree, &rows)?;
            if is_backfill {
                outside = progress.outside(&walk.scan, &rows);
            }
        }
        let leaf = Leaf { question, reply, tree: &tree, rows: count as u64, ends, is_empty: count == 0 };
        let more = self.advance(walk, &leaf)?;
        // Text that had to be mended to be parsed must not be written back.
        if !outside.is_empty() && matches!(text, Cow::Borrowed(_)) {
            tree.prune(&outside);
            parcel.body = String::from(tree.to_json()).into();
        }
        Ok(((count > outside.len() && !only_overlap).then_some(parcel), Some(count), more))
    }

    fn open(&self, request: &PageRequest) -> Result<Walk, Failure> {
        let scan = self.progress.as_ref().map(|progress| progress.cursor.open(request)).transpose()?;
        Ok(Walk { scan: scan.unwrap_or_default(), place: Place::default() })
    }
}

#[async_trait]
impl Transport for Rest {
    fn verifier(&self) -> Option<&dyn Verifier> {
        self.verifier.as_deref()
    }

    fn fetches(&self) -> bool {
        true
    }

    fn layout(&self) -> Layout {
        let versioned = self.progress.iter().filter(|_| !self.is_reread);
        let cursor = self.progress.as_ref().map(|progress| progress.cursor.clone());
        Layout { version_paths: versioned.filter_map(Progress::version_path).collect(), cursor, ..Layout::default() }
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let mut walk = request.resumed()?.map_or_else(|| self.open(request), Ok)?;
        let (parcel, _, more) = self.step(&mut walk, request.backfill.is_some()).await?;
        let mut page = if more { Page::of(parcel).resume_with(&walk)? } else { Page::of(parcel) };
        if let Some(progress) = &self.progress {
            progress.cursor.mark(&walk.scan, &mut page);
        }
        Ok(page)
    }

    fn parse_position(&self, text: &str) -> Result<String> {
        self.progress.as_ref().ok_or_else(super::no_position)?.cursor.parse_position(text)
    }

    async fn check(&self) -> Result<String, Failure> {
        let (_, rows, _) = self.step(&mut self.open(&PageRequest::default())?, false).await?;
        let found = rows.map(|rows| format!("; records on its first page: {rows}")).unwrap_or_default();
        Ok(format!("{} answered{found}", self.question.endpoint()))
    }
}
