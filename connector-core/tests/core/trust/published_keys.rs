//! Partners that publish their keys as a JWKS.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::ErrorKind;
use connector_core::crypto::{Algorithm, SigningKey, detached_jws};
use futures_util::future::join_all;
use serde_json::json;

use super::peer::{Peer, reply};
use super::rig::{BODY, Rig, webhook};

struct Partner {
    rig: Rig,
    site: Peer,
    /// `None` while the site is down.
    published: Arc<Mutex<Option<SigningKey>>>,
}

impl Partner {
    async fn publishing(key: Option<&SigningKey>) -> Self {
        let published = Arc::new(Mutex::new(key.cloned()));
        let shown = published.clone();
        let site = Peer::start(move |_, _| match &*shown.lock().unwrap() {
            Some(key) => reply(200, json!({ "keys": [{ "kty": "unheard-of" }, key.public_key().to_jwk()] })),
            None => reply(502, "down"),
        })
        .await;
        let rig = Rig::with(webhook(json!({ "kind": "jws", "jwks_url": site.at("/jwks") }))).await;
        Self { rig, site, published }
    }

    fn after(&self, seconds: u64, published: Option<&SigningKey>) {
        self.rig.clock.advance(Duration::from_secs(seconds));
        *self.published.lock().unwrap() = published.cloned();
    }

    async fn push(&self, key: &SigningKey) -> Result<(), ErrorKind> {
        let jws = detached_jws(key, BODY.as_bytes(), Some(&key.public_key().id())).await.unwrap();
        self.rig.post(&[("x-signature", &jws)], BODY).await.map(drop).map_err(|error| error.kind())
    }

    fn fetches(&self) -> usize {
        self.site.asked("/jwks").len()
    }
}

fn two_keys() -> [SigningKey; 2] {
    [Algorithm::Es256, Algorithm::EdDsa].map(SigningKey::generate)
}

#[tokio::test]
async fn published_keys_are_fetched_once_for_many_requests_and_unknown_keys_cause_no_more() {
    let [key, unknown] = two_keys();
    let partner = Partner::publishing(Some(&key)).await;
    assert_eq!(join_all((0..8).map(|_| partner.push(&key))).await, [Ok(()); 8]);
    for _ in 0..5 {
        assert_eq!(partner.push(&unknown).await, Err(ErrorKind::Unavailable));
    }
    assert_eq!(partner.fetches(), 1);
    partner.after(31, Some(&key));
    assert_eq!(partner.push(&unknown).await, Err(ErrorKind::Unverified));
}

#[tokio::test]
async fn a_partner_that_rotates_within_the_pause_is_told_when_to_try_again() {
    let [old, new] = two_keys();
    let partner = Partner::publishing(Some(&old)).await;
    assert_eq!(partner.push(&old).await, Ok(()));
    partner.after(10, Some(&new));
    let jws = detached_jws(&new, BODY.as_bytes(), None).await.unwrap();
    let later = partner.rig.post(&[("x-signature", &jws)], BODY).await.unwrap_err();
    assert_eq!((later.kind(), later.retry_after()), (ErrorKind::Unavailable, Some(Duration::from_secs(20))));
    partner.after(20, Some(&new));
    assert_eq!(partner.push(&new).await, Ok(()));
}

#[tokio::test]
async fn a_known_kid_that_fails_gets_one_early_fetch_and_a_401_only_from_fresh_keys() {
    let [key, _] = two_keys();
    let partner = Partner::publishing(Some(&key)).await;
    assert_eq!(partner.push(&key).await, Ok(()));
    let altered = detached_jws(&key, b"other", Some(&key.public_key().id())).await.unwrap();
    for kind in [ErrorKind::Unverified, ErrorKind::Unavailable, ErrorKind::Unavailable] {
        assert_eq!(partner.rig.post(&[("x-signature", &altered)], BODY).await.unwrap_err().kind(), kind);
    }
    assert_eq!(partner.fetches(), 2);
}

#[tokio::test]
async fn a_new_key_is_picked_up_and_a_withdrawn_one_stops_working() {
    let [old, new] = two_keys();
    let partner = Partner::publishing(Some(&old)).await;
    assert_eq!(partner.push(&old).await, Ok(()));
    partner.after(31, Some(&new));
    assert_eq!(partner.push(&new).await, Ok(()));
    assert_eq!(partner.push(&old).await, Err(ErrorKind::Unavailable));
    partner.after(601, Some(&old));
    assert_eq!(partner.push(&new).await, Err(ErrorKind::Unverified));
    assert_eq!(partner.fetches(), 3);
}

#[tokio::test]
async fn with_no_key_to_be_had_the_partner_is_told_to_try_again() {
    let [key, _] = two_keys();
    let partner = Partner::publishing(None).await;
    for _ in 0..3 {
        assert_eq!(partner.push(&key).await, Err(ErrorKind::Unavailable));
    }
    assert_eq!((partner.fetches(), partner.rig.received().await), (1, 0));
    partner.after(20, Some(&key));
    assert_eq!(partner.push(&key).await, Ok(()));
}

#[tokio::test]
async fn the_last_good_keys_serve_for_six_hours_of_an_outage() {
    let [key, maybe_new] = two_keys();
    let partner = Partner::publishing(Some(&key)).await;
    assert_eq!(partner.push(&key).await, Ok(()));
    partner.after(5 * 3600, None);
    assert_eq!(partner.push(&key).await, Ok(()));
    assert_eq!(partner.push(&maybe_new).await, Err(ErrorKind::Unavailable));
    partner.after(3600, None);
    assert_eq!(partner.push(&key).await, Err(ErrorKind::Unavailable));
}
