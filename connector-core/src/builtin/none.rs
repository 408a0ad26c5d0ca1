//! `none`: no login of ours, and no proof from a partner.

use async_trait::async_trait;
use http::request::Parts;

use crate::verifier::{Pushed, Refusal, Verified, Verifier};
use crate::{Authenticator, Failure};

pub(super) struct Anonymous;

#[async_trait]
impl Authenticator for Anonymous {
    async fn authorize(&self, _: &mut Parts) -> Result<(), Failure> {
        Ok(())
    }
}

#[async_trait]
impl Verifier for Anonymous {
    async fn verify(&self, _: &Pushed<'_>) -> Result<Verified, Refusal> {
        Ok(Verified::default())
    }
}
