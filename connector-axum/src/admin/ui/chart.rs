//! A bar for each hour of the last day, or each day of the last month.

use std::time::Duration;

use askama::Template;
use connector_core::model::{Activity, Timestamp};

use super::words;

const HEIGHT: u64 = 100;

#[derive(Clone, Copy)]
pub(super) struct Period {
    step: Duration,
    steps: u32,
    name: &'static str,
    each: &'static str,
}

pub(super) const DAY: Period = Period { step: Duration::from_secs(3600), steps: 24, name: "24 hours", each: "an hour" };
pub(super) const MONTH: Period =
    Period { step: Duration::from_secs(24 * 3600), steps: 30, name: "30 days", each: "a day" };

impl Period {
    /// The start of the first step that is shown.
    pub(super) fn start(self, now: Timestamp) -> Timestamp {
        let into_step = now.since(Timestamp::default()).as_micros() % self.step.as_micros();
        now - Duration::from_micros(into_step as u64) - self.step * (self.steps - 1)
    }
}

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart {
    period: Period,
    steps: Vec<Step>,
    pub(super) total: Step,
    peak: u64,
}

#[derive(Clone, Default)]
pub(super) struct Step {
    start: Timestamp,
    pub(super) received: u64,
    pub(super) delivered: u64,
    pub(super) dead: u64,
}

impl Chart {
    pub(super) fn new<'a>(period: Period, now: Timestamp, activity: impl IntoIterator<Item = &'a Activity>) -> Self {
        let start = period.start(now);
        let mut steps =
            Vec::from_iter((0..period.steps).map(|nth| Step { start: start + period.step * nth, ..Step::default() }));
        let mut total = Step::default();
        for done in activity.into_iter().filter(|done| done.hour >= start) {
            let Some(step) = steps.get_mut((done.hour.since(start).as_secs() / period.step.as_secs()) as usize) else {
                continue;
            };
            for sum in [step, &mut total] {
                sum.received += done.received;
                sum.delivered += done.delivered;
                sum.dead += done.dead;
            }
        }
        let peak = steps.iter().map(|step| step.received.max(step.delivered + step.dead)).max().unwrap_or(0);
        Self { period, steps, total, peak }
    }

    /// That of the day, and that of the month.
    pub(super) fn both(now: Timestamp, activity: Option<&Vec<Activity>>) -> [Self; 2] {
        [DAY, MONTH].map(|period| Self::new(period, now, activity.into_iter().flatten()))
    }

    /// The class, left edge, top and height of each bar of a step. One dead letter among thousands still shows.
    fn bars(&self, step: &Step) -> Vec<(&'static str, u64, u64, u64)> {
        let height = |count: u64| if count == 0 { 0 } else { (count * (HEIGHT - 4) / self.peak).max(3) };
        let received = height(step.received);
        let delivered = height(step.delivered);
        let dead = height(step.dead);
        let bars = [
            ("received", 1, HEIGHT - received, received),
            ("delivered", 5, HEIGHT - delivered, delivered),
            ("dead", 5, HEIGHT.saturating_sub(delivered + dead), dead),
        ];
        bars.into_iter().filter(|(.., height)| *height > 0).collect()
    }
}

impl Step {
    fn summary(&self) -> String {
        let [received, delivered, dead] = [self.received, self.delivered, self.dead].map(words::number);
        format!("{received} received, {delivered} delivered, {dead} failed for good")
    }
}
