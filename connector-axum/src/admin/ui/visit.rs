//! One request for a page, from somebody who is signed in, and the ways to answer it.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use askama::Template;
use axum::response::{Html, IntoResponse, Redirect, Response};
use connector_core::engine::{AccessRole, Identity, Logged, Upload};
use connector_core::model::Timestamp;
use connector_core::{Connector, Error, ErrorKind, Result};
use http::StatusCode;

use super::cookies::{Cookies, Notice};
use super::words::{self, Given, Relative};
use crate::admin::Admin;
use crate::admin::fields::Fields;
use crate::admin::reply::status_of;
use crate::admin::request::{Params, parse};

/// The rows in a page of any list.
pub(super) const ROWS: usize = 50;

pub(super) type PageResult = Result<Response>;

pub(super) struct Visit {
    pub(super) admin: Arc<Admin>,
    pub(super) identity: Identity,
    pub(super) connector: Connector,
    /// The prefix of every link.
    pub(super) base: String,
    /// The scheme and host that the browser used.
    pub(super) origin: String,
    /// The page's path, less `base`.
    pub(super) here: String,
    pub(super) path: Params,
    /// The query, or the submitted form.
    pub(super) fields: Fields,
    pub(super) files: Vec<Upload>,
    pub(super) cookies: Cookies,
}

impl Visit {
    pub(super) fn slug(&self) -> &str {
        self.path.get("slug")
    }

    /// A path below the pipeline that this page is about.
    pub(super) fn below_pipeline(&self, rest: &str) -> String {
        format!("/pipelines/{}{rest}", url::form_urlencoded::byte_serialize(self.slug().as_bytes()).collect::<String>())
    }

    pub(super) fn field<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.fields.given(name).map(|text| parse(name, text)).transpose()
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
        Ok((read, render(page)?).into_response())
    }

    /// Shows a form, under a status that says whether what it holds is valid.
    pub(super) fn show_form(&self, page: &impl Template, is_valid: bool) -> PageResult {
        let status = if is_valid { StatusCode::OK } else { StatusCode::UNPROCESSABLE_ENTITY };
        Ok((status, self.show(page)?).into_response())
    }

    /// Goes to a page, which says how the act went.
    pub(super) fn finish(&self, to: &str, outcome: Result<impl Display>) -> PageResult {
        let notice = match outcome {
            Ok(done) => Notice { good: true, text: done.to_string() },
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Forbidden) => return Err(error),
            Err(error) => Notice { good: false, text: error.to_string() },
        };
        Ok((self.cookies.set_notice(Some(&notice)), self.redirect(to)).into_response())
    }

    pub(super) fn refuse(&self, to: &str, error: Error) -> PageResult {
        self.finish(to, Err::<&str, _>(error))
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
