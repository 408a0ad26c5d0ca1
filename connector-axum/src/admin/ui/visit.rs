//! One request for a page, from somebody who is signed in, and the ways to answer it.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use axum::response::{Html, IntoResponse, Redirect, Response};
use connector_core::engine::{AccessRole, Identity, Logged, Upload, random_token};
use connector_core::model::Timestamp;
use connector_core::{Connector, Error, ErrorKind, Result};
use futures_util::future::BoxFuture;
use http::StatusCode;
use http::request::Parts;

use super::conflict::{Changed, Conflict};
use super::cookies::{Cookies, Notice, SetCookie};
use super::refusal::Refusal;
use super::words::{self, Given, Relative};
use crate::admin::Admin;
use crate::admin::fields::Fields;
use crate::admin::reply::status_of;
use crate::admin::request::{self, Params, parse};

/// The rows in a page of any list.
pub(super) const ROWS: usize = 50;

pub(super) type PageResult = Result<Response>;

pub(super) type Handler = Arc<dyn Fn(Visit) -> BoxFuture<'static, PageResult> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Visit {
    pub(super) admin: Arc<Admin>,
    pub(super) identity: Identity,
    pub(super) connector: Connector,
    /// The prefix of every link.
    pub(super) base: String,
    /// The scheme and host that the browser used.
    pub(super) origin: String,
    /// The page's path, less `base`. For a form, that of the page which has it.
    pub(super) here: String,
    pub(super) path: Params,
    /// The query, or the submitted form.
    pub(super) fields: Fields,
    pub(super) files: Vec<Upload>,
    pub(super) cookies: Cookies,
    /// Tells this showing of a page from any other, so that two clicks on it can be known for one.
    pub(super) showing: String,
    pub(super) is_posted: bool,
    pub(super) refusal: Option<Refusal>,
    pub(super) conflict: Option<Conflict>,
}

impl Visit {
    /// With a cookie to set, if the forms have none to go by.
    pub(super) async fn new(
        admin: Arc<Admin>,
        identity: Identity,
        mut cookies: Cookies,
        parts: &mut Parts,
    ) -> Result<(Self, Option<SetCookie>)> {
        // Under the host's own sign-in there is no session of ours, so the cookie only anchors the forms.
        let mut anchor = None;
        if admin.host.is_some() && cookies.session.is_none() {
            cookies.session = Some(random_token()?.expose().to_owned());
            anchor = Some(cookies.set_session(cookies.session.as_deref()));
        }
        let visit = Self {
            connector: admin.connector.on_behalf_of(&identity),
            base: request::prefix(parts),
            origin: format!("{}://{}", if request::is_https(parts) { "https" } else { "http" }, request::host(parts)),
            here: parts.uri.path().to_owned(),
            path: Params::of(parts).await,
            fields: request::query(parts),
            files: Vec::new(),
            showing: random_token()?.expose()[..24].to_owned(),
            is_posted: false,
            refusal: None,
            conflict: None,
            admin,
            identity,
            cookies,
        };
        Ok((visit, anchor))
    }

    pub(super) fn slug(&self) -> &str {
        self.path.get("slug")
    }

    /// A path below the pipeline that this page is about.
    pub(super) fn below_pipeline(&self, rest: &str) -> String {
        self.path_of("/pipelines/{slug}") + rest
    }

    /// A route, with the values of this request's path.
    pub(super) fn path_of(&self, route: &str) -> String {
        let value = |name| url::form_urlencoded::byte_serialize(self.path.get(name).as_bytes()).collect::<String>();
        route.replace("{slug}", &value("slug")).replace("{record}", &value("record"))
    }

    /// For an uploader, the path of their only page.
    pub(super) fn uploaders_page(&self) -> Option<String> {
        let slug = self.identity.pipeline.as_ref().filter(|_| self.identity.role == AccessRole::Uploader);
        slug.map(|slug| format!("/pipelines/{slug}/upload"))
    }

    /// What was typed into a field if its form has come back, and else what it starts with.
    pub(super) fn typed(&self, name: &str, at_first: impl Display) -> String {
        if self.is_posted && self.fields.has(name) { self.fields.get(name).to_owned() } else { at_first.to_string() }
    }

