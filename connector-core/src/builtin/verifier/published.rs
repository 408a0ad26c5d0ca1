//! Keys that a partner publishes as a JWKS: cached, and asked for sparingly, since any stranger can cause a miss.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http::header::ACCEPT;
use serde_json::Value;
use url::Url;

use super::key_set::{JwsSettings, KeySet};
use crate::Result;
use crate::crypto::jws::Compact;
use crate::model::Timestamp;
use crate::net::{Credentials, Options, Wire, parse_url};
use crate::plugin::BuildContext;
use crate::secret::Parameter;
use crate::verifier::Refusal;

const FRESH_FOR: Duration = Duration::from_secs(600);
/// How long the last good set serves while the partner's address is down.
const USABLE_FOR: Duration = Duration::from_secs(6 * 3600);
const PAUSE_AFTER_SUCCESS: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST: usize = 1 << 20;

pub(super) struct Published {
    url: Url,
    /// The address holds a secret.
    is_confidential: bool,
    wire: Wire,
    cache: Mutex<Cache>,
    /// Held by the one request that is fetching.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
struct Cache {
    keys: Option<(Arc<KeySet>, Timestamp)>,
    /// Whether the latest fetch failed.
    failing: bool,
    next_fetch: Timestamp,
    /// How many have succeeded.
    fetches: u64,
    /// The latest was made within a pause.
    was_early: bool,
}

impl Cache {
    fn keys_within(&self, age: Duration, now: Timestamp) -> Option<&KeySet> {
        self.keys.as_ref().filter(|(_, fetched)| now.since(*fetched) < age).map(|(keys, _)| &**keys)
    }
}

impl Published {
    pub(super) fn new(source: &JwsSettings, context: &BuildContext) -> Result<Option<Self>> {
        let Some(url) = &source.jwks_url else { return Ok(None) };
        let mut context = context.clone();
        (context.timeout, context.limits.payload_bytes) = (TIMEOUT, LARGEST);
        let options = Options { ca_certificate: source.ca_certificate.clone(), proxy: source.proxy.clone() };
        let wire = Wire::new(&context, &options)?;
        let url = Parameter::in_address(&source.query, parse_url("jwks_url", url)?);
        let is_confidential = Parameter::secrets(&source.query).next().is_some();
        Ok(Some(Self { url, is_confidential, wire, cache: Mutex::default(), turn: Default::default() }))
    }

    pub(super) async fn verify(&self, jws: &Compact<'_>, input: &[u8], now: Timestamp) -> Result<(), Refusal> {
        let before = self.cache();
        // While one request fetches, the others make do with the old set.
        let age = if self.turn.try_lock().is_ok() { FRESH_FOR } else { USABLE_FOR };
        let tried = before.keys_within(age, now).map(|keys| (keys, keys.verify(jws, input)));
        if let Some((_, Ok(()))) = tried {
            return Ok(());
        }

        // A key that is known and fails is a sender's slip or a rotation under one `kid`, and only a fetch can tell.
        let after = self.refreshed(now, tried.as_ref().is_some_and(|(keys, _)| keys.has_key_of(jws))).await;
        // The caller is not told why: a stranger should not learn of the partner's address or its faults.
        let no_key = || Refusal::Unavailable("the partner's keys cannot be fetched from `jwks_url` at present".into());
        let keys = after.keys_within(USABLE_FOR, now).ok_or_else(no_key)?;
        let outcome = match tried {
            Some((same, refusal)) if same == keys => refusal,
            _ => keys.verify(jws, input),
        };
        // The signature may be by a key that is newer than our copy, and senders do not repeat what gets a 401.
        match outcome {
            Err(_) if after.failing => Err(no_key()),
            Err(_) if after.fetches == before.fetches => {
                let reason = "the signature is by no key that we know, and `jwks_url` was asked only a moment ago";
                Err(Refusal::Later(reason.into(), after.next_fetch.since(now)))
            }
            outcome => outcome,
        }
    }

    fn cache(&self) -> Cache {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn keep(&self, cache: &Cache) {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner).clone_from(cache);
    }

    /// `may_be_early` allows one fetch within the pause.
    async fn refreshed(&self, now: Timestamp, may_be_early: bool) -> Cache {
        let _turn = self.turn.lock().await;
        let mut cache = self.cache();
        // No pause is that long, unless the clock has stepped back.
        let is_early = now < cache.next_fetch && cache.next_fetch.since(now) <= PAUSE_AFTER_SUCCESS + TIMEOUT;
        if is_early && (!may_be_early || cache.was_early || cache.failing) {
            return cache;
        }
        // Noted beforehand, so that a caller who hangs up in mid-fetch does not escape the pause.
        (cache.failing, cache.next_fetch) = (true, now + PAUSE_AFTER_FAILURE);
        self.keep(&cache);
        let started = tokio::time::Instant::now();
        match self.fetch().await {
            Ok(keys) => {
                let keys = Some((keys.into(), now));
                let next_fetch = now + PAUSE_AFTER_SUCCESS;
                cache = Cache { keys, failing: false, next_fetch, fetches: cache.fetches + 1, was_early: is_early };
            }
            Err(reason) => {
                tracing::warn!(host = self.url.host_str(), reason, "a partner's keys could not be fetched");
                cache.next_fetch = cache.next_fetch + started.elapsed();
            }
        }
        self.keep(&cache);
        cache
    }

    async fn fetch(&self) -> Result<KeySet, String> {
        let request = Request::get(self.url.as_str()).header(ACCEPT, "application/jwk-set+json, application/json");
        let (mut head, ()) = request.body(()).map_err(|error| error.to_string())?.into_parts();
        if self.is_confidential {
            head.extensions.insert(Credentials::default());
        }
        let reply = self.wire.exchange(&head, Bytes::new(), TIMEOUT).await.map_err(|failure| failure.reason)?;
        if reply.status() != 200 {
            return Err(format!("`jwks_url` answered {}", reply.status()));
        }
        let jwks: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let keys = KeySet::from_jwks(&jwks);
        // An empty list is the partner's word that every key is withdrawn.
        if keys.is_empty() && !jwks["keys"].is_array() { Err("`jwks_url` gave no JWKS".into()) } else { Ok(keys) }
    }
}
