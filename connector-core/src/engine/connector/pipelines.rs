//! Setting pipelines and mappings up, and trying them.

use super::Connector;
use crate::Result;
use crate::engine::access::AccessRole::{Admin, Operator};
use crate::engine::access::AuditEntry;
use crate::engine::admin::{Checked, Draft, Preview, Previewed, Trial};
use crate::engine::base::Logged;
use crate::engine::catalog::{Applied, ApplyOptions, Difference, MappingVersion, PipelineInfo, Tuning, differences};
use crate::model::{PipelineSpec, PluginSpec, RecordFilter};

impl Connector {
    /// Creates a pipeline, or updates the one with this slug.
    ///
    /// A setting that an operator has [tuned](Self::tune) stays so, until what you apply changes that setting.
    pub async fn apply(&self, spec: PipelineSpec) -> Result<Applied> {
        Ok(self.apply_all(&[spec], ApplyOptions::default()).await?.remove(0))
    }

    /// Creates or updates pipelines, all or none. Saving a pipeline, even unchanged, ends its back-off.
    pub async fn apply_all(&self, specs: &[PipelineSpec], options: ApplyOptions) -> Result<Vec<Applied>> {
        self.admin(Operator)?.apply(specs, options).await
    }

    /// One pipeline.
    pub async fn pipeline(&self, slug: &str) -> Result<PipelineInfo> {
        Ok((&*self.find(slug).await?).into())
    }

    /// Who has changed what in a pipeline after this revision: the latest 20 acts, oldest first.
    pub async fn changes_since(&self, slug: &str, revision: u64) -> Result<Vec<Logged<AuditEntry>>> {
        self.catalog.changes_since(self.caller.require(Operator)?, slug, revision).await
    }

    /// Every pipeline that this handle sees, in the order of their slugs.
    pub async fn pipelines(&self) -> Result<Vec<PipelineInfo>> {
        Ok(self.catalog.visible(&self.caller).await?.iter().map(|pipeline| (&**pipeline).into()).collect())
    }

    /// Stops fetching and delivery. What is pushed is still stored.
    pub async fn pause(&self, slug: &str) -> Result<()> {
        self.catalog.switch(self.caller.require(Operator)?, slug, "pause", |spec| spec.paused = Some(true)).await
    }

    /// Ends a pause, and any back-off.
    pub async fn resume(&self, slug: &str) -> Result<()> {
        self.catalog.switch(self.caller.require(Operator)?, slug, "resume", |spec| spec.paused = Some(false)).await
    }

    /// Accepts and fetches again.
    pub async fn enable(&self, slug: &str) -> Result<()> {
        self.catalog.switch(self.caller.require(Operator)?, slug, "enable", |spec| spec.enabled = Some(true)).await
    }

    /// Stops accepting and fetching. The backlog is still delivered.
    pub async fn disable(&self, slug: &str) -> Result<()> {
        self.catalog.switch(self.caller.require(Operator)?, slug, "disable", |spec| spec.enabled = Some(false)).await
    }

    /// Changes how fast a pipeline works, also one that is implemented in code. With a revision, only if it is at that.
    pub async fn tune(&self, slug: &str, tuning: &Tuning, revision: Option<u64>) -> Result<()> {
        self.catalog.tune(self.caller.require(Operator)?, slug, tuning, revision).await
    }

    /// Takes a pipeline out of use: its secrets are dropped, and its history stays. Refuses while records are unsettled.
    pub async fn retire(&self, slug: &str) -> Result<()> {
        self.admin(Admin)?.retire(slug).await
    }

    /// Builds settings, saved or not, to try them on samples. Its verifier and logins are left unchecked.
    pub async fn preview(&self, spec: &PipelineSpec) -> Result<Preview> {
        self.admin(Operator)?.preview(spec).await
    }

    /// Asks a saved pipeline's source for its first page, and reads that with `preview`. Nothing is stored, the position
    /// stays, and the view is audited. It works while the pipeline is paused.
    pub async fn preview_source(&self, slug: &str, preview: &Preview) -> Result<Vec<Previewed>> {
        let (sources, _room) = self.intake.first_page(self.caller.require(Operator)?, slug).await?;
        let mut records = Vec::new();
        for source in sources {
            records.extend(preview.read_source(source, self.base.limits.payload_bytes).await?);
        }
        Ok(records)
    }

    /// Tries a draft on the newest records that match, at most `limit` of them. Nothing is saved or sent.
    ///
    /// The result holds sample values, so the view is audited.
    pub async fn try_draft(&self, slug: &str, draft: &Draft, filter: &RecordFilter, limit: usize) -> Result<Trial> {
        self.admin(Operator)?.trial(slug, draft, filter, limit).await
    }

    /// Tries the source's login and the receiver. It takes no record, and sends none.
    pub async fn check(&self, slug: &str) -> Result<Checked> {
        self.admin(Operator)?.check(slug).await
    }

    /// Registers the next version of a profile, unless the latest is the same, and returns its number.
    ///
    /// The profile belongs to this handle's tenant, or else to `default`.
    pub async fn register_mapping(&self, profile: &str, definition: PluginSpec) -> Result<u32> {
        self.catalog.register_mapping(self.caller.require(Operator)?, profile, definition).await
    }

    /// The latest version of each profile that this handle sees, by tenant and name.
    pub async fn mapping_profiles(&self) -> Result<Vec<MappingVersion>> {
        self.catalog.mapping_profiles(&self.caller).await
    }

    /// The versions of a profile, or of the pipeline with that slug, oldest first.
    pub async fn mapping_versions(&self, profile: &str) -> Result<Vec<MappingVersion>> {
        self.catalog.mapping_versions(&self.caller, profile).await
    }

    /// One version of a profile.
    pub async fn mapping_version(&self, profile: &str, version: u32) -> Result<MappingVersion> {
        self.catalog.mapping_version(&self.caller, profile, version).await
    }

    /// What changed from one version of a profile to another.
    pub async fn compare_mappings(&self, profile: &str, from: u32, to: u32) -> Result<Vec<Difference>> {
        let from = self.mapping_version(profile, from).await?;
        let to = self.mapping_version(profile, to).await?;
        Ok(differences(Some(&from.definition), &to.definition))
    }

    /// Puts a pipeline back on another version of its own mapping, or of the profile that it uses, and on the schema
    /// under which it last ran that version.
    pub async fn revert_mapping(&self, slug: &str, version: u32) -> Result<()> {
        self.catalog.revert_mapping(self.caller.require(Operator)?, slug, version, None).await
    }

    /// As [`revert_mapping`](Self::revert_mapping), only if the pipeline is at this revision.
    pub async fn revert_mapping_at(&self, slug: &str, version: u32, revision: u64) -> Result<()> {
        self.catalog.revert_mapping(self.caller.require(Operator)?, slug, version, Some(revision)).await
    }

    /// The settings that [`revert_mapping`](Self::revert_mapping) would leave, and how they differ from today's.
    pub async fn preview_revert(&self, slug: &str, version: u32) -> Result<(PipelineSpec, Vec<Difference>)> {
        let reverted = self.catalog.on_mapping_version(self.caller.require(Operator)?, slug, version).await?;
        let changes = differences(Some(&*self.find(slug).await?.spec), &reverted);
        Ok((reverted, changes))
    }
}
