//! The pace of a pipeline, and the ranges that its settings must keep.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::difference::differences;
use crate::Result;
use crate::error::Problems;
use crate::model::{PipelineSpec, Span};

/// The settings that only speed a pipeline up or ease it off. What is `None` stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Tuning {
    /// `delivery.batch_size`.
    pub batch_size: Option<usize>,
    /// `delivery.concurrency`.
    pub concurrency: Option<usize>,
    /// `delivery.interval`.
    pub interval: Option<Span>,
    /// `delivery.timeout`.
    pub timeout: Option<Span>,
    /// `delivery.max_attempts`.
    pub max_attempts: Option<u32>,
    /// `delivery.retry_delay`.
    pub retry_delay: Option<Span>,
    /// `transport.interval`.
    pub fetch_interval: Option<Span>,
    /// `transport.timeout`.
    pub fetch_timeout: Option<Span>,
    /// What is `None` goes back to its default, as when a form is saved with that field empty.
    #[serde(skip)]
    pub rest_to_default: bool,
}

impl Tuning {
    /// The whole pace of these settings.
    pub(super) fn of(PipelineSpec { transport, delivery, .. }: &PipelineSpec) -> Self {
        Self {
            batch_size: Some(delivery.batch_size),
            concurrency: Some(delivery.concurrency),
            interval: Some(delivery.interval),
            timeout: Some(delivery.timeout),
            max_attempts: Some(delivery.max_attempts),
            retry_delay: Some(delivery.retry_delay),
            fetch_interval: transport.interval,
            fetch_timeout: transport.timeout,
            rest_to_default: false,
        }
    }

    pub(super) fn unless_in(self, spec: &PipelineSpec) -> Option<Self> {
        (self != Self::of(spec)).then_some(self)
    }

    /// Where `spec` repeats this pace, which was last applied, it gets the `present` one. Returns the keys that changed.
    pub(super) fn keep_tuned(&self, present: &PipelineSpec, spec: &mut PipelineSpec) -> Vec<String> {
        let (given, mut kept) = (Self::of(spec), Self::of(present));
        // Another kind of source may have no such settings.
        if spec.transport.plugin.kind != present.transport.plugin.kind {
            (kept.fetch_interval, kept.fetch_timeout) = (None, None);
        }
        macro_rules! unless_changed {
            ($($field:ident),*) => { Self { $($field: kept.$field.filter(|_| given.$field == self.$field),)* ..Self::default() } };
        }
        let before = spec.clone();
        unless_changed!(
            batch_size,
            concurrency,
            interval,
            timeout,
            max_attempts,
            retry_delay,
            fetch_interval,
            fetch_timeout
        )
        .apply_to(spec);
        differences(Some(&before), &*spec).into_iter().map(|change| change.key).collect()
    }

    pub(super) fn apply_to(&self, spec: &mut PipelineSpec) {
        if self.rest_to_default {
            Self::of(&PipelineSpec::default()).apply_to(spec);
            (spec.transport.interval, spec.transport.timeout) = (None, None);
        }
        let source = &mut spec.transport;
        let delivery = &mut spec.delivery;
        delivery.batch_size = self.batch_size.unwrap_or(delivery.batch_size);
        delivery.concurrency = self.concurrency.unwrap_or(delivery.concurrency);
        delivery.interval = self.interval.unwrap_or(delivery.interval);
        delivery.timeout = self.timeout.unwrap_or(delivery.timeout);
        delivery.max_attempts = self.max_attempts.unwrap_or(delivery.max_attempts);
        delivery.retry_delay = self.retry_delay.unwrap_or(delivery.retry_delay);
        source.interval = self.fetch_interval.or(source.interval);
        source.timeout = self.fetch_timeout.or(source.timeout);
    }
}

pub(crate) fn check_ranges(spec: &PipelineSpec) -> Result<()> {
    let source = &spec.transport;
    let delivery = &spec.delivery;
    let mut problems = Problems::default();
    problems.require((1..=10_000).contains(&delivery.batch_size), "delivery.batch_size", "use 1 to 10000");
    problems.require((1..=256).contains(&delivery.concurrency), "delivery.concurrency", "use 1 to 256");
    problems.require((1..=1000).contains(&delivery.max_attempts), "delivery.max_attempts", "use 1 to 1000");
    problems.require(source.max_pages != Some(0), "transport.max_pages", "use 1 or more");
    let spans = [
        ("delivery.timeout", Some(delivery.timeout)),
        ("delivery.retry_delay", Some(delivery.retry_delay)),
        ("transport.timeout", source.timeout),
        ("transport.interval", source.interval),
        ("transport.reread_every", source.reread_every),
        ("quiet_after", spec.quiet_after),
    ];
    for (key, span) in spans {
        problems.require(span.is_none_or(|span| !span.0.is_zero()), key, "it cannot be zero; give a time such as 5s");
    }
    problems.finish()
}
