//! Reading the registry's replies. It refuses inside HTTP 200, so only a success marker counts as a delivery.

use http::StatusCode;

use super::settings::Settings;
use crate::builtin::deliverer::web::{HttpResponse, Marker, RecordErrors, Verdict};
use crate::deliverer::{Call, Reply};
use crate::json::{Node, Path};
use crate::model::Fault;
use crate::{Failure, Result};

// Each is the native place, and then those in the response templates.
const STATUS: &[&str] = &["response_header.response_status", "message.ack_status", "header.status"];
const CODE: &[&str] = &["response_header.response_error_code", "message.error.code", "header.status_reason_code"];
const COMPLAINT: &[&str] =
    &["response_header.response_error_message", "message.error.message", "header.status_reason_message"];
const CORRELATION_ID: &[&str] = &[
    "response_body.response_payload.correlation_id",
    "response_body.response_payload.ingest_id",
    "message.correlation_id",
];
const NO_PATTERN: &str = "No incoming_model_semantic_patterns row";

/// What a data model takes in one call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Model {
    List,
    Single,
    /// The registry is of a build that has no way to turn the probe down.
    SingleAndStored,
}

pub(super) struct ReplyReader {
    success: Option<Marker>,
    correlation_id: Option<Path>,
    record_errors: RecordErrors,
}

impl ReplyReader {
    pub(super) fn new(Settings { success, correlation_id_path, record_errors, .. }: Settings) -> Result<Self> {
        Ok(Self {
            success: success.map(Marker::new).transpose()?,
            correlation_id: correlation_id_path.map(|path| Path::parse("correlation_id_path", &path)).transpose()?,
            record_errors: RecordErrors::new(record_errors)?,
        })
    }

    pub(super) fn read(&self, call: &Call, response: &HttpResponse<'_>) -> Result<Reply, Failure> {
        let own_id = self.correlation_id.as_ref().and_then(|path| response.text_at(path));
        let correlation_id = own_id.or_else(|| texts(&response.body, CORRELATION_ID).next());
        response.to_reply(call, self.verdict(call, response), &self.record_errors, correlation_id, complaint(response))
    }

    /// What the reply to a probe says of the data model.
    pub(super) fn read_probe(&self, call: &Call, response: &HttpResponse<'_>) -> Result<Model, Failure> {
        match (texts(&response.body, CODE).next(), complaint(response)) {
            (Some("REQ-VAL-000"), "INVALID_REQUEST") => Ok(Model::List),
            (Some("REQ-VAL-000"), why) if why.starts_with(NO_PATTERN) => Ok(Model::Single),
            _ => match self.verdict(call, response) {
                Verdict::Accepted | Verdict::Named { .. } => Ok(Model::SingleAndStored),
                Verdict::Refused(reason) => Err(Failure::blocked(reason + "; check `url` and `data_model`")),
                Verdict::Failed(failure) | Verdict::RefusedOr(failure) => Err(failure),
            },
        }
    }

    fn verdict(&self, call: &Call, response: &HttpResponse<'_>) -> Verdict {
        let is_malformed = matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
        let is_unreadable = is_malformed && framework_code(&response.body) == Some("G2P-REQ-102");
        match response.verdict_of_status(call.now) {
            Some(_) if is_unreadable => refusal("G2P-REQ-102", ""),
            Some(verdict) => verdict,
            None => self.verdict_of_body(response),
        }
    }

    fn verdict_of_body(&self, response: &HttpResponse<'_>) -> Verdict {
        let says = |words: &[&str]| texts(&response.body, STATUS).any(|status| words.contains(&status));
        if says(&["ERROR", "ERR", "NACK", "rjct"]) {
            refusal(texts(&response.body, CODE).next().unwrap_or_default(), complaint(response))
        } else if let Some(marker) = &self.success {
            marker.verdict(response)
        } else if says(&["SUCCESS", "ACK", "succ"]) {
            Verdict::Accepted
        } else {
            Verdict::Failed(Failure::retry(format!(
                "the reply is HTTP {} with no sign of success, so the outcome is unknown; check `url`, or set \
                 `success` if the data model has a response template of its own",
                response.status()
            )))
        }
    }
}

fn complaint<'n>(response: &'n HttpResponse<'_>) -> &'n str {
    texts(&response.body, COMPLAINT).next().unwrap_or(response.text)
}

/// The text at each of these dotted places that has any.
fn texts<'n>(body: &'n Node<'_>, places: &'static [&str]) -> impl Iterator<Item = &'n str> {
    let text_at = move |place: &&str| place.split('.').try_fold(body, Node::member)?.scalar_text();
    places.iter().filter_map(text_at).filter(|text| !text.is_empty())
}

/// The code of an error that the registry's web framework raised.
fn framework_code<'n>(body: &'n Node<'_>) -> Option<&'n str> {
    let Node::List(errors) = body.member("errors")? else { return None };
    errors.first()?.member("code")?.scalar_text()
}

fn refusal(code: &str, complaint: &str) -> Verdict {
    let is_a_code =
        (1..=48).contains(&code.len()) && code.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(&c));
    let refused = format!("the registry answered {}", if is_a_code { code } else { "with an error" });
    let is_internal = ["SYS-ERR", "TPL-ERR", "DOC-ERR", "G2P-REQ-100", "rjct.message_id.duplicate"];
    if code == "500" || is_internal.iter().any(|family| code.starts_with(family)) {
        return Verdict::Failed(Failure::retry(format!("{refused}, and may have stored the records; see its log")));
    }
    let hint = match code {
        "REGP-ERR-001" => "it does not know the sender; check `sender`, and that the partner is active",
        "REGP-ERR-002" => "it does not know the data model; check `data_model`",
        "REQ-VAL-001" => Fault::UNKNOWN_KEY,
        "REQ-VAL-000" if complaint == "INVALID_REQUEST" => {
            "its data model expects a list, and found none; check `layout` and `records_at`"
        }
        "REQ-VAL-000" if complaint.contains("incoming_model_") => {
            "its data model is not set up for this register; check `data_model` and `query`"
        }
        "REQ-VAL-000" => "its data model looks elsewhere for the sender or signature; check `envelope` and `signature`",
        "G2P-REQ-102" => "it cannot read the request; check `url`, `data_model` and `query`",
        _ if code.starts_with("REGP-ERR-") || code.starts_with("REQ-VAL-") => "ask its administrator what that means",
        _ => return Verdict::Refused(refused),
    };
    Verdict::Failed(Failure::configuration(format!("{refused}: {hint}")))
}