    /// The query that keeps the next list to the pipeline of this one.
    pub(super) fn kept_filter(&self) -> String {
        if self.is_posted { String::new() } else { self.fields.only(&["pipeline"]).query() }
    }

    /// Whether the form was refused since somebody else got there first.
    pub(super) fn was_overtaken(&self) -> bool {
        self.conflict.is_some() || self.refusal.as_ref().is_some_and(|refusal| refusal.is_conflict)
    }

    pub(super) fn mistakes(&self, name: &str) -> Vec<&str> {
        self.refusal.as_ref().map(|refusal| refusal.beside(name)).unwrap_or_default()
    }

    /// Has the form come back with both edits, and with who else has changed the pipeline.
    pub(super) async fn note_conflict(
        &mut self,
        merged: Fields,
        changed: Vec<Changed>,
        replaced: Vec<String>,
    ) -> Result<()> {
        let acts = self.connector.changes_since(self.slug(), self.field("revision")?.unwrap_or(0)).await?;
        (self.fields, self.conflict) = (merged, Some(Conflict { acts, changed, replaced }));
        Ok(())
    }

    pub(super) fn field<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let in_form = |text: &str| text.parse().map_err(|error| Error::setting(name, error));
        self.fields.given(name).map(|text| if self.is_posted { in_form(text) } else { parse(name, text) }).transpose()
    }

    pub(super) fn operates(&self) -> bool {
        self.identity.role >= AccessRole::Operator
    }

    pub(super) fn administers(&self) -> bool {
        self.identity.role >= AccessRole::Admin
    }

    pub(super) fn uses_tokens(&self) -> bool {
        self.admin.host.is_none()
    }

    pub(super) fn ago(&self, moment: impl Given<Timestamp>) -> Relative {
        Relative { moment: moment.get(), now: self.connector.now() }
    }

    pub(super) fn age(&self, moment: impl Given<Timestamp>) -> String {
        words::roughly(self.connector.now().since(moment.get()))
    }

    /// The link to the page after this one, if this one is full.
    pub(super) fn older_in_log<T>(&self, rows: &[Logged<T>]) -> Option<String> {
        rows.last().filter(|_| rows.len() >= ROWS).map(|last| self.fields.with("after", last.seq).query())
    }

    pub(super) fn show(&self, page: &impl Template) -> PageResult {
        let read = self.cookies.notice.as_ref().map(|_| self.cookies.set_notice(None));
        let status = match (&self.conflict, &self.refusal) {
            (Some(_), _) => StatusCode::CONFLICT,
            (_, Some(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            _ => StatusCode::OK,
        };
        Ok((status, read, render(page)?).into_response())
    }

    /// Goes to a page, which says how the act went.
    pub(super) fn finish(&self, to: &str, done: impl Display) -> PageResult {
        self.go_on(to, Notice { good: true, text: done.to_string() })
    }

    /// For an act that was carried out, and came to no good.
    pub(super) fn finish_badly(&self, to: &str, text: String) -> PageResult {
        self.go_on(to, Notice { good: false, text })
    }

    fn go_on(&self, to: &str, notice: Notice) -> PageResult {
        Ok((self.cookies.set_notice(Some(&notice)), self.redirect(to)).into_response())
    }

    pub(super) fn redirect(&self, to: &str) -> Response {
        Redirect::to(&format!("{}{to}", self.base)).into_response()
    }
}

pub(super) fn render(page: &impl Template) -> Result<Html<String>> {
    let failed = |error| Error::new(ErrorKind::Internal, format!("the page cannot be made: {error}"));
    page.render().map(Html).map_err(failed)
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    base: &'a str,
    title: &'a str,
    error: &'a Error,
}

pub(super) fn error_page(base: &str, error: &Error) -> Response {
    let title = match error.kind() {
        ErrorKind::NotFound => "Not found",
        ErrorKind::Forbidden | ErrorKind::Unverified => "Not allowed",
        ErrorKind::Unavailable => "Try again in a moment",
        _ => "That did not work",
    };
    let page = render(&ErrorPage { base, title, error }).unwrap_or_else(|_| Html(title.to_owned()));
    (status_of(error), page).into_response()
}
