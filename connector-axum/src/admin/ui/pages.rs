//! Adds a page together with its role. Each gets sign-in, and each form the check against forgery.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, on};
use connector_core::engine::{AccessRole, Upload, random_token};
use connector_core::model::Digest;
use connector_core::{Error, ErrorKind, Result};
use futures_util::future::{BoxFuture, FutureExt};
use http::request::Parts;

use super::cookies::Cookies;
use super::session::ask_to_sign_in;
use super::visit::{PageResult, Visit, error_page};
use crate::admin::Admin;
use crate::admin::fields::Fields;
use crate::admin::reply::to_the_end;
use crate::admin::request::{self, Params, bad_body};

type Handler = Arc<dyn Fn(Visit) -> BoxFuture<'static, PageResult> + Send + Sync>;

#[derive(Default)]
pub(super) struct Pages(pub(super) Router<Arc<Admin>>);

impl Pages {
    /// `route` reads like `GET /overview`, or has `POST`.
    pub(super) fn add<H, Done>(&mut self, route: &str, role: AccessRole, handler: H)
    where
        H: Fn(Visit) -> Done + Send + Sync + 'static,
        Done: Future<Output = PageResult> + Send + 'static,
    {
        self.add_boxed(route, role, Arc::new(move |visit| handler(visit).boxed()));
    }

    fn add_boxed(&mut self, route: &str, role: AccessRole, handler: Handler) {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let method = if method == "GET" { MethodFilter::GET } else { MethodFilter::POST };
        let serve = move |State(admin): State<Arc<Admin>>, parts: Parts, body: Body| async move {
            let base = request::prefix(&parts);
            serve(admin, role, handler, parts, body).await.unwrap_or_else(|error| error_page(&base, &error))
        };
        self.0 = std::mem::take(&mut self.0).route(path, on(method, serve));
    }
}

async fn serve(admin: Arc<Admin>, role: AccessRole, handler: Handler, mut parts: Parts, body: Body) -> PageResult {
    let mut cookies = Cookies::of(&parts);
    let Some(identity) = admin.identify(&parts, cookies.session.as_deref()).await? else {
        return ask_to_sign_in(&admin, &parts);
    };
    let connector = admin.connector.on_behalf_of(&identity);
    connector.require(role)?;
    request::require_own_site(&parts)?;

    // Under the host's own sign-in there is no session of ours, so the cookie only anchors the forms.
    let mut anchor = None;
    if admin.host.is_some() && cookies.session.is_none() {
        cookies.session = Some(random_token()?.expose().to_owned());
        anchor = Some(cookies.set_session(cookies.session.as_deref()));
    }
    let base = request::prefix(&parts);
    let here = parts.uri.path().to_owned();
    let path = Params::of(&mut parts).await;
    let origin = format!("{}://{}", if request::is_https(&parts) { "https" } else { "http" }, request::host(&parts));
    let mut room = None;
    let (fields, files) = if parts.method.is_safe() {
        (request::query(&parts), Vec::new())
    } else {
        let bytes;
        (bytes, room) = request::read_body(&connector, &parts, body).await?;
        let (fields, files) = read_form(parts, bytes).await?;
        let csrf = cookies.csrf();
        // Comparing digests tells nothing by its timing.
        if csrf.is_empty() || Digest::of(fields.get("csrf")) != Digest::of(&csrf) {
            let message = "this form is out of date, so nothing was done; load its page again and repeat it";
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        (fields, files)
    };
    let visit = Visit { admin, identity, connector, base, origin, here, path, fields, files, cookies };
    Ok((anchor, to_the_end(handler(visit), room).await?).into_response())
}

async fn read_form(head: Parts, body: Bytes) -> Result<(Fields, Vec<Upload>)> {
    if !head.headers.get("content-type").is_some_and(|media| media.as_bytes().starts_with(b"multipart/")) {
        return Ok((Fields::parse(&body), Vec::new()));
    }
    let request = Request::from_parts(head, body.into());
    let mut parts = Multipart::from_request(request, &()).await.map_err(|it| bad_body(it.status(), it.body_text()))?;
    let failed = |error: axum::extract::multipart::MultipartError| bad_body(error.status(), error.body_text());
    let mut fields = Fields::default();
    let mut files = Vec::new();
    while let Some(part) = parts.next_field().await.map_err(failed)? {
        let name = part.name().unwrap_or_default().to_owned();
        match part.file_name().map(str::to_owned) {
            // The name decides the format, since Windows calls a CSV file an Excel one.
            Some(file_name) if !file_name.is_empty() => {
                files.push(Upload::new(part.bytes().await.map_err(failed)?).file_name(file_name));
            }
            _ => fields.add_typed(&name, &part.text().await.map_err(failed)?),
        }
    }
    Ok((fields, files))
}
