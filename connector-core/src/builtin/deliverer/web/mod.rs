//! What the deliverers that speak HTTP have in common.

mod parts;
mod record_errors;
mod response;
mod success;

use std::sync::Arc;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderValue, Method, Request};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub(super) use record_errors::{RecordErrorSettings, RecordErrors};
pub(super) use response::{HttpResponse, Marker, MarkerSettings, Verdict};
pub(super) use success::verdict_of_signs;

use crate::crypto::SigningKey;
use crate::deliverer::Call;
use crate::json::Path;
use crate::net;
use crate::plugin::BuildContext;
use crate::secret::Secret;
use crate::signer::Signer;
use crate::{Error, Failure, Result};

const JSON: HeaderValue = HeaderValue::from_static("application/json");

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Layout {
    List,
    Single,
}

impl Layout {
    pub(super) fn call_size(self) -> usize {
        match self {
            Self::List => usize::MAX,
            Self::Single => 1,
        }
    }
}

/// The pipeline's own key if it has one, else the connector's.
pub(super) fn signer(signing_key: Option<&Secret>, context: &BuildContext) -> Result<Option<Arc<dyn Signer>>> {
    let Some(pem) = signing_key else { return Ok(context.signer()) };
    let key = SigningKey::from_pem(pem.expose()).map_err(|error| Error::setting("signing_key", error))?;
    Ok(Some(Arc::new(key)))
}

/// The keys, from the top of a body that we build, of the place that the setting `key` names.
pub(super) fn place(key: &str, text: &str) -> Result<Vec<String>> {
    const DEEPEST: usize = 16;
    let path = Path::parse(key, text)?;
    let keys = path.steps().filter(|steps| (1..=DEEPEST).contains(&steps.len())).and_then(|steps| {
        steps.iter().map(|step| step.key.clone().filter(|key| !key.is_empty() && step.index.is_none())).collect()
    });
    keys.ok_or_else(|| Error::setting(key, "this must be a row of keys, such as message.payload"))
}

/// A request that carries a call's records.
pub(super) fn delivery(method: Method, url: &Url, call: &Call, body: Bytes) -> Result<Request<Bytes>, Failure> {
    let mut request = request(method, url, body)?;
    request.headers_mut().extend(net::call_headers(call)?);
    Ok(request)
}

pub(super) fn request(method: Method, url: &Url, body: Bytes) -> Result<Request<Bytes>, Failure> {
    let request = Request::builder().method(method).uri(url.as_str()).header(ACCEPT, JSON).body(body);
    request.map_err(|error| Failure::blocked(format!("no request can be made to this address: {error}; check `url`")))
}
