//! One exchange with a peer: no credentials, no redirects, no second try.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue};
use http::request::Parts;
use http::{Method, Response};
use reqwest::{Certificate, Proxy, redirect};
use tokio::runtime;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};
use url::Url;

use super::address::{Reach, Refused, origin_of};
use super::{Credentials, parse_url};
use crate::encoding::{USUALLY_INFLATED, inflate, is_packed};
use crate::memory::make_room;
use crate::plugin::BuildContext;
use crate::{Error, ErrorKind, Failure, Result};

const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// How a peer is reached. Errors name the settings `ca_certificate` and `proxy`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Options {
    /// Certificates, as PEM, to trust beside the system's.
    pub(crate) ca_certificate: Option<String>,
    /// The address of an HTTP proxy. The environment's is never used, since it would get round the link-local rule.
    pub(crate) proxy: Option<String>,
}

/// All that decides how connections are made. Wires with equal routes share a pool.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    options: Options,
    connect_timeout: Duration,
    reach: Reach,
}

type Pool = OnceCell<reqwest::Client>;
/// Connections die with the runtime that made them, so that is part of the key. The flag says whether TLS is needed.
type Pools = HashMap<(runtime::Id, Route, bool), Weak<Pool>>;

static POOLS: LazyLock<Mutex<Pools>> = LazyLock::new(Mutex::default);

/// The way to a peer. It costs nothing until it is used.
///
/// A [`Client`](super::Client) puts its own on each request as an extension, so that a login takes the same route.
#[derive(Clone)]
pub(crate) struct Wire(Arc<Inner>);

struct Inner {
    route: Route,
    proxy: Option<Url>,
    allow_plain_http: bool,
    limit: usize,
    /// Without and with TLS, since reading the system's certificates is slow and fails on a machine that has none.
    /// And for each, to any address and to private ones only.
    pools: [[std::sync::OnceLock<Arc<Pool>>; 2]; 2],
}

impl Wire {
    pub(crate) fn new(context: &BuildContext, options: &Options) -> Result<Self> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let options = Options { ca_certificate: given(&options.ca_certificate), proxy: given(&options.proxy) };
        if options.ca_certificate.is_some() && !options.certificates().is_ok_and(|found| !found.is_empty()) {
            let hint = "this is not a certificate; give the text that starts with -----BEGIN CERTIFICATE-----";
            return Err(Error::setting("ca_certificate", hint));
        }
        let proxy = options.proxy.as_deref().map(|proxy| parse_url("proxy", proxy)).transpose()?;
        let reach = Reach { allow_link_local: context.allow_link_local, ..Reach::default() };
        proxy.iter().try_for_each(|it| reach.check_literal(it)).map_err(|refusal| Error::setting("proxy", refusal))?;
        let reach = Reach { tenant_networks: context.tenant_networks.clone(), ..reach };
        Ok(Self(Arc::new(Inner {
            route: Route { options, connect_timeout: (context.timeout() / 3).min(LONGEST_CONNECT), reach },
            proxy,
            allow_plain_http: context.spec().allow_plain_http,
            limit: context.limits().payload_bytes,
            pools: Default::default(),
        })))
    }

    /// Sends the request and reads the whole reply, inflated, within `time`. Waiting for memory does not count as that.
    pub(crate) async fn exchange(&self, head: &Parts, body: Bytes, time: Duration) -> Result<Response<Bytes>, Failure> {
        let url = url_of(head)?;
        let peer = origin_of(&url);
        let reach = self.reach(head, &url).await;
        let reach = reach.map_err(|refusal| Failure::blocked(format!("{peer} is not called: {refusal}")))?;
        // With less time than this, a failure to connect could not be told from a reply that never came.
        if time <= self.0.route.connect_timeout {
            return Err(Failure::unavailable(format!("no time was left to call {peer}; raise `timeout`")));
        }
        let mut request = reqwest::Request::new(head.method.clone(), url);
        *request.headers_mut() = head.headers.clone();
        request.headers_mut().entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        *request.body_mut() = (!body.is_empty() || head.method == Method::POST).then(|| body.into());

        let client = self.client(request.url(), reach).await?;
        let mut deadline = Instant::now() + time;
        let mut reply = in_time(deadline, &peer, client.execute(request)).await?;
        let too_large = || {
            let limit = self.0.limit;
            let reason = format!("the reply of {peer} is over the limit of {limit} bytes; ask for smaller pages");
            if head.method == Method::GET { Failure::configuration(reason) } else { Failure::retry(reason) }
        };
        let mut received = Vec::new();
        while let Some(chunk) = in_time(deadline, &peer, reply.chunk()).await? {
            if received.len() + chunk.len() > self.0.limit {
                return Err(too_large());
            }
            let began = Instant::now();
            make_room(chunk.len()).await;
            deadline += began.elapsed();
            received.extend_from_slice(&chunk);
        }

        let mut headers = std::mem::take(reply.headers_mut());
        let mut body = Bytes::from(received);
        let is_verbatim = head.extensions.get::<Verbatim>().is_some() && !headers.contains_key(CONTENT_ENCODING);
        if is_packed(&headers, &body) && !is_verbatim {
            body = inflate_in_room(&headers, body, self.0.limit).await.map_err(|error| match error.kind() {
                ErrorKind::TooLarge => too_large(),
                _ => Failure::retry(format!("the reply of {peer} cannot be read: {error}")),
            })?;
        }
        headers.remove(CONTENT_ENCODING);
        headers.remove(CONTENT_LENGTH);
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (reply.status(), headers);
        Ok(response)
    }

    /// The addresses that this request may go to, unless its own is not among them.
    async fn reach(&self, head: &Parts, url: &Url) -> Result<Reach, Refused> {
        let is_exposed = url.scheme() == "http" && head.extensions.get::<Credentials>().is_some();
        let reach = Reach { only_private: is_exposed && !self.0.allow_plain_http, ..self.0.route.reach.clone() };
        reach.check_literal(url)?;
        if let Some(proxy) = &self.0.proxy {
            reach.check_literal(proxy)?;
            reach.check_behind_proxy(url, self.0.route.connect_timeout).await?;
        }
        Ok(reach)
    }

    async fn client(&self, url: &Url, reach: Reach) -> Result<&reqwest::Client, Failure> {
        let pools = |tls| &self.0.pools[usize::from(tls)][usize::from(reach.only_private)];
        let route = || Route { reach: reach.clone(), ..self.0.route.clone() };
        let tls = url.scheme() == "https" || self.0.proxy.is_some();
        let pool = pools(tls).get_or_init(|| {
            let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
            pools.retain(|_, pool| pool.strong_count() > 0);
            let shared = pools.entry((runtime::Handle::current().id(), route(), tls)).or_default();
            let pool = shared.upgrade().unwrap_or_default();
            *shared = Arc::downgrade(&pool);
            pool
        });
        pool.get_or_try_init(|| async {
            let route = route();
            let built = tokio::task::spawn_blocking(move || route.build(tls)).await.map_err(Failure::unavailable)?;
            built.map_err(|error| {
                let hint = "check `ca_certificate`, and that the system's certificates are installed";
                Failure::blocked(format!("TLS cannot be set up: {}; {hint}", root_cause(&error.without_url())))
            })
        })
        .await
    }
}

