//! Creating and editing pipelines.

use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::Catalog;
use super::addresses::tenants_sides;
use super::changes::changes;
use super::difference::Difference;
use super::followers::check_links;
use super::revision::{PipelineRevision, StoredPipeline};
use super::selection::selects_others;
use super::snapshot::{Index, Snapshot};
use super::tuning::{Tuning, check_ranges};
use crate::engine::access::Caller;
use crate::engine::base::DocumentType;
use crate::error::Problems;
use crate::model::{PipelineKey, PipelineSpec, Settings, check_name};
use crate::plugin::BuildContext;
use crate::store::{Commit, Expect};
use crate::task::ConflictRetry;
use crate::{Error, Pipeline, Result};

/// How to apply settings.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// Check and compare, but save nothing.
    pub dry_run: bool,
    /// Refuse unless the pipeline is at this revision. 0 means that it must not exist.
    ///
    /// It is then an edit of what was seen, so its pace is taken as it stands, and counts as an operator's tuning.
    pub revision: Option<u64>,
}

impl ApplyOptions {
    setters! {
        it;
        /// Sets [`dry_run`](#structfield.dry_run).
        dry_run(dry_run: bool) => it.dry_run = dry_run;
        /// Sets [`revision`](#structfield.revision).
        revision(revision: u64) => it.revision = Some(revision);
    }
}

/// What applying did to a pipeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApplyOutcome {
    /// It is new.
    Created,
    /// Its settings changed.
    Updated,
    /// It was like this already.
    Unchanged,
}

/// One pipeline after applying.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Applied {
    /// Its slug.
    pub slug: String,
    /// The id in its webhook's address.
    pub id: String,
    /// What happened to it.
    pub outcome: ApplyOutcome,
    /// Its revision now.
    pub revision: u64,
    /// The version of its mapping now.
    pub mapping_version: u32,
    /// What changed. A secret shows only that it did.
    pub changes: Vec<Difference>,
    /// The edit may select other records, so the position is dropped and the next run reads the source's history.
    pub restarts_position: bool,
    /// A tenant had chosen some of its addresses. From now on they are trusted, and may be private ones.
    pub trusts_addresses: bool,
    /// The keys whose value stays as an operator tuned it, since the applied one is the same as last time.
    pub kept_tuning: Vec<String>,
}

/// What the specs that were already looked at will write.
struct Plan<'a> {
    caller: &'a Caller,
    snapshot: &'a Snapshot,
    index: Index,
    commit: Commit,
    saved: Vec<PipelineRevision>,
    slugs: HashSet<String>,
    ids: HashSet<String>,
}

impl Catalog {
    pub(super) async fn save_pipelines_in_code(&self) -> Result<()> {
        let label = |pipeline: &Arc<dyn Pipeline>| {
            // The code brings these parts, and their settings could hold secrets that nothing would seal.
            let mut spec = pipeline.spec();
            for plugin in [&mut spec.transport.plugin, &mut spec.delivery.plugin] {
                plugin.settings = Settings::default();
                if plugin.kind.is_empty() {
                    "code".clone_into(&mut plugin.kind);
                }
            }
            (spec.transport.verify, spec.authentication, spec.delivery.authentication) = (None, None, None);
            spec
        };
        let mut specs: Vec<_> = self.in_code.values().map(label).collect();
        specs.sort_by(|left, right| left.slug.cmp(&right.slug));
        self.save_specs(&Caller::PROGRAM, &specs, ApplyOptions::default(), true).await.map(drop)
    }

