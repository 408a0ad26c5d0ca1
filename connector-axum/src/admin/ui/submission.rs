//! What every form goes through. It acts once, only for its own page, and never loses what was typed.

use std::collections::HashSet;
use std::sync::Arc;

use askama::Template;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Multipart, Request};
use axum::response::IntoResponse;
use connector_core::engine::{AccessRole, Upload};
use connector_core::{Error, ErrorKind, Result};
use http::request::Parts;

use super::clicks::Clicks;
use super::cookies::Cookies;
use super::refusal::Refusal;
use super::visit::{Handler, PageResult, Visit, render};
use super::{kept, words};
use crate::admin::Admin;
use crate::admin::fields::Fields;
use crate::admin::reply::{status_of, to_the_end};
use crate::admin::request::{self, bad_body};
use crate::body::{linger, next_chunk};

/// The most that is read from somebody who is not signed in.
const LARGEST_HELD: usize = 2 << 20;
/// The field of the holding page's own.
const TOKEN: &str = "token";

pub(super) struct Submission {
    pub(super) role: AccessRole,
    pub(super) act: Handler,
    /// The route of the page that has the form, and what shows it.
    pub(super) page: &'static str,
    pub(super) show: Handler,
    pub(super) field: &'static str,
    pub(super) clicks: Arc<Clicks>,
}

impl Submission {
    pub(super) async fn serve(self: Arc<Self>, admin: Arc<Admin>, mut parts: Parts, body: Body) -> PageResult {
        request::require_own_site(&parts)?;
        let mut cookies = Cookies::of(&parts);
        let (mut signed_in, mut room) = (None, None);
        let (identity, (mut fields, files)) = match admin.identify(&parts, cookies.session.as_deref()).await {
            Ok(Some(identity)) => {
                let connector = admin.connector.on_behalf_of(&identity);
                connector.require(self.role)?;
                let bytes;
                (bytes, room) = request::read_body(&connector, &parts, body).await?;
                (identity, read_form(&parts, bytes).await?)
            }
            unknown => {
                let too_large =
                    || signed_out("you are no longer signed in, so nothing was sent; sign in, and send it again");
                let bytes = read_at_most(&parts, body).await?.ok_or_else(too_large)?;
                let (fields, files) = read_form(&parts, bytes).await?;
                let signing_in = async {
                    unknown?;
                    let token = fields.given(TOKEN).filter(|_| admin.host.is_none());
                    let token = token.ok_or_else(|| signed_out("you are no longer signed in"))?;
                    let wrong = || signed_out("that token is not in force; check that you pasted all of it");
                    let session = admin.tokens.sign_in(token).await?.ok_or_else(wrong)?.expose().to_owned();
                    Ok::<_, Error>((admin.tokens.session(&session).await?.ok_or_else(wrong)?, session))
                };
                match signing_in.await {
                    Ok((identity, session)) => {
                        signed_in = Some(cookies.set_session(Some(&session)));
                        cookies.session = Some(session);
                        (identity, (fields, files))
                    }
                    Err(error) => {
                        return hold(&admin, &request::prefix(&parts), parts.uri.path(), &fields, &files, &error);
                    }
                }
            }
        };
        fields = fields.without(TOKEN);
        let (visit, anchor) = Visit::new(admin, identity, cookies, &mut parts).await?;
        visit.connector.require(self.role)?;
        let visit = Visit { files: kept::with_kept(&fields, files), fields, is_posted: true, ..visit };
        let done = to_the_end(async move { self.carry_out(visit).await }, room).await?;
        Ok((anchor, signed_in, done).into_response())
    }

    async fn carry_out(&self, mut visit: Visit) -> PageResult {
        let path = visit.here.clone();
        visit.here = visit.path_of(self.page);
        let outcome = if visit.cookies.accepts(visit.fields.get("csrf")) {
            self.clicks.once(&path, &visit.fields, &visit.files, (self.act)(visit.clone())).await
        } else {
            let message = "this form is from an earlier sign-in. Look it over, and send it again";
            Err(Error::new(ErrorKind::Forbidden, message))
        };
        let Err(error) = outcome else { return outcome };
        visit.refusal = Some(Refusal::of(&error, self.field));
        match (self.show)(visit.clone()).await {
            Ok(page) if page.status().is_redirection() => Ok(page),
            Ok(page) => Ok((status_of(&error), page).into_response()),
            Err(worse) if matches!(worse.kind(), ErrorKind::Unavailable | ErrorKind::Internal) => {
                hold(&visit.admin, &visit.base, &path, &visit.fields, &visit.files, &error)
            }
            Err(worse) => Err(worse),
        }
    }
}

fn signed_out(message: &str) -> Error {
    Error::new(ErrorKind::Unverified, message)
}

#[derive(Template)]
#[template(path = "held.html")]
struct Held<'a> {
    base: &'a str,
    path: &'a str,
    error: &'a Error,
    is_signed_out: bool,
    /// Where the host has people sign in. `None` if they do so with a token.
    hosts_door: Option<&'a str>,
    fields: Vec<(&'a str, &'a str)>,
    files: Vec<(&'a str, String)>,
}

/// A page that only holds what was typed, for when the form's own cannot be shown.
fn hold(admin: &Admin, base: &str, path: &str, fields: &Fields, files: &[Upload], error: &Error) -> PageResult {
    let secrets =
        HashSet::<_>::from_iter(fields.iter().filter_map(|(name, _)| name.strip_suffix("~as")).chain([TOKEN]));
    let files = kept::with_kept(fields, files.to_vec());
    let page = Held {
        base,
        path,
        error,
        is_signed_out: error.kind() == ErrorKind::Unverified,
        hosts_door: admin.host.as_ref().map(|host| host.sign_in_url().unwrap_or("/")),
        fields: fields.iter().filter(|(name, _)| !secrets.contains(name) && *name != kept::FIELD).collect(),
        files: kept::fields(&files, kept::SMALL),
    };
    Ok((status_of(error), render(&page)?).into_response())
}

async fn read_at_most(parts: &Parts, mut body: Body) -> Result<Option<Bytes>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = next_chunk(&mut body).await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LARGEST_HELD {
            linger(parts, body);
            return Ok(None);
        }
    }
    Ok(Some(bytes.into()))
}

async fn read_form(head: &Parts, body: Bytes) -> Result<(Fields, Vec<Upload>)> {
    if !head.headers.get("content-type").is_some_and(|media| media.as_bytes().starts_with(b"multipart/")) {
        return Ok((Fields::parse(&body), Vec::new()));
    }
    let request = Request::from_parts(head.clone(), body.into());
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