impl Options {
    fn certificates(&self) -> reqwest::Result<Vec<Certificate>> {
        let lines: Vec<&str> = self.ca_certificate.iter().flat_map(|pem| pem.lines()).map(str::trim).collect();
        Certificate::from_pem_bundle(lines.join("\n").as_bytes())
    }
}

impl Route {
    fn build(&self, tls: bool) -> reqwest::Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("connector/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(self.connect_timeout)
            // Under the 5 s after which many servers hang up: a call on a closing connection has an unknown outcome.
            .pool_idle_timeout(Duration::from_secs(4))
            .no_proxy();
        builder = if tls { builder.tls_certs_merge(self.options.certificates()?) } else { builder.tls_certs_only([]) };
        if let Some(proxy) = &self.options.proxy {
            builder = builder.proxy(Proxy::all(proxy)?);
        }
        builder.dns_resolver(self.reach.clone()).build()
    }
}

pub(super) fn url_of(head: &Parts) -> Result<Url, Failure> {
    parse_url("url", &head.uri.to_string()).map_err(Failure::blocked)
}

async fn in_time<T>(end: Instant, peer: &str, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    timeout_at(end, step).await.map_err(|_| too_late(peer))?.map_err(|error| describe(error, peer))
}

fn too_late(peer: &str) -> Failure {
    Failure::retry(format!("{peer} did not answer before the time-out; if it is just slow, raise `timeout`"))
}

async fn inflate_in_room(headers: &HeaderMap, body: Bytes, limit: usize) -> Result<Bytes> {
    let small = inflate(headers, body.clone(), USUALLY_INFLATED.min(limit));
    make_room(small.as_ref().map_or(limit, Bytes::len)).await;
    small.or_else(|_| inflate(headers, body, limit))
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &dyn StdError), |&error| error.source())
}

fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

fn describe(error: reqwest::Error, peer: &str) -> Failure {
    // The address may carry a credential in its query.
    let error = error.without_url();
    let cause = root_cause(&error);
    if causes(&error).any(<dyn StdError>::is::<Refused>) {
        Failure::blocked(format!("{peer} is not called: {cause}"))
    } else if error.is_connect() && cause.contains("UnknownIssuer") {
        Failure::unavailable(format!("the certificate of {peer} is not trusted; give its issuer as `ca_certificate`"))
    } else if error.is_connect() || error.is_builder() {
        Failure::unavailable(format!("cannot reach {peer}: {cause}; check the address, and that it is running"))
    } else if error.is_timeout() {
        too_late(peer)
    } else {
        Failure::retry(format!("the connection to {peer} broke before its reply was complete: {cause}"))
    }
}

/// A request extension: the reply is a file, so gzip is inflated only if `Content-Encoding` says so.
#[derive(Clone, Copy)]
pub(crate) struct Verbatim;
