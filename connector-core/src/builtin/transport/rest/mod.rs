//! `rest`: any web API that gives its records in pages.

mod links;
mod numbering;
mod paging;
mod place;
mod progress;
mod request;
mod rows;
mod settings;
mod signs;
mod tree;
mod walk;

use std::sync::Arc;

use async_trait::async_trait;

use paging::{Method, Paging};
use progress::{Habits, Progress, Walk};
use request::{RestRequest, has_parameter};
use rows::RowFinder;
use settings::{ParamsIn, RestSettings};
use signs::SignReader;
use tree::Unread;
use walk::Step;

use super::web::Web;
use crate::builtin::authenticator::with_secrets;
use crate::plugin::BuildContext;
use crate::secret::{Parameter, Parameters};
use crate::transport::{Layout, Page, PageRequest, Transport, no_position};
use crate::verifier::Verifier;
use crate::{Error, Failure, Result, net};

const HABITS: &str = "rest.habits";

pub(super) struct Rest {
    web: Web,
    request: RestRequest,
    progress: Option<Progress>,
    paging: Paging,
    finder: RowFinder,
    unread: Unread,
    signs: SignReader,
    /// The pipeline names no other format.
    reads_json: bool,
    /// A source that must be read again to find its edits has a cursor that edits do not move, so it is no version.
    is_reread: bool,
    /// Two settings give one parameter. It stops a stored pipeline's runs, but not its delivery.
    clash: Option<Error>,
    verifier: Option<Arc<dyn Verifier>>,
}

impl Rest {
    pub(super) fn new(settings: RestSettings, context: &BuildContext) -> Result<Self> {
        let request = RestRequest::new(&settings)?;
        let spec = context.spec();
        let progress = settings.cursor.map(|cursor| Progress::new(cursor, context));
        let options = net::Options { ca_certificate: settings.ca_certificate, proxy: settings.proxy };
        let authenticated = with_secrets(context, &settings.query, &settings.headers)?;
        let format = spec.format.as_ref().and_then(|format| format.kind.as_deref());
        let mut rest = Self {
            request,
            web: Web::new(&authenticated, &options, settings.passing_statuses)?,
            progress: progress.transpose().map_err(|error| error.under("cursor"))?,
            paging: Paging::new(settings.paging, context).map_err(|error| error.under("paging"))?,
            finder: RowFinder::new(spec)?,
            unread: Unread::None,
            signs: SignReader::new(&settings.ignore_signs)?,
            reads_json: format.is_none_or(|kind| kind == "json"),
            is_reread: spec.transport.reread_every.is_some(),
            clash: None,
            verifier: context.verifier(),
        };
        let token = rest.progress.as_ref().and_then(Progress::token_path);
        rest.unread = Unread::new(rest.finder.path(), rest.paging.paths().chain(token));
        let url = net::parse_url("url", &settings.url)?;
        let twice = settings.query.keys().find(|name| has_parameter(&url, name));
        let twice =
            twice.map(|name| Error::setting("query", format!("`{name}` is in `url` too; give it in one place")));
        rest.clash = twice.or_else(|| rest.replaced_parameter(&settings.query));
        if let Some(clash) = rest.clash.clone().filter(|_| context.is_saving) {
            return Err(clash);
        }

        let has_cursor = rest.progress.is_some();
        let is_one_page = matches!(rest.paging.method, Method::Single) && !has_cursor;
        let is_idle = rest.is_reread && !has_cursor;
        context.refuse_idle("reread_every", is_idle, "with no `cursor` every run reads everything")?;
        context.refuse_idle("max_pages", spec.transport.max_pages.is_some() && is_one_page, "there is no `paging`")?;
        let is_idle = settings.params_in == ParamsIn::Body && rest.params().next().is_none();
        context.refuse_idle("params_in", is_idle, "neither `cursor` nor `paging` has a parameter")?;
        Ok(rest)
    }

    /// The parameters that change from one request to the next, each with the key that names it.
    fn params(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let cursor = self.progress.as_ref().and_then(Progress::param).map(|param| ("cursor.param", param));
        cursor.into_iter().chain(self.paging.params())
    }

    /// Sending both would not do, since many sources heed only one.
    fn replaced_parameter(&self, query: &Parameters) -> Option<Error> {
        let is_secret = |name: &str| matches!(query.get(name), Some(Parameter::Secret(_)));
        let (key, name) = self.params().find(|(_, name)| self.request.has(name) || is_secret(name))?;
        let hint = match key {
            "cursor.param" => {
                "move that into `cursor.template`, and set `cursor.start` so that the first run sends it too"
            }
            _ => "remove that one",
        };
        Some(Error::setting(key, format!("this would replace the fixed parameter `{name}`; {hint}")))
    }

    async fn read(&self, request: &PageRequest) -> Result<(Walk, Step), Failure> {
        if let Some(clash) = &self.clash {
            return Err(Failure::configuration(clash));
        }
        let mut walk = match request.resumed()? {
            Some(walk) => walk,
            None => {
                let scan = self.progress.as_ref().map(|progress| progress.cursor.open(request)).transpose()?;
                let size = self.paging.counting().and_then(|counting| counting.size);
                let known = request.recall(HABITS).filter(|habits: &Habits| habits.size == size);
                let habits = known.unwrap_or(Habits { size, ..Habits::default() });
                Walk { scan: scan.unwrap_or_default(), habits, ..Walk::default() }
            }
        };
        self.find_first(&mut walk).await?;
        let step = self.step(&mut walk, request.backfill.is_some()).await?;
        Ok((walk, step))
    }
}

#[async_trait]
impl Transport for Rest {
    fn verifier(&self) -> Option<&dyn Verifier> {
        self.verifier.as_deref()
    }

    fn layout(&self) -> Layout {
        let versioned = self.progress.iter().filter(|_| !self.is_reread);
        let cursor = self.progress.as_ref().map(|progress| progress.cursor.clone());
        Layout { version_paths: versioned.filter_map(Progress::version_path).collect(), cursor, ..Layout::default() }
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let (walk, Step { parcel, is_last, .. }) = self.read(request).await?;
        let mut page = if is_last { Page::of(parcel) } else { Page::of(parcel).resume_with(&walk)? };
        page.remember(HABITS, &walk.habits);
        if let Some(progress) = &self.progress {
            progress.cursor.mark(&walk.scan, &mut page);
        }
        Ok(page)
    }

    fn parse_position(&self, text: &str) -> Result<String> {
        self.progress.as_ref().ok_or_else(no_position)?.cursor.parse_position(text)
    }

    async fn check(&self) -> Result<String, Failure> {
        let (_, Step { rows, .. }) = self.read(&PageRequest::default()).await?;
        let found = rows.map(|rows| format!("; records on its first page: {rows}")).unwrap_or_default();
        Ok(format!("{} answered{found}", self.request.endpoint()))
    }
}
