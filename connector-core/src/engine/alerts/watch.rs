//! When a concern becomes an alert: once it has lasted, again each day, and when it ends.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AlertService, AlertSettings};
use crate::alert::Alert;
use crate::engine::admin::{Concern, Status, Trouble};
use crate::engine::base::DocumentType;
use crate::model::Timestamp;
use crate::store::{Commit, Expect};
use crate::{ErrorKind, Result};

/// What is no blip still waits so long, for a burst to be counted whole. And an end must last as long, since saving a
/// pipeline ends its fault until the next call.
const SETTLE: Duration = Duration::from_secs(10);
const REMIND_EVERY: Duration = Duration::from_secs(24 * 3600);
/// Errors that quote their records can all differ. So past this many alerts for new sorts, the next waits.
const PROMPT_NEWS: u32 = 3;
const LATER_NEWS_EVERY: Duration = Duration::from_secs(3600);
const MOST_SORTS: usize = 1000;
/// Dead letters are news again once they are so many times what was told, and more than a few.
const GROWTH: u64 = 10;
const FEW_DEAD: u64 = 100;
/// Anybody can send a stray request. A partner tries again.
const STRAY_REQUESTS: u64 = 2;

/// One cause in one pipeline, from when it is first seen until its end has been told.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Watched {
    seen_at: Timestamp,
    gone_at: Option<Timestamp>,
    /// The last alert, and when it was raised.
    told: Option<(Timestamp, Alert)>,
    /// The sorts of error among the dead letters that were told of.
    sorts: BTreeSet<i64>,
    /// The alerts for new sorts since the first, or the last reminder.
    news: u32,
}

impl DocumentType for Watched {
    const KIND: &str = "watched";
}

/// What is known of one cause at one look.
pub(super) struct Sighting<'a> {
    pub(super) pipeline: Option<&'a str>,
    pub(super) concern: Option<&'a Concern>,
    /// Nothing else is wrong there.
    pub(super) is_healthy: bool,
    /// How long it must have lasted.
    pub(super) patience: Duration,
}

impl AlertSettings {
    pub(super) fn patience(&self, may_be_a_blip: bool) -> Duration {
        if may_be_a_blip { self.after } else { self.after.min(SETTLE) }
    }

    /// Takes in a look. Returns the alert that is due, if any.
    pub(super) fn step(&self, watched: &mut Option<Watched>, seen: &Sighting<'_>, now: Timestamp) -> Option<Alert> {
        let Some(concern) = seen.concern else {
            let gone_at = *watched.as_mut()?.gone_at.get_or_insert(now);
            let (_, raised) = watched.take_if(|_| has_passed(gone_at, SETTLE, now))?.told?;
            return Some(self.cleared(raised, seen.is_healthy));
        };
        let watched = watched.get_or_insert_with(|| Watched { seen_at: now, ..Watched::default() });
        watched.gone_at = None;
        let is_reminder = match &watched.told {
            None => has_passed(watched.seen_at, seen.patience, now).then_some(false)?,
            Some((at, _)) if has_passed(*at, REMIND_EVERY, now) => {
                (watched.sorts, watched.news) = Default::default();
                true
            }
            Some((at, told)) => {
                let is_new = |sort| !watched.sorts.contains(sort) && watched.sorts.len() < MOST_SORTS;
                let has_grown = concern.records > FEW_DEAD.max(told.records.saturating_mul(GROWTH));
                let has_news = concern.cause == Trouble::DeadLetters && (has_grown || concern.sorts.iter().any(is_new));
                let gap = if has_grown || watched.news < PROMPT_NEWS { SETTLE } else { LATER_NEWS_EVERY };
                (has_news && has_passed(*at, gap, now)).then_some(())?;
                watched.news += u32::from(!has_grown);
                false
            }
        };
        watched.sorts.extend(&concern.sorts);
        let alert = self.raised(seen.pipeline, concern, is_reminder);
        watched.told = Some((now, alert.clone()));
        Some(alert)
    }
}

/// A clock that has stepped back by more than the wait must not silence an alert for that long.
fn has_passed(start: Timestamp, wait: Duration, now: Timestamp) -> bool {
    now.since(start).max(start.since(now)) >= wait
}

fn may_be_a_blip(concern: &Concern) -> bool {
    match concern.cause {
        Trouble::DeadLetters | Trouble::HeldWithdrawals | Trouble::MissingIds | Trouble::QuietSource => false,
        Trouble::RefusedRequests => concern.records <= STRAY_REQUESTS,
        _ => true,
    }
}

impl AlertService {
    pub(super) async fn watch(&self, statuses: &[Status]) -> Result<()> {
        let stored = self.base.documents::<Watched>("").await?;
        let mut stored = BTreeMap::from_iter(stored.into_iter().map(|it| (it.key, (it.revision, it.value))));
        let now = self.base.now();
        for status in statuses {
            for &cause in Trouble::ALL.iter().filter(|cause| **cause != Trouble::StoreFault) {
                let key = format!("{}/{cause}", status.slug);
                let (revision, before) = stored.remove(&key).unzip();
                let concern =
                    status.concerns.iter().find(|it| it.cause == cause && (!it.is_symptom || before.is_some()));
                // Saving it has ended the fault, and no call can show whether that was the fix.
                if cause == Trouble::ReceiverFault && concern.is_none() && status.paused && status.backlog() > 0 {
                    continue;
                }
                let patience = self.settings.patience(concern.is_some_and(may_be_a_blip));
                let seen = Sighting { pipeline: Some(&status.slug), concern, is_healthy: status.healthy, patience };
                let mut after = before.clone();
                let alert = self.settings.step(&mut after, &seen, now);
                if after == before {
                    continue;
                }
                let expect = Expect::Revision(revision.unwrap_or(0));
                let write = after.map_or(Watched::delete(&key, expect), |after| after.write(&key, expect));
                let queued = alert.iter().flat_map(|alert| self.queued(alert, now));
                match self.base.commit(Commit::of([write]).with_documents(queued)).await {
                    // Another process has seen the same.
                    Err(error) if error.kind() == ErrorKind::Conflict => {}
                    written => written?,
                }
            }
        }
        Ok(())
    }
}
