//! A partner's public keys: those held on the pipeline, and those that it publishes.

use super::key_set::{JwsSettings, KeySet};
#[cfg(feature = "http")]
use super::published::Published;
use crate::crypto::jws::Compact;
use crate::model::Timestamp;
use crate::plugin::BuildContext;
use crate::verifier::Refusal;
use crate::{Error, Result};

pub(super) struct PartnerKeys {
    held: KeySet,
    #[cfg(feature = "http")]
    published: Option<Published>,
}

impl PartnerKeys {
    #[cfg_attr(not(feature = "http"), expect(unused_variables))]
    pub(super) fn new(source: &JwsSettings, context: &BuildContext) -> Result<Self> {
        let mut held = KeySet::default();
        for (key, value) in [("public_key", &source.public_key), ("second_public_key", &source.second_public_key)] {
            if let Some(value) = value.as_ref().filter(|value| *value != "") {
                held.0.extend(KeySet::from_setting(value).map_err(|hint| Error::setting(key, hint))?.0);
            }
        }
        if held.is_empty() && source.jwks_url.is_none() {
            return Err(Error::setting("public_key", "give the partner's key here, or its address as `jwks_url`"));
        }
        #[cfg(not(feature = "http"))]
        if source.jwks_url.is_some() {
            return Err(Error::setting("jwks_url", "this needs the `http` feature of connector-core; turn it on"));
        }
        Ok(Self {
            held,
            #[cfg(feature = "http")]
            published: Published::new(source, context)?,
        })
    }

    /// Checks that one of the keys made the signature of `jws` over `input`.
    #[cfg_attr(not(feature = "http"), expect(unused_variables))]
    pub(super) async fn verify(&self, jws: &Compact<'_>, input: &[u8], now: Timestamp) -> Result<(), Refusal> {
        let outcome = self.held.verify(jws, input);
        #[cfg(feature = "http")]
        if let (Err(_), Some(published)) = (&outcome, &self.published) {
            return published.verify(jws, input, now).await;
        }
        outcome
    }
}
