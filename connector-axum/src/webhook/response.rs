//! What a partner is told. Anybody can ask, so nothing about the deployment is given away.

use axum::Json;
use axum::response::{IntoResponse, Response};
use connector_core::{Error, ErrorKind, Receipt, Result};
use http::StatusCode;
use http::header::RETRY_AFTER;
use serde::Serialize;

#[derive(Serialize)]
struct WebhookResponse {
    accepted: bool,
    #[serde(flatten)]
    receipt: Option<Receipt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub(super) fn to_partner(outcome: Result<Receipt>) -> Response {
    match outcome {
        Ok(mut receipt) => {
            let error = receipt.unreadable.take();
            let status = if error.is_none() { StatusCode::OK } else { StatusCode::BAD_REQUEST };
            (status, Json(WebhookResponse { accepted: error.is_none(), receipt: Some(receipt), error })).into_response()
        }
        Err(error) => refusal(&error),
    }
}

fn refusal(error: &Error) -> Response {
    let (status, reason) = match error.kind() {
        ErrorKind::Invalid => (StatusCode::BAD_REQUEST, error.to_string()),
        ErrorKind::Unverified => (StatusCode::UNAUTHORIZED, error.to_string()),
        ErrorKind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
        ErrorKind::NotFound | ErrorKind::Disabled => {
            (StatusCode::NOT_FOUND, "no pipeline accepts pushes at this address".to_owned())
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the request cannot be taken at present; send it again".to_owned()),
    };
    let seconds = error.retry_after().map_or(5, |wait| wait.as_secs() + 1);
    let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE).then(|| [(RETRY_AFTER, seconds.to_string())]);
    (status, retry_after, Json(WebhookResponse { accepted: false, receipt: None, error: Some(reason) })).into_response()
}
