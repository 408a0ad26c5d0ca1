//! Turning concerns into alerts, and sending those. The database decides which process does each.

mod outbox;
mod store_watch;
mod watch;
mod words;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

pub use outbox::UnsentAlert;
use store_watch::StoreWatch;

use super::admin::{AdminService, Finding};
use super::base::Base;
use crate::alert::{Alert, Notifier};
use crate::store::Commit;
use crate::task::within;
use crate::{Error, Failure, Result};

const SEND_WITHIN: Duration = Duration::from_secs(30);

/// How alerts stand.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Alerting {
    /// The names of this process's notifiers.
    pub notifiers: Vec<String>,
    /// What could not be sent, oldest first. It is tried again.
    pub unsent: Vec<UnsentAlert>,
}

/// What the builder was told.
pub(crate) struct AlertSettings {
    pub(super) notifiers: BTreeMap<String, Arc<dyn Notifier>>,
    /// With no slash at its end.
    pub(super) admin_url: String,
    /// How long trouble that may be a blip must last.
    pub(super) after: Duration,
}

impl Default for AlertSettings {
    fn default() -> Self {
        Self { notifiers: BTreeMap::new(), admin_url: String::new(), after: Duration::from_secs(300) }
    }
}

pub(crate) struct AlertService {
    base: Arc<Base>,
    settings: AlertSettings,
    store_watch: StoreWatch,
}

impl AlertService {
    pub(super) fn new(base: Arc<Base>, settings: AlertSettings) -> Self {
        Self { base, settings, store_watch: StoreWatch::default() }
    }

    pub(super) fn notifiers(&self) -> Vec<String> {
        self.settings.notifiers.keys().cloned().collect()
    }

    pub(super) async fn alerting(&self) -> Result<Alerting> {
        Ok(Alerting { notifiers: self.notifiers(), unsent: self.unsent().await? })
    }

    /// Holds the pipelines' health against what people have been told, and queues what is news.
    pub(super) async fn look(&self, admin: &AdminService<'_>) -> Result<()> {
        let statuses = tokio::time::timeout(SEND_WITHIN, admin.statuses()).await;
        let statuses = statuses.unwrap_or_else(|_| Err(Error::unavailable("the database does not answer")));
        self.watch_store(statuses.as_ref().err()).await;
        self.watch(&statuses?).await
    }

    pub(super) async fn send_trial(&self, admin: &AdminService<'_>) -> Result<BTreeMap<String, Finding>> {
        if self.settings.notifiers.is_empty() {
            let hint = "set CONNECTOR_ALERT_WEBHOOK, or CONNECTOR_ALERT_EMAIL and CONNECTOR_SMTP_URL";
            return Err(Error::invalid(format!("there is nowhere to send an alert; {hint}")));
        }
        let now = self.base.now();
        let entry = admin.caller.audit(now, "test alerts", self.notifiers().join(", "));
        // A database that takes no writes is a good reason for a trial.
        if let Err(error) = self.base.commit(Commit::default().with_entry(entry)).await {
            tracing::warn!(%error, "a trial alert is missing from the audit log");
        }
        let alert = self.settings.trial(now);
        let mut findings = BTreeMap::new();
        for name in self.notifiers() {
            let sent = self.notify(&name, &alert).await;
            findings.insert(name, Finding::from(sent.map(|()| "the trial was taken; see that it arrived".to_owned())));
        }
        Ok(findings)
    }

    async fn notify(&self, notifier: &str, alert: &Alert) -> Result<(), Failure> {
        within(SEND_WITHIN, "notifier", self.settings.notifiers[notifier].notify(alert)).await
    }
}
