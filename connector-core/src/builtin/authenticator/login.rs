//! What `session` and the OAuth2 grants share: posting credentials, and reading the reply.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, DATE};
use http::request::{Builder, Parts};
use http::{Request, Response};
use serde_json::Value;
use url::Url;

use crate::Failure;
use crate::model::{FailureKind, Timestamp};
use crate::net::{Credentials, Wire, retry_after};
use crate::secret::Secret;

/// Trades credentials for a token.
#[async_trait]
pub(super) trait Login: Send + Sync + 'static {
    async fn log_in(&self, client: &LoginClient<'_>) -> Result<Grant, Failure>;

    /// Marks the secrets behind the token as credentials of this request, since the peer could echo them.
    fn note_secrets(&self, request: &mut Parts);
}

pub(super) struct Grant {
    pub(super) token: Secret,
    /// Without it, the token is used until it is refused.
    pub(super) lasts: Option<Duration>,
}

/// What one login is sent with.
pub(super) struct LoginClient<'a> {
    pub(super) wire: &'a Wire,
    pub(super) timeout: Duration,
    pub(super) now: Timestamp,
}

pub(super) fn post(url: &Url, content_type: &str) -> Builder {
    Request::post(url.as_str()).header(CONTENT_TYPE, content_type).header(ACCEPT, "application/json")
}

/// An address without its query, which may hold a credential.
pub(super) fn shown(url: &Url) -> &str {
    &url[..url::Position::AfterPath]
}

impl LoginClient<'_> {
    /// Returns the replies that judge the credentials: 2xx, 400, 401, 403 and 422. No failure quotes a reply.
    pub(super) async fn send(&self, url: &Url, request: Builder, body: String) -> Result<Response<Bytes>, Failure> {
        let at = shown(url);
        let (head, ()) = request.extension(Credentials::default()).body(()).map_err(Failure::blocked)?.into_parts();
        let reply = self.wire.exchange(&head, body.into(), self.timeout).await.map_err(|failure| {
            let reason = format!("the login failed: {failure}");
            if failure.kind == FailureKind::Blocked { Failure::blocked(reason) } else { Failure::unavailable(reason) }
        })?;
        let status = reply.status();
        match status.as_u16() {
            200..300 | 400 | 401 | 403 | 422 => Ok(reply),
            408 | 429 | 500.. => {
                let mut failure = Failure::unavailable(format!("the login at {at} answered {status}"));
                failure.retry_after = retry_after(reply.headers(), self.now);
                Err(failure)
            }
            _ => Err(Failure::blocked(format!("the login at {at} answered {status}; check that address"))),
        }
    }

    /// How long the token in a reply lasts. A moment is measured by the peer's own clock, which may not be ours.
    pub(super) fn lifetime(&self, reply: &Response<Bytes>, fields: &Value) -> Option<Duration> {
        let end = ["expires_in", "expiresIn", "expires_at", "expiresAt"].iter().find_map(|key| fields.get(key))?;
        let date = reply.headers().get(DATE).and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let created = fields["createdAt"].as_str().and_then(|created| created.parse().ok());
        let start = created.or(date.map(Timestamp::from)).unwrap_or(self.now);
        let lasts = match end.as_f64().or_else(|| end.as_str()?.parse().ok()) {
            // Over thirty years is a Unix time.
            Some(seconds @ 1e9..) => (Timestamp::default() + Duration::try_from_secs_f64(seconds).ok()?).since(start),
            Some(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
            None => end.as_str()?.parse::<Timestamp>().ok()?.since(start),
        };
        Some(lasts).filter(|lasts| !lasts.is_zero())
    }
}
