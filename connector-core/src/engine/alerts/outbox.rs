//! The alerts that are yet to be sent: one for each notifier, in the order raised.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AlertService, SEND_WITHIN};
use crate::alert::Alert;
use crate::engine::base::{DocumentType, Versioned};
use crate::model::Timestamp;
use crate::rules::doubled;
use crate::store::{Commit, DocumentWrite, Expect};
use crate::{ErrorKind, Result};

const FIRST_RETRY: Duration = Duration::from_secs(5);
/// Whatever lasts has been raised again since. This also rids the list of a notifier that is no longer set up.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// An alert that has not reached one notifier.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UnsentAlert {
    /// The notifier's name.
    pub notifier: String,
    /// What it should be told.
    pub alert: Alert,
    /// When that was raised.
    pub at: Timestamp,
    /// How often it was tried.
    pub attempts: u32,
    /// Why that last failed. `None` if it waits behind another.
    pub error: Option<String>,
    /// No process tries it before then.
    pub next_attempt: Timestamp,
}

impl DocumentType for UnsentAlert {
    const KIND: &str = "unsent alert";
}

impl UnsentAlert {
    pub(super) fn new(notifier: &str, alert: &Alert, now: Timestamp) -> Self {
        Self {
            notifier: notifier.to_owned(),
            alert: alert.clone(),
            at: now,
            attempts: 0,
            error: None,
            next_attempt: now,
        }
    }

    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        // No wait is that long, so the clock has stepped back.
        self.next_attempt <= now || self.next_attempt.since(now) > doubled(FIRST_RETRY, u32::MAX)
    }

    pub(super) fn failed(&mut self, reason: String, now: Timestamp) {
        tracing::warn!(notifier = self.notifier, reason, "an alert cannot be sent; trying again");
        self.next_attempt = now + doubled(FIRST_RETRY, self.attempts);
        (self.attempts, self.error) = (self.attempts.saturating_add(1), Some(reason));
    }
}

impl AlertService {
    /// A later alert of the same cause and event replaces an unsent one, so a notifier that is down gathers no pile.
    pub(super) fn queued(&self, alert: &Alert, now: Timestamp) -> Vec<DocumentWrite> {
        let Alert { pipeline, cause, event, .. } = alert;
        let key = |notifier| format!("{notifier}/{}/{cause}/{event}", pipeline.as_deref().unwrap_or_default());
        let write =
            |notifier: &String| UnsentAlert::new(notifier, alert, now).write(key(notifier.clone()), Expect::Any);
        self.settings.notifiers.keys().map(write).collect()
    }

    /// All those of each notifier that has failed.
    pub(super) async fn unsent(&self) -> Result<Vec<UnsentAlert>> {
        let mut unsent = Vec::from_iter(self.outbox().await?.into_iter().map(|it| it.value));
        unsent.extend(self.store_watch.unsent());
        let failing = Vec::from_iter(unsent.iter().filter(|it| it.error.is_some()).map(|it| it.notifier.clone()));
        unsent.retain(|it| failing.contains(&it.notifier));
        Ok(unsent)
    }

    /// Sends in order until one fails, or is in another process's hands.
    pub(crate) async fn send_due(&self, notifier: &str) -> Result<()> {
        self.send_store_alerts(notifier).await;
        match self.send_stored(notifier).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            sent => sent,
        }
    }

    async fn send_stored(&self, notifier: &str) -> Result<()> {
        for Versioned { key, revision, value: mut unsent } in self.outbox().await? {
            let now = self.base.now();
            if now.since(unsent.at) > KEPT_FOR {
                self.base.commit(Commit::of([UnsentAlert::delete(key, Expect::Revision(revision))])).await?;
                continue;
            } else if unsent.notifier != notifier {
                continue;
            } else if !unsent.is_due(now) {
                break;
            }
            unsent.next_attempt = now + SEND_WITHIN * 2;
            self.base.commit(Commit::of([unsent.write(&key, Expect::Revision(revision))])).await?;
            let claimed = Expect::Revision(revision + 1);
            if let Err(failure) = self.notify(notifier, &unsent.alert).await {
                unsent.failed(failure.reason, self.base.now());
                return self.base.commit(Commit::of([unsent.write(key, claimed)])).await;
            }
            self.base.commit(Commit::of([UnsentAlert::delete(key, claimed)])).await?;
        }
        Ok(())
    }

    async fn outbox(&self) -> Result<Vec<Versioned<UnsentAlert>>> {
        let mut outbox = self.base.documents::<UnsentAlert>("").await?;
        outbox.sort_by_key(|unsent| unsent.value.at);
        Ok(outbox)
    }
}