    /// Sets `restarts_position` also where there is no position, which only intake knows.
    pub(crate) async fn save_specs(
        &self,
        caller: &Caller,
        specs: &[PipelineSpec],
        options: ApplyOptions,
        in_code: bool,
    ) -> Result<Vec<Applied>> {
        let mut retry = ConflictRetry::default();
        loop {
            let snapshot = self.snapshot().await?;
            let index = snapshot.index.clone();
            let commit = Commit::default();
            let (slugs, ids) = Default::default();
            let mut plan = Plan { caller, snapshot: &snapshot, index, commit, saved: Vec::new(), slugs, ids };
            let mut applied = Vec::new();
            let mut problems = Problems::default();
            for spec in specs {
                let planned = Box::pin(self.plan_spec(spec.clone(), options, in_code, &mut plan)).await;
                applied.extend(problems.take(planned.map_err(|error| error.in_pipeline(&spec.slug)))?);
            }
            problems.finish()?;
            check_links(&snapshot, &plan.saved)?;
            if options.dry_run || specs.is_empty() {
                return Ok(applied);
            }
            if retry.check(self.commit_pipelines(&snapshot, &plan.index, plan.commit).await).await?.is_some() {
                return Ok(applied);
            }
        }
    }

    async fn plan_spec(
        &self,
        mut spec: PipelineSpec,
        options: ApplyOptions,
        in_code: bool,
        plan: &mut Plan<'_>,
    ) -> Result<Applied> {
        let old = plan.snapshot.by_slug(&spec.slug).map(|pipeline| &**pipeline);
        let from_code = in_code.then(|| spec.clone());
        self.identify(&mut spec, old, plan)?;
        let revision = old.map_or(0, |old| old.revision);
        if let Some(expected) = options.revision.filter(|expected| *expected != revision) {
            return Err(stale_edit(&spec.slug, expected));
        }
        if !in_code && old.is_some_and(|old| old.stored.from_code.is_some()) {
            return Err(Error::setting("slug", "it is implemented in code, so it can be tuned but not edited"));
        }
        let (applied_pace, kept_tuning) = match old {
            Some(old) if options.revision.is_some() => (old.stored.applied_pace(), Vec::new()),
            Some(old) => (Tuning::of(&spec), old.stored.applied_pace().keep_tuned(&old.spec, &mut spec)),
            None => (Tuning::of(&spec), Vec::new()),
        };

        let mut problems = Problems::default();
        problems.take(check_ranges(&spec))?;
        let stored_spec = old.map(|old| &old.stored.spec);
        let sealed = self.keys.vault.seal_edit(&mut spec, stored_spec, &self.plugins, plan.caller);
        if problems.take(sealed)?.is_none() {
            return Err(problems.into_error());
        }
        let mapping_version = self.version_mapping(plan.caller, &spec, old, &mut plan.commit).await?;
        let key = old.map_or(PipelineKey(plan.index.last_key.0 + 1), |old| old.key);
        problems.require(key <= PipelineKey::MAX, "slug", "this database holds all the pipelines that it can");
        let created_at = old.map_or(self.base.now(), |old| old.stored.created_at);
        let outgrown = old.filter(|old| selects_others(&old.stored.spec, &spec, &self.plugins));
        let selection = old.map_or(0, |old| old.stored.selection).wrapping_add(outgrown.is_some().into());
        let mapped_after = match old {
            Some(old) if old.spec.mapping == spec.mapping => old.stored.mapped_after,
            Some(old) => self.base.moment_of(old.key).await?.records,
            None => 0,
        };
        let mut renamings = Vec::new();
        if let Some(old) = old {
            renamings = self.renamings(old, &spec).await?;
            self.check_parent_ids(old, &spec, &mut problems).await?;
        }
        let tenants_sides =
            tenants_sides(plan.caller, old.map(|old| (&old.stored.spec, &old.stored.tenants_sides)), &spec);
        let trusts_addresses = old.is_some_and(|old| !old.stored.tenants_sides.is_subset(&tenants_sides));
        let stored = StoredPipeline {
            key,
            untuned: applied_pace.unless_in(&spec),
            spec,
            mapping_version,
            mapped_after,
            renamings,
            created_at,
            from_code,
            retired: false,
            selection,
            tenants_sides,
        };
        let context = BuildContext { is_saving: true, ..self.build_context(&stored.spec, plan.caller) };
        problems.take(self.assemble(&stored, context).await.and_then(|parts| parts.lacking.map_or(Ok(()), Err)))?;
        problems.finish()?;

        plan.index.last_key = plan.index.last_key.max(key);
        plan.commit.add(self.base.backoff_end(key).await?);
        let same_as = |old: &StoredPipeline| {
            let (tenants_sides, untuned) = (old.tenants_sides.clone(), old.untuned.clone());
            *old == StoredPipeline { tenants_sides, untuned, ..stored.clone() }
        };
        let outcome = match old {
            None => ApplyOutcome::Created,
            Some(old) if same_as(&old.stored) => ApplyOutcome::Unchanged,
            Some(_) => ApplyOutcome::Updated,
        };
        let is_written = old.is_none_or(|old| old.stored != stored);
        let new = PipelineRevision::new(stored, revision + u64::from(is_written));
        let changes = changes(old, &new);
        if is_written {
            let action = match outcome {
                ApplyOutcome::Created => "create",
                ApplyOutcome::Updated if old.is_some_and(|old| old.stored.retired) => "revive",
                ApplyOutcome::Updated => "edit",
                ApplyOutcome::Unchanged if trusts_addresses => "trust addresses",
                ApplyOutcome::Unchanged => "adopt tuning",
            };
            plan.commit.documents.extend(old.and_then(|old| old.schema_left_for(&new)));
            plan.commit.entries.push(new.audit_change(old, &changes, plan.caller, self.base.now(), action));
            plan.commit.documents.push(new.stored.write(&new.spec.slug, Expect::Any));
        }
        let slug = new.spec.slug.clone();
        let id = new.spec.id.clone().unwrap_or_default();
        let revision = new.revision;
        plan.saved.push(new);
        Ok(Applied {
            slug,
            id,
            outcome,
            revision,
            mapping_version,
            changes,
            restarts_position: outgrown.is_some(),
            trusts_addresses,
            kept_tuning,
        })
    }

