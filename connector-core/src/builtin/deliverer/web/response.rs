//! From a receiver's response to a [`Reply`], or to the right kind of [`Failure`].
//!
//! The reason of a failure is logged and shown to viewers, so it is in our own words. The receiver's may echo a record,
//! and are quoted only in the reason of the one record that they are about.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Response, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::RecordErrors;
use crate::deliverer::{Call, Reply};
use crate::encoding::without_bom;
use crate::json::{Node, Path};
use crate::model::Timestamp;
use crate::net::{self, Credentials};
use crate::{Error, Failure, Result};

const LONGEST_QUOTE: usize = 300;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MarkerSettings {
    /// Where the reply says how it went, such as status.
    path: String,
    /// What it says there when it has the records, such as ok.
    equals: Value,
}

/// The value by which a reply says that the call succeeded.
pub(crate) struct Marker {
    path: Path,
    equals: String,
}

impl Marker {
    pub(crate) fn new(settings: MarkerSettings) -> Result<Self> {
        let equals = Node::from(&settings.equals).scalar_text().map(str::to_owned);
        Ok(Self {
            path: Path::parse("success.path", &settings.path)?,
            equals: equals.ok_or_else(|| Error::setting("success.equals", "give text, a number, true or false"))?,
        })
    }

    pub(crate) fn verdict(&self, response: &HttpResponse<'_>) -> Verdict {
        match response.text_at(&self.path) {
            Some(found) if found == self.equals => Verdict::Accepted,
            Some(_) => Verdict::Refused(format!("the reply's `{}` is not `{}`", self.path, self.equals)),
            None => Verdict::Failed(Failure::retry(format!(
                "the reply has no `{}`, so the outcome is unknown; check `url` and `success`",
                self.path
            ))),
        }
    }
}

/// What a response says about a call as a whole.
pub(crate) enum Verdict {
    Accepted,
    /// It refused the records at these places, for these reasons, beside those that `record_errors` finds.
    Named {
        named: BTreeMap<usize, String>,
        others_wait: bool,
    },
    /// It took nothing, because of what the call held.
    Refused(String),
    /// A refusal if the reply names records, and otherwise this failure.
    RefusedOr(Failure),
    Failed(Failure),
}

/// A response, with its body read once.
pub(crate) struct HttpResponse<'a> {
    response: &'a Response<Bytes>,
    pub(crate) text: &'a str,
    /// A list if the body is lines of JSON, and null if it is no JSON at all.
    pub(crate) body: Node<'a>,
}

impl<'a> HttpResponse<'a> {
    /// `text` is the response's body.
    pub(crate) fn new(response: &'a Response<Bytes>, text: &'a str) -> Self {
        let text = without_bom(text).trim();
        let lines = || text.lines().map(Node::parse).collect::<Result<_, _>>().map(Node::List);
        let body = Node::parse(text).or_else(|error| if text.starts_with('{') { lines() } else { Err(error) });
        Self { response, text, body: body.unwrap_or_default() }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(crate) fn content_type(&self) -> String {
        let value = self.response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        value.unwrap_or_default().to_ascii_lowercase()
    }

    pub(crate) fn text_at(&self, path: &Path) -> Option<&str> {
        path.first(&self.body)?.scalar_text().filter(|text| !text.is_empty())
    }

    /// What a status other than 2xx means.
    pub(crate) fn verdict_of_status(&self, now: Timestamp) -> Option<Verdict> {
        net::receiver_failure(self.response, now).map(|failure| match self.status() {
            StatusCode::CONFLICT => Verdict::RefusedOr(failure),
            _ if failure.is_refusal() => Verdict::Refused(failure.reason),
            _ => Verdict::Failed(failure),
        })
    }

    /// The outcome of the call. `complaint` is the receiver's own account of a refusal.
    pub(crate) fn to_reply(
        &self,
        call: &Call,
        verdict: Verdict,
        record_errors: &RecordErrors,
        correlation_id: Option<&str>,
        complaint: &str,
    ) -> Result<Reply, Failure> {
        let credentials = Credentials::of(self.response);
        let quote = |text: &str| shortened(&credentials.scrub(text));
        let (named, others_wait) = match (verdict, record_errors.read(&self.body, call)) {
            (Verdict::Failed(failure), _) => return Err(failure),
            (Verdict::Refused(_) | Verdict::RefusedOr(_), Some(named)) if !named.is_empty() => (named, true),
            (Verdict::RefusedOr(failure), _) => return Err(failure),
            (Verdict::Refused(reason), _) if call.records.len() > 1 || complaint.is_empty() => {
                return Err(Failure::reject(reason));
            }
            (Verdict::Refused(reason), _) => return Err(Failure::reject(format!("{reason}: {}", quote(complaint)))),
            (Verdict::Accepted, Some(named)) => (named, false),
            (Verdict::Named { named, others_wait }, Some(listed)) => {
                (named.into_iter().chain(listed).collect(), others_wait)
            }
            (_, None) => {
                let reason = "the reply lists an error that names no one record of the call; check `record_errors`";
                return Err(Failure::retry(reason));
            }
        };
        // Credentials that are short enough to be part of an honest id are left in it.
        let kept = |text: &str| String::from_utf8_lossy(&credentials.scrub_page(text.to_owned().into())).into_owned();
        let reason = |why: &str| format!("the receiver refused it: {}", quote(why));
        Ok(Reply {
            correlation_id: correlation_id.map(|id| shortened(&kept(id))),
            rejected: named.iter().map(|(place, why)| (*place, reason(why))).collect(),
            others_wait,
            text: Some(kept(self.text)),
            ..Reply::default()
        })
    }
}

/// One line of bounded length.
fn shortened(text: &str) -> String {
    let mut line: String = text.chars().take(LONGEST_QUOTE).map(|c| if c.is_control() { ' ' } else { c }).collect();
    line.extend(text.chars().nth(LONGEST_QUOTE).map(|_| '…'));
    line
}
