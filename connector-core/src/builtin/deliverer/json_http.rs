//! Sends records as JSON to any HTTP endpoint.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::web::{self, HttpResponse, Layout, Marker, MarkerSettings, RecordErrorSettings, RecordErrors, Verdict};
use crate::builtin::authenticator::with_secrets;
use crate::crypto::detached_jws;
use crate::deliverer::{Call, Deliverer, Probe, Reply};
use crate::json::Path;
use crate::model::{Json, Timestamp};
use crate::plugin::BuildContext;
use crate::secret::{Parameter, Parameters, Secret};
use crate::signer::Signer;
use crate::{Error, Failure, Result, net};

const SIGNATURE: HeaderName = HeaderName::from_static("x-signature");

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The full address to send records to.
    url: String,
    /// The HTTP method. POST by default.
    method: Option<Method>,
    /// Parameters for the address, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    query: Parameters,
    /// Headers for every call. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    headers: Parameters,
    /// `list`, the default, sends a batch in one call as an array. `single` makes a call for each record.
    layout: Option<Layout>,
    /// Wraps what is sent in an object, under these keys, such as data.items.
    records_at: Option<String>,
    /// For a receiver that answers 200 even when it refuses: the value in its reply that means success.
    success: Option<MarkerSettings>,
    /// Where the reply has the receiver's id for the call. correlation_id by default.
    correlation_id_path: Option<String>,
    /// Where the reply names the records that were refused.
    record_errors: Option<RecordErrorSettings>,
    /// A private key, as PEM, to sign with in place of the connector's own.
    signing_key: Option<Secret>,
    /// The id under which the receiver knows the signing key, if it needs one.
    kid: Option<String>,
    /// A certificate, as PEM, to trust beside the usual ones.
    ca_certificate: Option<String>,
    /// The address of a proxy to go through.
    proxy: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
}

pub(super) struct JsonHttp {
    client: net::Client,
    url: Url,
    method: http::Method,
    headers: HeaderMap,
    layout: Layout,
    /// The JSON text before the records, and that after them.
    wrapping: (String, String),
    success: Option<Marker>,
    correlation_id: Path,
    record_errors: RecordErrors,
    signer: Option<Arc<dyn Signer>>,
    kid: Option<String>,
}

impl JsonHttp {
    pub(super) fn new(settings: Settings, context: &BuildContext) -> Result<Self> {
        let layout = settings.layout.unwrap_or(Layout::List);
        let keys = settings.records_at.map(|at| web::place("records_at", &at)).transpose()?.unwrap_or_default();
        let (open, close) = if layout == Layout::List { ("[", "]") } else { ("", "") };
        let outer: String = keys.iter().map(|key| format!("{{{}:", Value::from(key.as_str()))).collect();
        let correlation_id = settings.correlation_id_path.as_deref().unwrap_or("correlation_id");
        let mut url = net::parse_url("url", &settings.url)?;
        for (name, value) in Parameter::plain(&settings.query) {
            url.query_pairs_mut().append_pair(name, value);
        }
        settings.headers.keys().try_for_each(|name| header(name, "").map(drop))?;
        let headers = Parameter::plain(&settings.headers).map(|(name, value)| header(name, value));
        let options = net::Options { ca_certificate: settings.ca_certificate, proxy: settings.proxy };
        Ok(Self {
            url,
            client: net::Client::new(&with_secrets(context, &settings.query, &settings.headers)?, &options)?,
            method: match settings.method {
                None | Some(Method::Post) => http::Method::POST,
                Some(Method::Put) => http::Method::PUT,
                Some(Method::Patch) => http::Method::PATCH,
            },
            headers: headers.collect::<Result<_>>()?,
            layout,
            wrapping: (outer + open, close.to_owned() + &"}".repeat(keys.len())),
            success: settings.success.map(Marker::new).transpose()?,
            correlation_id: Path::parse("correlation_id_path", correlation_id)?,
            record_errors: RecordErrors::new(settings.record_errors)?,
            signer: web::signer(settings.signing_key.as_ref(), context)?,
            kid: settings.kid,
        })
    }

    fn body(&self, call: &Call) -> String {
        let records: Vec<&str> = call.records.iter().map(|record| record.value.as_str()).collect();
        [self.wrapping.0.as_str(), &records.join(","), &self.wrapping.1].concat()
    }

    /// What a reply with a status of 2xx says.
    fn verdict_of_success(&self, call: &Call, response: &HttpResponse<'_>) -> Verdict {
        match self.success.as_ref().map(|marker| marker.verdict(response)) {
            Some(Verdict::Accepted) if response.status() != StatusCode::MULTI_STATUS => Verdict::Accepted,
            Some(Verdict::Accepted) | None => web::verdict_of_signs(call, response, &self.record_errors),
            Some(verdict) => verdict,
        }
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    const OURS: [HeaderName; 7] =
        [CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, SIGNATURE, net::IDEMPOTENCY_KEY];
    let wrong = |message| Error::setting(format!("headers.{name}"), message);
    let name = HeaderName::try_from(name).map_err(|_| wrong("this cannot be a header's name; use letters and -"))?;
    if OURS.contains(&name) {
        return Err(wrong("the connector sets this header itself; remove it"));
    }
    Ok((name, value.try_into().map_err(|_| wrong("a header's value is one line of text; remove the line break"))?))
}

#[async_trait]
impl Deliverer for JsonHttp {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        let mut request = web::delivery(self.method.clone(), &self.url, call, self.body(call).into())?;
        request.headers_mut().extend(self.headers.clone());
        if let Some(signer) = &self.signer {
            let signature = detached_jws(signer.as_ref(), request.body(), self.kid.as_deref()).await?;
            request.headers_mut().insert(SIGNATURE, signature.try_into().map_err(Failure::blocked)?);
        }
        let response = self.client.send(request).await?;
        let text = String::from_utf8_lossy(response.body());
        let response = HttpResponse::new(&response, &text);
        let verdict = response.verdict_of_status(call.now).unwrap_or_else(|| self.verdict_of_success(call, &response));
        response.to_reply(call, verdict, &self.record_errors, response.text_at(&self.correlation_id), response.text)
    }

    fn call_size(&self) -> usize {
        self.layout.call_size()
    }

    fn signer(&self) -> Option<Arc<dyn Signer>> {
        self.signer.clone()
    }

    async fn render(&self, call: &Call) -> Result<Option<Json>, Failure> {
        Ok(Some(Json::from_valid(self.body(call))))
    }

    /// A gateway answers HEAD as it does a call while the server behind it is down.
    async fn probe(&self) -> Option<Probe> {
        Some(self.check().await.map(drop).into())
    }

    async fn check(&self) -> Result<String, Failure> {
        let mut request = web::request(http::Method::HEAD, &self.url, Bytes::new())?;
        request.headers_mut().extend(self.headers.clone());
        let response = self.client.send(request).await?;
        let status = response.status();
        // An address that takes only records may well have no answer to HEAD.
        let head_is_unknown = [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED];
        match HttpResponse::new(&response, "").verdict_of_status(Timestamp::default()) {
            None => Ok("the receiver answers".to_owned()),
            Some(Verdict::Failed(failure)) if !head_is_unknown.contains(&status) => Err(failure),
            Some(_) => Ok(format!("the server answers HEAD with HTTP {status}; only a delivery can prove the address")),
        }
    }
}
