//! Keeps the token of a login, and renews it when it is old or refused.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use http::request::Parts;
use tokio::sync::Mutex;

use super::login::{Grant, Login, LoginClient};
use super::placement::Placement;
use crate::authenticator::Authenticator;
use crate::model::Timestamp;
use crate::net::{Options, Wire};
use crate::plugin::BuildContext;
use crate::secret::Secret;
use crate::{Clock, Failure, Result};

/// How long before its end a token is renewed, unless that is over a quarter of its life.
const EARLY: Duration = Duration::from_secs(30);

pub(super) struct Renewing<L> {
    login: L,
    placement: Placement,
    /// For a request that brings no route of its own.
    wire: Wire,
    timeout: Duration,
    clock: Arc<dyn Clock>,
    /// Held during a login, so that one caller logs in for all.
    state: Mutex<State>,
    /// How many logins have ended.
    logins: AtomicU64,
}

#[derive(Default)]
struct State {
    token: Option<Token>,
    failure: Option<Failure>,
}

struct Token {
    value: Secret,
    serial: Serial,
    renew_at: Timestamp,
    ends_at: Timestamp,
}

/// A request extension: the login whose token it carries.
#[derive(Clone, Copy, PartialEq)]
struct Serial(u64);

impl<L: Login> Renewing<L> {
    pub(super) fn new(login: L, placement: Placement, context: &BuildContext) -> Result<Self> {
        Ok(Self {
            login,
            placement,
            wire: Wire::new(context, &Options::default())?,
            // Under the half that a call allows for its credentials.
            timeout: context.timeout().mul_f32(0.45),
            clock: context.clock(),
            state: Mutex::default(),
            logins: AtomicU64::new(0),
        })
    }

    async fn renew(&self, state: &mut State, wire: &Wire) {
        let asked_at = self.clock.now();
        let outcome = self.login.log_in(&LoginClient { wire, timeout: self.timeout, now: asked_at }).await;
        let serial = Serial(self.logins.fetch_add(1, Ordering::SeqCst));
        match outcome {
            Ok(Grant { token, lasts }) => {
                let lasts = lasts.unwrap_or(Duration::MAX);
                let renew_at = asked_at + (lasts - EARLY.min(lasts / 4));
                let ends_at = asked_at + lasts;
                *state = State { token: Some(Token { value: token, serial, renew_at, ends_at }), failure: None };
            }
            Err(failure) => {
                // A token that was only due for early renewal serves to its end.
                state.token.take_if(|token| token.ends_at <= self.clock.now());
                state.failure = Some(failure);
            }
        }
    }
}

#[async_trait]
impl<L: Login> Authenticator for Renewing<L> {
    async fn authorize(&self, request: &mut Parts) -> Result<(), Failure> {
        let logins = self.logins.load(Ordering::SeqCst);
        let mut state = self.state.lock().await;
        // Those who waited for a login share its failure: ten callers must not spend ten tries of a wrong password.
        let just_failed = state.failure.is_some() && logins != self.logins.load(Ordering::SeqCst);
        if !just_failed && state.token.as_ref().is_none_or(|token| token.renew_at <= self.clock.now()) {
            self.renew(&mut state, request.extensions.get().unwrap_or(&self.wire)).await;
        }
        let Some(token) = &state.token else {
            return Err(state.failure.clone().expect("a login leaves a token or a failure"));
        };
        self.login.note_secrets(request);
        request.extensions.insert(token.serial);
        self.placement.put(token.value.expose(), request)
    }

    async fn refused(&self, request: &Parts) -> bool {
        // Another caller may have renewed it already.
        self.state.lock().await.token.take_if(|token| request.extensions.get() == Some(&token.serial));
        true
    }
}
