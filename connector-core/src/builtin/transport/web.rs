//! What the sources that speak HTTP share: one call, and what its reply means for a run.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use encoding_rs::UTF_8;
use http::header::{CONTENT_TYPE, DATE, HeaderMap};
use http::{Request, Response, StatusCode};

use crate::encoding::{charset, without_bom};
use crate::model::Timestamp;
use crate::net::{self, Client, Credentials};
use crate::plugin::BuildContext;
use crate::transport::Parcel;
use crate::{Clock, Failure, Result};

pub(super) struct Web {
    client: Client,
    clock: Arc<dyn Clock>,
    /// The statuses that mean "try later" to this source, beside the usual ones.
    passing: Vec<u16>,
}

/// A reply of any status. No failure made from one quotes it: it may hold credentials, or people.
pub(super) struct Reply {
    pub(super) response: Response<Bytes>,
    /// The source's clock when it was asked.
    pub(super) asked_at: Timestamp,
    /// Why it is no page, if it is none.
    failure: Option<Failure>,
}

impl Web {
    pub(super) fn new(context: &BuildContext, options: &net::Options, passing: Vec<u16>) -> Result<Self> {
        Ok(Self { client: Client::new(context, options)?, clock: context.clock(), passing })
    }

    pub(super) async fn send(&self, request: Request<Bytes>) -> Result<Reply, Failure> {
        let sent_at = self.clock.now();
        let response = self.client.send(request).await.map_err(net::of_reading)?;
        let now = self.clock.now();
        // A slow source dates its reply long after it has looked at its records.
        let took = Duration::from_secs(now.since(sent_at).as_secs());
        let asked_at = date(response.headers()).map_or(sent_at, |date| date - took);
        Ok(Reply { failure: net::source_failure(&response, &self.passing, now), response, asked_at })
    }
}

impl Reply {
    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// The reply, if its status says that it is what we asked for.
    pub(super) fn success(mut self) -> Result<Self, Failure> {
        self.failure.take().map_or(Ok(self), Err)
    }

    /// The reply without any credential that it echoes, if it can be a page of records.
    pub(super) fn page(self) -> Result<Self, Failure> {
        let mut reply = self.success()?;
        if reply.response.body().trim_ascii_start().starts_with(b"<") && reply.is_html() {
            let hint = "that is often a login or maintenance page, so check the address and `authentication`";
            return Err(Failure::retry(format!("the source answered with an HTML page, not with records; {hint}")));
        }
        let body = std::mem::take(reply.response.body_mut());
        *reply.response.body_mut() = Credentials::of(&reply.response).scrub_page(body);
        Ok(reply)
    }

    fn is_html(&self) -> bool {
        let start = Vec::from_iter(self.response.body().trim_ascii_start().iter().take(14).map(u8::to_ascii_lowercase));
        start.starts_with(b"<html")
            || start == b"<!doctype html"
            || self.content_type().is_some_and(|kind| kind.starts_with("text/html"))
    }

    pub(super) fn content_type(&self) -> Option<&str> {
        self.header(CONTENT_TYPE.as_str())
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// The body in its declared charset, and whether any bad bytes were replaced.
    pub(super) fn text(&self) -> (Cow<'_, str>, bool) {
        let (text, _, had_errors) = charset(self.content_type()).unwrap_or(UTF_8).decode(self.response.body());
        (text, had_errors)
    }

    /// The body, less a byte order mark.
    pub(super) fn json(&self) -> &[u8] {
        without_bom(&self.response.body()[..])
    }
}

pub(super) fn json_parcel(endpoint: String, body: impl Into<Bytes>) -> Parcel {
    Parcel { content_type: Some("application/json".into()), must_be_readable: true, ..Parcel::new(endpoint, body) }
}

/// Names where a page stops being JSON, and quotes none of it.
pub(super) fn not_json(error: &serde_json::Error) -> Failure {
    Failure::retry(if error.is_eof() {
        "the source's page is empty or cut off; it will be asked for again".to_owned()
    } else {
        let place = format!("line {}, column {}", error.line(), error.column());
        format!("the source's page is not the JSON that was expected, at {place}; check the address")
    })
}

fn date(headers: &HeaderMap) -> Option<Timestamp> {
    httpdate::parse_http_date(headers.get(DATE)?.to_str().ok()?).ok().map(Timestamp::from)
}
