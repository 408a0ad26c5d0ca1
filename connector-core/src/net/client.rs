//! A whole call: credentials, one renewal, and the redirects that are safe to follow.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, LOCATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use tokio::time::{Instant, timeout};
use url::{Origin, Url};

use super::address::origin_of;
use super::wire::url_of;
use super::{Credentials, Options, Wire};
use crate::model::FailureKind;
use crate::plugin::BuildContext;
use crate::{Authenticator, Failure, Result};

const MOST_REDIRECTS: usize = 5;

/// A response extension: the address that gave it, after any redirects.
#[derive(Clone)]
pub(crate) struct Landed(pub(crate) Url);

/// Calls a source or a receiver.
#[derive(Clone)]
pub(crate) struct Client {
    wire: Wire,
    authenticator: Option<Arc<dyn Authenticator>>,
    /// The only origin that gets credentials. Where the context names none, that of each request.
    home: Option<Origin>,
    timeout: Duration,
}

impl Client {
    pub(crate) fn new(context: &BuildContext, options: &Options) -> Result<Self> {
        Ok(Self {
            wire: Wire::new(context, options)?,
            authenticator: context.authenticator(),
            home: context.peer_url.as_deref().and_then(|url| Url::parse(url).ok()).map(|url| url.origin()),
            timeout: context.timeout(),
        })
    }

    pub(super) fn at_home(self, url: &Url) -> Self {
        Self { home: Some(url.origin()), ..self }
    }

    /// Makes the call, all within the time-out. Any HTTP status is `Ok`.
    ///
    /// A failure before the request left is `Unavailable`, or `Blocked` if settings must change; after it, `Retry`.
    /// Only a GET follows redirects. The body of a reply that is not 2xx is already scrubbed of credentials;
    /// for the rest, see [`Credentials::of`].
    pub(crate) async fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, Failure> {
        let (mut head, body) = request.into_parts();
        let mut url = url_of(&head)?;
        let mut call =
            Call { client: self, body, deadline: Instant::now() + self.timeout, carried: Default::default() };
        call.carried.learn(&head, &head);
        let home = self.home.clone().unwrap_or_else(|| url.origin());
        let mut abroad = false;
        for _ in 0..=MOST_REDIRECTS {
            // Once a call has left home, a stranger chooses the address, so credentials stay off for good.
            abroad |= url.origin() != home;
            let authenticator = self.authenticator.as_deref();
            let response = match authenticator.filter(|_| !abroad) {
                Some(authenticator) => call.send_with(authenticator, &head).await?,
                None => call.exchange(&head).await?,
            };
            if abroad && authenticator.is_some() && is_refusal(&response) {
                let hint = "credentials go only to the origin of `url`, so if that is the right place, put it there";
                let peer = origin_of(&url);
                return Err(Failure::blocked(format!("we were sent on to {peer}, which refused us; {hint}")));
            }
            let Some(mut next) = redirect(&head.method, &url, &response) else { return Ok(call.finish(response, url)) };
            call.carried.strip(&mut next);
            if next.origin() != url.origin() {
                head.headers = head.headers.remove(ACCEPT).map(|accept| (ACCEPT, accept)).into_iter().collect();
            }
            let Ok(uri) = next.as_str().parse() else { return Ok(call.finish(response, url)) };
            (head.uri, url) = (uri, next);
        }
        let peer = origin_of(&url);
        Err(Failure::blocked(format!("{peer} redirected us over {MOST_REDIRECTS} times; check `url` and the login")))
    }
}

struct Call<'a> {
    client: &'a Client,
    body: Bytes,
    deadline: Instant,
    carried: Credentials,
}

impl Call<'_> {
    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    async fn exchange(&self, head: &Parts) -> Result<Response<Bytes>, Failure> {
        self.client.wire.exchange(head, self.body.clone(), self.time_left()).await
    }

    async fn send_with(&mut self, authenticator: &dyn Authenticator, bare: &Parts) -> Result<Response<Bytes>, Failure> {
        let head = self.authorize(authenticator, bare).await?;
        let response = self.exchange(&head).await?;
        if is_refusal(&response) && timeout(self.time_left(), authenticator.refused(&head)).await == Ok(true) {
            let head = self.authorize(authenticator, bare).await?;
            return self.exchange(&head).await;
        }
        Ok(response)
    }

    async fn authorize(&mut self, authenticator: &dyn Authenticator, bare: &Parts) -> Result<Parts, Failure> {
        let mut head = bare.clone();
        head.extensions.insert(self.client.wire.clone());
        let allowed = (self.client.timeout / 2).min(self.time_left());
        let late = |_| Failure::unavailable("the login took over half of the time-out; if it is slow, raise `timeout`");
        timeout(allowed, authenticator.authorize(&mut head)).await.map_err(late)?.map_err(|mut failure| {
            // The call never left, so its records must not pay for the login with an attempt.
            failure.kind = match failure.kind {
                FailureKind::Unavailable | FailureKind::Retry => FailureKind::Unavailable,
                _ => FailureKind::Blocked,
            };
            failure
        })?;
        self.carried.learn(bare, &head);
        if head.headers != bare.headers || head.uri != bare.uri {
            head.extensions.insert(self.carried.clone());
        }
        Ok(head)
    }

    fn finish(self, mut response: Response<Bytes>, url: Url) -> Response<Bytes> {
        if !response.status().is_success() {
            *response.body_mut() = self.carried.scrub(&String::from_utf8_lossy(response.body())).into();
        }
        response.extensions_mut().insert(self.carried);
        response.extensions_mut().insert(Landed(url));
        response
    }
}

fn is_refusal(response: &Response<Bytes>) -> bool {
    match response.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => true,
        // Some servers report an expired token so.
        StatusCode::BAD_REQUEST => {
            response.headers().contains_key(WWW_AUTHENTICATE)
                || String::from_utf8_lossy(response.body()).contains("invalid_token")
        }
        _ => false,
    }
}

/// Where to go next, if this is a redirect that may be followed: of a GET, and never from HTTPS down to HTTP.
fn redirect(method: &Method, from: &Url, response: &Response<Bytes>) -> Option<Url> {
    if method != Method::GET || !matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308) {
        return None;
    }
    let next = from.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
    (next.scheme() == "https" || next.scheme() == from.scheme()).then_some(next)
}
