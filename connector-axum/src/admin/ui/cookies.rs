//! The UI's two cookies: the session, and a notice for the next page.

use axum::response::AppendHeaders;
use connector_core::model::Digest;
use cookie::{Cookie, SameSite};
use http::header::{COOKIE, HeaderName, SET_COOKIE};
use http::request::Parts;

use crate::admin::fields::Fields;
use crate::admin::request;

const SESSION: &str = "connector_session";
const NOTICE: &str = "connector_notice";
/// Encoded, this many letters of any script still fit in a cookie.
const LONGEST_NOTICE: usize = 330;

/// It is appended, so that an answer can set both.
pub(super) type SetCookie = AppendHeaders<[(HeaderName, String); 1]>;

#[derive(Clone)]
pub(super) struct Notice {
    pub(super) good: bool,
    pub(super) text: String,
}

#[derive(Clone)]
pub(super) struct Cookies {
    pub(super) session: Option<String>,
    pub(super) notice: Option<Notice>,
    path: String,
    is_secure: bool,
}

impl Cookies {
    pub(super) fn of(parts: &Parts) -> Self {
        let headers = parts.headers.get_all(COOKIE).iter().map(|header| String::from_utf8_lossy(header.as_bytes()));
        let sent = Vec::from_iter(headers.flat_map(Cookie::split_parse).flatten());
        let named = |name| sent.iter().find(|cookie| cookie.name() == name).map_or("", Cookie::value);
        let notices = Fields::parse(named(NOTICE).as_bytes());
        let notice = |name, good| notices.given(name).map(|text| Notice { good, text: text.to_owned() });
        let prefix = request::prefix(parts).replace(';', "%3B");
        Self {
            session: Some(named(SESSION).to_owned()).filter(|secret| !secret.is_empty()),
            notice: notice("good", true).or_else(|| notice("bad", false)),
            path: if prefix.is_empty() { "/".to_owned() } else { prefix },
            is_secure: request::is_https(parts),
        }
    }

    /// What each form carries. Another site cannot work it out, since it cannot read the session.
    pub(super) fn csrf(&self) -> String {
        self.session.as_ref().map(|secret| Digest::of(format!("csrf {secret}")).to_string()).unwrap_or_default()
    }

    pub(super) fn accepts(&self, csrf: &str) -> bool {
        // Comparing digests tells nothing by its timing.
        self.session.is_some() && Digest::of(csrf) == Digest::of(self.csrf())
    }

    pub(super) fn set_session(&self, secret: Option<&str>) -> SetCookie {
        self.set(SESSION, secret)
    }

    pub(super) fn set_notice(&self, notice: Option<&Notice>) -> SetCookie {
        let encode = |notice: &Notice| {
            let text: String = notice.text.chars().take(LONGEST_NOTICE).collect();
            Fields::default().with(if notice.good { "good" } else { "bad" }, text).query()
        };
        self.set(NOTICE, notice.map(encode).as_deref().map(|query| query.trim_start_matches('?')))
    }

    fn set(&self, name: &str, value: Option<&str>) -> SetCookie {
        let cookie = Cookie::build((name, value.unwrap_or_default())).path(&self.path).secure(self.is_secure);
        let cookie = if value.is_none() { cookie.removal() } else { cookie };
        AppendHeaders([(SET_COOKIE, cookie.http_only(true).same_site(SameSite::Lax).to_string())])
    }
}