    /// Decides whose the pipeline is, and fills in what an edit may leave out.
    fn identify(&self, spec: &mut PipelineSpec, old: Option<&PipelineRevision>, plan: &mut Plan<'_>) -> Result<()> {
        if old.is_some_and(|old| !plan.caller.sees(old.spec.tenant_name())) {
            return Err(Error::setting("slug", "this slug is taken; choose another"));
        }
        let old = old.map(|old| &*old.spec);
        let usual_tenant =
            old.map(PipelineSpec::tenant_name).or(plan.caller.tenant()).unwrap_or(PipelineSpec::DEFAULT_TENANT);
        let tenant = spec.tenant.get_or_insert_with(|| usual_tenant.to_owned());
        let old_id = old.and_then(|old| old.id.as_ref());
        let id = spec.id.get_or_insert_with(|| old_id.cloned().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));

        let mut problems = Problems::default();
        for (key, name) in [("slug", &spec.slug), ("tenant", tenant), ("id", id)] {
            problems.take(check_name(key, name))?;
        }
        problems.require(plan.slugs.insert(spec.slug.clone()), "slug", "two pipelines have this slug; rename one");
        let foreign = "you can only set up your own tenant's pipelines; remove this";
        problems.require(plan.caller.sees(tenant), "tenant", foreign);
        let fixed = "it cannot change; make a new pipeline under another slug";
        problems.require(old.is_none_or(|old| old.tenant_name() == tenant), "tenant", fixed);
        problems.require(old_id.is_none_or(|old| old == id), "id", fixed);
        let free = plan.ids.insert(id.clone()) && (old.is_some() || plan.snapshot.by_id(id).is_none());
        problems.require(free, "id", "another pipeline has this id; remove it to get a new one");

        spec.enabled = spec.enabled.or(Some(old.is_none_or(PipelineSpec::is_enabled)));
        spec.paused = spec.paused.or(Some(old.is_some_and(PipelineSpec::is_paused)));
        problems.finish()
    }
}

pub(super) fn stale_edit(slug: &str, expected: u64) -> Error {
    let message = match expected {
        0 => format!("a pipeline `{slug}` exists already; choose another slug"),
        _ => format!("somebody changed `{slug}` after revision {expected}; load it again and repeat your edit"),
    };
    Error::conflict(message)
}
