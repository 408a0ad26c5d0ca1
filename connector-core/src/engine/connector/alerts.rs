//! Alerts: setting them up, sending them, and how they stand.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::{Builder, Connector};
use crate::alert::Notifier;
#[cfg(any(feature = "http", feature = "smtp"))]
use crate::builtin::notifier;
use crate::engine::access::AccessRole::{Admin, Operator, Viewer};
use crate::engine::admin::Finding;
use crate::engine::alerts::Alerting;
use crate::{Error, Result};

impl Builder {
    /// Has the workers post each alert as JSON to this address, such as a chat's incoming webhook.
    ///
    /// A wrong one fails [`build`](Self::build), under the key `alerts.webhook`.
    #[cfg(feature = "http")]
    pub fn alert_webhook(mut self, address: impl Into<crate::net::HttpSettings>) -> Self {
        let address = address.into();
        self.notifiers
            .push(("webhook".to_owned(), Box::new(move |it| Ok(Arc::new(notifier::Webhook::new(&address, it)?)))));
        self
    }

    /// Has the workers mail each alert to these addresses, which commas part.
    ///
    /// `smtp_url` reads like `smtps://user:password@host`, or `smtp://host` with `?tls=required` for STARTTLS. A
    /// password goes to another machine only over TLS. With no `from`, that is the login if it is an address, and else
    /// the first recipient. A wrong one fails [`build`](Self::build), under the key `alerts.email`.
    #[cfg(feature = "smtp")]
    pub fn alert_email(mut self, to: &str, smtp_url: &str, from: Option<&str>) -> Self {
        match notifier::Mail::to_each(to, smtp_url, from) {
            Ok(mails) => self = mails.into_iter().fold(self, |builder, mail| builder.notifier(&mail.name(), mail)),
            Err(error) => self.notifiers.push(("email".to_owned(), Box::new(|_| Err(error)))),
        }
        self
    }

    /// Has the workers give each alert to a notifier of your own.
    pub fn notifier(mut self, name: &str, notifier: impl Notifier) -> Self {
        self.notifiers.push((name.to_owned(), Box::new(|_| Ok(Arc::new(notifier)))));
        self
    }

    /// The address at which operators reach the Admin UI, for the links in alerts. Without it, those are paths.
    pub fn admin_url(mut self, url: &str) -> Self {
        url.trim().trim_end_matches('/').clone_into(&mut self.alerts.admin_url);
        self
    }

    /// How long a fault, a failure or a stuck backlog must last before it alerts. Five minutes by default.
    pub fn alert_after(mut self, time: Duration) -> Self {
        self.alerts.after = time;
        self
    }
}

impl Connector {
    /// Looks at every pipeline's health once, and sends the alerts that are due. It needs no worker.
    ///
    /// Trouble is timed from the first look that saw it, so call this at least every few seconds.
    pub async fn alert_due(&self) -> Result<()> {
        self.caller.require_administrator("send alerts")?;
        let mut outcome = self.alerts.look(&self.admin(Admin)?).await;
        for notifier in self.alerts.notifiers() {
            outcome = outcome.and(self.alerts.send_due(&notifier).await);
        }
        outcome
    }

    /// Where alerts go, and those that could not be sent. They are the deployment's, so a tenant sees none.
    pub async fn alerting(&self) -> Result<Alerting> {
        match self.caller.require(Viewer)?.tenant() {
            Some(_) => Ok(Alerting::default()),
            None => self.alerts.alerting().await,
        }
    }

    /// Sends a trial alert to each notifier now, and says by name how that went.
    pub async fn test_alerts(&self) -> Result<BTreeMap<String, Finding>> {
        let admin = self.admin(Operator)?;
        match self.tenant() {
            Some(_) => Err(Error::forbidden("alerts belong to the whole deployment; ask its administrator")),
            None => self.alerts.send_trial(&admin).await,
        }
    }
}
