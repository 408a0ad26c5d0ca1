//! The alert for a database that is full or away. That cannot be written down, so each process raises its own.

use std::sync::Mutex;

use super::AlertService;
use super::outbox::UnsentAlert;
use super::watch::{Sighting, Watched};
use crate::Error;
use crate::engine::admin::{Concern, store_concern};
use crate::model::{Category, Fault};
use crate::task::lock;

#[derive(Default)]
pub(super) struct StoreWatch {
    watched: Mutex<Option<Watched>>,
    unsent: Mutex<Vec<UnsentAlert>>,
}

impl StoreWatch {
    pub(super) fn unsent(&self) -> Vec<UnsentAlert> {
        lock(&self.unsent).clone()
    }
}

impl AlertService {
    /// `unreadable` is why the statuses could not be read.
    pub(super) async fn watch_store(&self, unreadable: Option<&Error>) {
        let now = self.base.now();
        let away = |error| Concern {
            summary: "The database cannot be read".to_owned(),
            advice: "See that it is running. Senders are told to try again, and what is stored is safe.",
            ..store_concern(&Fault::new(Category::Transient, error, now))
        };
        let concern = unreadable.map(away).or(self.base.write_fault().await.as_ref().map(store_concern));
        // A restart or a failover passes by itself, and a full disk does not.
        let patience = self.settings.patience(unreadable.is_some());
        let seen = Sighting { pipeline: None, concern: concern.as_ref(), is_healthy: true, patience };
        let Some(alert) = self.settings.step(&mut lock(&self.store_watch.watched), &seen, now) else { return };
        let mut unsent = lock(&self.store_watch.unsent);
        unsent.retain(|earlier| earlier.alert.event != alert.event);
        unsent.extend(self.settings.notifiers.keys().map(|notifier| UnsentAlert::new(notifier, &alert, now)));
    }

    pub(super) async fn send_store_alerts(&self, notifier: &str) {
        let first = || self.store_watch.unsent().into_iter().find(|it| it.notifier == notifier);
        while let Some(next) = first().filter(|next| next.is_due(self.base.now())) {
            let sent = self.notify(notifier, &next.alert).await;
            let mut unsent = lock(&self.store_watch.unsent);
            let Some(place) = unsent.iter().position(|it| it.notifier == notifier && it.alert == next.alert) else {
                continue;
            };
            match sent {
                Ok(()) => drop(unsent.remove(place)),
                Err(failure) => return unsent[place].failed(failure.reason, self.base.now()),
            }
        }
    }
}
