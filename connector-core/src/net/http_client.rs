//! The client as a host's own plugins get it.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::address::{parse_url, set_parameters};
use super::call_headers::call_headers;
use super::client::{Client, Landed};
use super::credentials::Credentials;
use super::request::{request, unfit_address};
use super::status::{of_reading, receiver_failure, source_failure};
use super::wire::{Options, url_of};
use crate::deliverer::Call;
use crate::encoding::without_bom;
use crate::model::{Digest, Timestamp};
use crate::plugin::BuildContext;
use crate::transport::Parcel;
use crate::{Clock, Failure, Result};

/// Where a plugin's peer is. Use it as the plugin's settings, or `#[serde(flatten)]` it into them.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct HttpSettings {
    /// The address. Credentials go only to its scheme, host and port.
    pub url: String,
    /// The certificate of a private authority that signed the peer's own, as PEM text.
    pub ca_certificate: Option<String>,
    /// The address of an HTTP proxy through which the peer is reached.
    pub proxy: Option<String>,
}

impl HttpSettings {
    /// This address, reached directly.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }
}

impl From<&str> for HttpSettings {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<String> for HttpSettings {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

/// The HTTP client of the built-in kinds, for a transport or a deliverer of your own. It is cheap to clone.
///
/// It logs in with the `authentication` of its side of the pipeline, and renews that once when it is refused. It keeps
/// to that side's `timeout`, the limit on a payload, the memory budget, and the rules on addresses and plain HTTP.
/// Only a GET follows redirects. No failure of it quotes a credential or a reply.
#[derive(Clone)]
pub struct HttpClient {
    client: Client,
    url: Url,
    clock: Arc<dyn Clock>,
}

debug_only!(HttpClient {});

impl HttpClient {
    /// Call it in the function that builds your plugin.
    pub fn new(settings: &HttpSettings, context: &BuildContext) -> Result<Self> {
        let url = parse_url("url", &settings.url)?;
        let options = Options { ca_certificate: settings.ca_certificate.clone(), proxy: settings.proxy.clone() };
        Ok(Self { client: Client::new(context, &options)?.at_home(&url), url, clock: context.clock() })
    }

    /// The full form of an address: `url` itself if it is empty, a path below `url`, or any link.
    ///
    /// A path below `url` keeps its query, unless it has one of its own.
    pub fn address(&self, address: &str) -> Result<String, Failure> {
        self.resolve(address).map(String::from)
    }

    /// Reads from a source, at an [address](Self::address). A status that is no page is the fitting failure.
    ///
    /// `query` is a struct or a map, or `&()`. A null is left out, and a list repeats its name.
    pub async fn get(&self, address: &str, query: &impl Serialize) -> Result<HttpReply, Failure> {
        let mut url = self.resolve(address)?;
        let query: Option<serde_json::Map<_, _>> = serde_json::to_value(query)
            .and_then(serde_json::from_value)
            .map_err(|_| Failure::configuration("the plugin's query is no struct or map; report that to its author"))?;
        for (name, value) in query.into_iter().flatten() {
            let values = if let Value::Array(items) = value { items } else { vec![value] };
            let texts = values.into_iter().filter(|value| !value.is_null());
            let texts =
                Vec::from_iter(texts.map(|it| if let Value::String(text) = it { text } else { it.to_string() }));
            if !texts.is_empty() {
                set_parameters(&mut url, &name, &texts);
            }
        }
        let request = request(Method::GET, &url, asking_for_json(HeaderMap::new()), Bytes::new())?;
        self.send(request).await.map_err(of_reading)?.for_source()
    }

    /// Posts JSON to a receiver, with the call's `Idempotency-Key` and `traceparent`. A status other than 2xx is the
    /// fitting failure.
    ///
    /// A receiver would take another request with that key for a repeat, so one is refused. To post each record by
    /// itself, give the deliverer a [`call_size`](crate::Deliverer::call_size) of 1.
    pub async fn post(&self, address: &str, call: &Call, body: &impl Serialize) -> Result<HttpReply, Failure> {
        let unwritable = |_| Failure::configuration("the plugin's body is no JSON; report that to its author");
        let body = serde_json::to_vec(body).map_err(unwritable)?;
        let this = [Digest::of(address), Digest::of(&body)];
        if *call.posted.get_or_init(|| this) != this {
            return Err(Failure::configuration(
                "the plugin posts twice under one idempotency key; its author must post once a call, or set `call_size` to 1",
            ));
        }
        let request =
            request(Method::POST, &self.resolve(address)?, asking_for_json(call_headers(call)?), body.into())?;
        self.send(request).await?.for_receiver()
    }

    /// Makes any request, to a full address. Every status is `Ok`, so go on with [`HttpReply::for_source`] or
    /// [`HttpReply::for_receiver`].
    pub async fn send(&self, request: Request<Bytes>) -> Result<HttpReply, Failure> {
        let (head, body) = request.into_parts();
        let asked = url_of(&head)?;
        let mut response = self.client.send(Request::from_parts(head, body)).await?;
        let url = response.extensions_mut().remove().map_or(asked, |Landed(url)| url);
        *response.body_mut() = Credentials::of(&response).scrub_page(response.body().clone());
        Ok(HttpReply { response, url, now: self.clock.now() })
    }

    fn resolve(&self, address: &str) -> Result<Url, Failure> {
        let is_link = |start: &&str| address.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
        let resolved = if address.is_empty() || ["/", "?", "http://", "https://"].iter().any(is_link) {
            self.url.join(address)
        } else {
            // A plain join would replace the last segment, drop the query, and take `people:search` for a scheme.
            let mut folder = self.url.clone();
            folder.set_path(&format!("{}/", self.url.path().trim_end_matches('/')));
            folder.join(&format!("./{address}")).map(|mut below| {
                if below.query().is_none() {
                    below.set_query(self.url.query());
                }
                below
            })
        };
        resolved.map_err(unfit_address)
    }
}

fn asking_for_json(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.1"));
    headers
}

/// A whole reply, inflated, and with any credential that it echoes masked. `Debug` leaves it all out.
pub struct HttpReply {
    response: http::Response<Bytes>,
    url: Url,
    now: Timestamp,
}

debug_only!(HttpReply {});

impl HttpReply {
    /// Its status.
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// One header's text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Its body.
    pub fn body(&self) -> &Bytes {
        self.response.body()
    }

    /// Reads the body as your own type.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(without_bom(&self.body()[..])).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            Failure::retry(format!("the reply is not the JSON that was expected, at {place}; check `url`"))
        })
    }

    /// The body as a page to store. If it cannot be read, the run fails and asks again.
    pub fn parcel(&self) -> Parcel {
        // The query is where a credential would be.
        let parcel = Parcel::new(&self.url[..url::Position::AfterPath], self.body().clone());
        Parcel { content_type: self.header(CONTENT_TYPE.as_str()).map(str::to_owned), must_be_readable: true, ..parcel }
    }

    /// Fails as a built-in source does for this status.
    pub fn for_source(self) -> Result<Self, Failure> {
        source_failure(&self.response, &[], self.now).map_or(Ok(self), Err)
    }

    /// Fails as a built-in deliverer does for this status.
    pub fn for_receiver(self) -> Result<Self, Failure> {
        receiver_failure(&self.response, self.now).map_or(Ok(self), Err)
    }
}
