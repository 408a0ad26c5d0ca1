//! Signing in and out.

use std::sync::Arc;

use askama::Template;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use connector_core::{Error, ErrorKind};
use http::StatusCode;
use http::request::Parts;

use super::cookies::{Cookies, Notice};
use super::visit::{PageResult, error_page, render};
use super::words;
use crate::admin::fields::Fields;
use crate::admin::{Admin, request};

const LARGEST_FORM: usize = 16 << 10;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    base: &'a str,
    next: &'a str,
    refused: bool,
    notice: Option<&'a Notice>,
}

pub(super) fn ask_to_sign_in(admin: &Admin, parts: &Parts) -> PageResult {
    let to = match &admin.host {
        Some(host) => {
            let unknown = || Error::new(ErrorKind::Unverified, "sign in to this site first");
            host.sign_in_url().ok_or_else(unknown)?.to_owned()
        }
        None => {
            let wanted = parts.uri.path_and_query().filter(|it| it.path() != "/");
            let next = Fields::default().with("next", wanted.map_or("", |it| it.as_str()));
            format!("{}/sign-in{}", request::prefix(parts), next.query())
        }
    };
    Ok(Redirect::to(&to).into_response())
}

pub(super) async fn sign_in(State(admin): State<Arc<Admin>>, parts: Parts, body: Body) -> Response {
    let base = request::prefix(&parts);
    try_sign_in(&admin, &base, &parts, body).await.unwrap_or_else(|error| error_page(&base, &error))
}

async fn try_sign_in(admin: &Admin, base: &str, parts: &Parts, body: Body) -> PageResult {
    if admin.host.is_some() {
        return ask_to_sign_in(admin, parts);
    }
    if parts.method.is_safe() {
        let (cookies, query) = (Cookies::of(parts), request::query(parts));
        let page = SignIn { base, next: query.get("next"), refused: false, notice: cookies.notice.as_ref() };
        return Ok((page.notice.map(|_| cookies.set_notice(None)), render(&page)?).into_response());
    }
    request::require_own_site(parts)?;
    let fields = Fields::parse(&axum::body::to_bytes(body, LARGEST_FORM).await.map_err(request::invalid)?);
    let next = fields.given("next").filter(|next| is_own_page(next)).unwrap_or("/overview");
    let Some(session) = admin.tokens.sign_in(fields.get("token").trim()).await? else {
        return Ok(
            (StatusCode::UNAUTHORIZED, render(&SignIn { base, next, refused: true, notice: None })?).into_response()
        );
    };
    let cookie = Cookies::of(parts).set_session(Some(session.expose()));
    Ok((cookie, Redirect::to(&format!("{base}{next}"))).into_response())
}

/// Browsers read `//host` and `/\host` as another site.
fn is_own_page(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', b'a'..=b'z', ..]) && path.bytes().all(|byte| byte.is_ascii_graphic())
}

/// It needs no role, and a session that has ended already is no error.
pub(super) async fn sign_out(State(admin): State<Arc<Admin>>, parts: Parts, body: Body) -> Response {
    let (base, cookies) = (request::prefix(&parts), Cookies::of(&parts));
    let signed_out = async {
        request::require_own_site(&parts)?;
        let fields = Fields::parse(&axum::body::to_bytes(body, LARGEST_FORM).await.map_err(request::invalid)?);
        match &cookies.session {
            Some(session) if cookies.accepts(fields.get("csrf")) => admin.tokens.sign_out(session).await?,
            Some(_) => {
                return Err(Error::new(ErrorKind::Forbidden, "this page is from an earlier sign-in; load it again"));
            }
            None => {}
        }
        Ok((cookies.set_session(None), Redirect::to(&format!("{base}/sign-in"))).into_response())
    };
    signed_out.await.unwrap_or_else(|error| error_page(&base, &error))
}
