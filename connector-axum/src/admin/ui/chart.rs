//! A bar for each hour of the last day.

use std::time::Duration;

use askama::Template;
use connector_core::model::{Activity, Timestamp};

use super::words;

const HOUR: Duration = Duration::from_secs(3600);
const HOURS: u32 = 24;
const HEIGHT: u64 = 100;

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart {
    hours: Vec<Hour>,
    pub(super) total: Hour,
    peak: u64,
}

#[derive(Clone, Default)]
pub(super) struct Hour {
    start: Timestamp,
    pub(super) received: u64,
    pub(super) delivered: u64,
    pub(super) dead: u64,
}

impl Chart {
    /// The start of the first hour that is shown.
    pub(super) fn start(now: Timestamp) -> Timestamp {
        let into_hour = now.since(Timestamp::default()).as_micros() % HOUR.as_micros();
        now - Duration::from_micros(into_hour as u64) - HOUR * (HOURS - 1)
    }

    pub(super) fn new<'a>(now: Timestamp, activity: impl IntoIterator<Item = &'a Activity>) -> Self {
        let start = Self::start(now);
        let mut hours: Vec<_> = (0..HOURS).map(|nth| Hour { start: start + HOUR * nth, ..Hour::default() }).collect();
        let mut total = Hour::default();
        for done in activity {
            let Some(hour) = hours.iter_mut().find(|hour| hour.start == done.hour) else { continue };
            for sum in [hour, &mut total] {
                sum.received += done.received;
                sum.delivered += done.delivered;
                sum.dead += done.dead;
            }
        }
        let peak = hours.iter().map(|hour| hour.received.max(hour.delivered + hour.dead)).max().unwrap_or(0);
        Self { hours, total, peak }
    }

    /// The class, left edge, top and height of each bar of an hour. One dead letter among thousands still shows.
    fn bars(&self, hour: &Hour) -> Vec<(&'static str, u64, u64, u64)> {
        let height = |count: u64| if count == 0 { 0 } else { (count * (HEIGHT - 4) / self.peak).max(3) };
        let received = height(hour.received);
        let delivered = height(hour.delivered);
        let dead = height(hour.dead);
        let bars = [
            ("received", 1, HEIGHT - received, received),
            ("delivered", 5, HEIGHT - delivered, delivered),
            ("dead", 5, HEIGHT.saturating_sub(delivered + dead), dead),
        ];
        bars.into_iter().filter(|(.., height)| *height > 0).collect()
    }
}

impl Hour {
    fn summary(&self) -> String {
        let [received, delivered, dead] = [self.received, self.delivered, self.dead].map(words::number);
        format!("{received} received, {delivered} delivered, {dead} dead")
    }
}
