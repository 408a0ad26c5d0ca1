//! Reading pipelines, and the changes to them that are no edit.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Connector;
use super::apply::{check_ranges, stale_edit};
use super::catalog::secrets::{drop_secrets, redact};
use super::catalog::{Entry, Stored};
use super::deliver::clear_backoff;
use super::documents::Kept;
use crate::model::{Counts, PipelineSpec, Span};
use crate::store::{Commit, Expect};
use crate::task::Tries;
use crate::{Error, ErrorKind, Result};

/// A stored pipeline. It holds no secret.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct PipelineInfo {
    /// Its settings. Applying them again changes nothing.
    pub spec: PipelineSpec,
    /// Rises with each change.
    pub revision: u64,
    /// The version of its mapping. 0 means that it has none.
    pub mapping_version: u32,
    /// The keys that have a stored secret, such as `transport.verify.secret`.
    pub secrets: Vec<String>,
    /// It is implemented in code, so it can be tuned but not edited.
    pub in_code: bool,
    /// It was retired.
    pub retired: bool,
}

impl From<&Entry> for PipelineInfo {
    fn from(entry: &Entry) -> Self {
        let Stored { mut spec, mapping_version, from_code, retired, .. } = entry.stored.clone();
        let secrets = redact(&mut spec).into_keys().collect();
        Self { spec, revision: entry.revision, mapping_version, secrets, in_code: from_code.is_some(), retired }
    }
}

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
}

impl Tuning {
    /// The tuning that turned `base` into `tuned`.
    pub(super) fn between(base: &PipelineSpec, tuned: &PipelineSpec) -> Self {
        fn changed<T: PartialEq>(base: T, tuned: T) -> Option<T> {
            (base != tuned).then_some(tuned)
        }
        let (was, is) = (&base.delivery, &tuned.delivery);
        Self {
            batch_size: changed(was.batch_size, is.batch_size),
            concurrency: changed(was.concurrency, is.concurrency),
            interval: changed(was.interval, is.interval),
            timeout: changed(was.timeout, is.timeout),
            max_attempts: changed(was.max_attempts, is.max_attempts),
            retry_delay: changed(was.retry_delay, is.retry_delay),
            fetch_interval: changed(base.transport.interval, tuned.transport.interval).flatten(),
            fetch_timeout: changed(base.transport.timeout, tuned.transport.timeout).flatten(),
        }
    }

    pub(super) fn apply_to(&self, spec: &mut PipelineSpec) {
        let (source, delivery) = (&mut spec.transport, &mut spec.delivery);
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

impl Connector {
    /// One pipeline.
    pub async fn pipeline(&self, slug: &str) -> Result<PipelineInfo> {
        Ok((&*self.entry(slug).await?).into())
    }

    /// Every pipeline that this handle sees, in the order of their slugs.
    pub async fn pipelines(&self) -> Result<Vec<PipelineInfo>> {
        Ok(self.entries().await?.iter().map(|entry| (&**entry).into()).collect())
    }

    /// Stops fetching and delivery. What is pushed is still stored.
    pub async fn pause(&self, slug: &str) -> Result<()> {
        self.switch(slug, "pause", |spec| spec.paused = Some(true)).await
    }

    /// Ends a pause, and any back-off.
    pub async fn resume(&self, slug: &str) -> Result<()> {
        self.switch(slug, "resume", |spec| spec.paused = Some(false)).await
    }

    /// Accepts and fetches again.
    pub async fn enable(&self, slug: &str) -> Result<()> {
        self.switch(slug, "enable", |spec| spec.enabled = Some(true)).await
    }

    /// Stops accepting and fetching. The backlog is still delivered.
    pub async fn disable(&self, slug: &str) -> Result<()> {
        self.switch(slug, "disable", |spec| spec.enabled = Some(false)).await
    }

    /// Changes how fast a pipeline works, also one that is implemented in code. With a revision, only if it is at that.
    pub async fn tune(&self, slug: &str, tuning: &Tuning, revision: Option<u64>) -> Result<()> {
        let entry = self.entry(slug).await?;
        if tuning.fetch_interval.is_some() && self.runnable(&entry).await.is_ok_and(|parts| !parts.transport.fetches())
        {
            return Err(Error::setting("transport.interval", "this pipeline does not fetch").in_pipeline(slug));
        }
        self.amend(slug, "tune", |stored, present| {
            if let Some(expected) = revision.filter(|expected| *expected != present) {
                return Err(stale_edit(slug, expected));
            }
            tuning.apply_to(&mut stored.spec);
            check_ranges(&stored.spec).map_err(|error| error.in_pipeline(slug))
        })
        .await
    }

    /// Takes a pipeline out of use: its secrets are dropped, and its history stays. Refuses while records are unsettled.
    pub async fn retire(&self, slug: &str) -> Result<()> {
        let entry = self.entry(slug).await?;
        // What a host has committed is acknowledged, though no count shows it yet.
        self.empty_outbox_of(&entry).await?;
        let counts = self.store().counts(&[entry.key]).await?;
        let unsettled: u64 = counts.iter().map(Counts::unsettled).sum();
        if unsettled > 0 {
            let message = format!("`{slug}` has {unsettled} unsettled records; deliver or discard them first");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.amend(slug, "retire", |stored, _| {
            drop_secrets(&mut stored.spec, &self.shared.plugins);
            (stored.spec.enabled, stored.retired) = (Some(false), true);
            Ok(())
        })
        .await
    }

    async fn switch(&self, slug: &str, action: &str, set: fn(&mut PipelineSpec)) -> Result<()> {
        self.amend(slug, action, |stored, _| {
            set(&mut stored.spec);
            Ok(())
        })
        .await
    }

    /// Changes a stored pipeline, which is given with its revision, without building it. Secrets stay as they are.
    pub(super) async fn amend(
        &self,
        slug: &str,
        action: &str,
        change: impl Fn(&mut Stored, u64) -> Result<()>,
    ) -> Result<()> {
        let mut tries = Tries::default();
        loop {
            let snapshot = self.snapshot().await?;
            let entry = self.find(&snapshot, slug)?;
            if entry.stored.retired {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("`{slug}` is retired; apply it again to revive it"),
                ));
            }
            let mut stored = entry.stored.clone();
            change(&mut stored, entry.revision)?;
            let mut commit = Commit { documents: vec![clear_backoff(entry.key)], ..Commit::default() };
            if stored != entry.stored {
                commit.documents.push(stored.write(slug, Expect::Any));
                commit.entries.push(self.audit(Some(&entry), action, ""));
            }
            if tries.settle(self.commit_pipelines(&snapshot, &snapshot.index, commit).await).await?.is_some() {
                return Ok(());
            }
        }
    }
}
