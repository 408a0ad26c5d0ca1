use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::Failure;
use crate::deliverer::Call;
use crate::model::TraceParent;

pub(crate) const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// Those of a request that carries a call's records as JSON.
pub(crate) fn call_headers(call: &Call) -> Result<HeaderMap, Failure> {
    let id = call.id.to_string();
    let trace = call.traceparent().map(|trace| (HeaderName::from_static(TraceParent::HEADER), trace));
    let all = [(CONTENT_TYPE, "application/json"), (IDEMPOTENCY_KEY, &id)].into_iter().chain(trace);
    all.map(|(name, value)| Ok((name, HeaderValue::try_from(value).map_err(Failure::blocked)?))).collect()
}
