//! Mapping profiles: named, with versions that never change.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Catalog;
use super::revision::PipelineRevision;
use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, Versioned};
use crate::model::{MappingSpec, PipelineSpec, PluginSpec, Timestamp, check_name};
use crate::store::{Commit, DocumentWrite, Expect};
use crate::task::retry_on_conflict;
use crate::{Error, Result};

/// One version of a mapping profile. A pipeline's own mapping is the profile that is named after its slug.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MappingVersion {
    /// Whose it is.
    pub tenant: String,
    /// The profile's name.
    pub profile: String,
    /// Counts from 1.
    pub version: u32,
    /// The mapper's kind and settings.
    pub definition: PluginSpec,
    /// Who registered it.
    pub author: String,
    /// When.
    pub created_at: Timestamp,
}

impl DocumentType for MappingVersion {
    const KIND: &str = "mapping";
}

/// Padded, so that the order of keys is the order of versions.
fn document_key(tenant: &str, profile: &str, version: u32) -> String {
    format!("{tenant}/{profile}/{version:010}")
}

/// The schema under which a pipeline last ran one version. It describes what that version makes, so they go back together.
#[derive(Serialize, Deserialize)]
struct LastSchema(Option<serde_json::Value>);

impl DocumentType for LastSchema {
    const KIND: &str = "last schema";
}

impl PipelineRevision {
    fn schema_key(&self, version: u32) -> String {
        let named = self.spec.mapping.as_ref().and_then(|mapping| mapping.profile.as_deref());
        format!("{}/{}/{version}", self.key, named.unwrap_or(&self.spec.slug))
    }

    /// What to write if the next revision has another mapping.
    pub(super) fn schema_left_for(&self, next: &Self) -> Option<DocumentWrite> {
        let is_left = self.spec.mapping.is_some() && self.spec.mapping != next.spec.mapping;
        is_left.then(|| {
            LastSchema(self.spec.schema.clone()).write(self.schema_key(self.stored.mapping_version), Expect::Any)
        })
    }
}

impl Catalog {
    pub(crate) async fn register_mapping(&self, caller: &Caller, profile: &str, definition: PluginSpec) -> Result<u32> {
        check_name("profile", profile)?;
        let tenant = self.profile_tenant(caller, profile).await?;
        check_name("tenant", &tenant)?;
        let context = self.build_context(&PipelineSpec::default(), caller);
        self.plugins.mappers.build(&definition.kind, &definition.settings, &context)?;
        retry_on_conflict(|| async {
            let latest = self.versions_of(&tenant, profile).await?.pop();
            if let Some(same) = latest.as_ref().filter(|latest| latest.definition == definition) {
                return Ok(same.version);
            }
            let (version, write) = self.next_version(caller, &tenant, profile, latest.as_ref(), definition.clone());
            let entry = caller.audit(self.base.now(), "register mapping", format!("{profile} version {version}"));
            self.base.commit(Commit::of([write]).with_entry(entry)).await.map(|()| version)
        })
        .await
    }

    pub(crate) async fn mapping_profiles(&self, caller: &Caller) -> Result<Vec<MappingVersion>> {
        let prefix = caller.tenant().map(|tenant| format!("{tenant}/")).unwrap_or_default();
        let mut latest = BTreeMap::new();
        for Versioned { value, .. } in self.base.documents::<MappingVersion>(&prefix).await? {
            latest.insert((value.tenant.clone(), value.profile.clone()), value);
        }
        Ok(latest.into_values().collect())
    }

    pub(crate) async fn mapping_versions(&self, caller: &Caller, profile: &str) -> Result<Vec<MappingVersion>> {
        self.versions_of(&self.profile_tenant(caller, profile).await?, profile).await
    }

    pub(crate) async fn mapping_version(&self, caller: &Caller, profile: &str, version: u32) -> Result<MappingVersion> {
        let found =
            self.base.value(document_key(&self.profile_tenant(caller, profile).await?, profile, version)).await?;
        found.ok_or_else(|| Error::not_found(no_version(profile, version)))
    }

    /// The pipeline's settings, as going back to this version would make them.
    pub(crate) async fn on_mapping_version(&self, caller: &Caller, slug: &str, version: u32) -> Result<PipelineSpec> {
        let pipeline = self.find(caller, slug).await?;
        if pipeline.stored.from_code.is_some() {
            return Err(Error::conflict(format!("`{slug}` is implemented in code; change it there")));
        }
        let mut spec = PipelineSpec::clone(&pipeline.spec);
        let named = pipeline.spec.mapping.as_ref().and_then(|mapping| mapping.profile.as_deref());
        let owner = caller.for_tenant(spec.tenant_name());
        let wanted = self.mapping_version(&owner, named.unwrap_or(slug), version).await?;
        spec.mapping = Some(named.map_or_else(|| wanted.definition.into(), |name| MappingSpec::profile(name, version)));
        if version != pipeline.stored.mapping_version
            && let Some(LastSchema(schema)) = self.base.value(pipeline.schema_key(version)).await?
        {
            spec.schema = schema;
        }
        Ok(spec)
    }

    pub(crate) async fn revert_mapping(
        &self,
        caller: &Caller,
        slug: &str,
        version: u32,
        seen: Option<u64>,
    ) -> Result<()> {
        let PipelineSpec { mapping, schema, .. } = self.on_mapping_version(caller, slug, version).await?;
        self.amend(caller, slug, "revert mapping", seen, |stored| {
            (stored.spec.mapping, stored.spec.schema, stored.mapping_version) =
                (mapping.clone(), schema.clone(), version);
            Ok(())
        })
        .await
    }

    /// The version that these settings use. A mapping written in place that has changed is added to the commit.
    pub(super) async fn version_mapping(
        &self,
        caller: &Caller,
        spec: &PipelineSpec,
        old: Option<&PipelineRevision>,
        commit: &mut Commit,
    ) -> Result<u32> {
        let Some(mapping) = &spec.mapping else { return Ok(0) };
        if let Some(old) = old.filter(|old| old.spec.mapping == spec.mapping) {
            return Ok(old.stored.mapping_version);
        }
        let Some(kind) = mapping.kind.clone() else { return Ok(mapping.version.unwrap_or(0)) };
        let tenant = spec.tenant_name();
        let definition = PluginSpec { kind, settings: mapping.settings.clone() };
        let latest = self.versions_of(tenant, &spec.slug).await?.pop();
        let (version, write) = self.next_version(caller, tenant, &spec.slug, latest.as_ref(), definition);
        commit.documents.push(write);
        Ok(version)
    }

    /// The mapper that a pipeline's `mapping` stands for. The keys in an error are relative to it.
    pub(super) async fn mapping_definition(&self, tenant: &str, mapping: &MappingSpec) -> Result<PluginSpec> {
        match mapping {
            MappingSpec { kind: Some(kind), profile: None, version: None, settings } => {
                Ok(PluginSpec { kind: kind.clone(), settings: settings.clone() })
            }
            MappingSpec { kind: None, profile: Some(profile), version: Some(version), settings }
                if settings.0.is_empty() =>
            {
                let found = self.base.value::<MappingVersion>(document_key(tenant, profile, *version)).await?;
                found.map(|it| it.definition).ok_or_else(|| Error::setting("profile", no_version(profile, *version)))
            }
            _ => Err(Error::setting("", "give either a `kind` with its keys, or just `profile` and `version`")),
        }
    }

    async fn profile_tenant(&self, caller: &Caller, profile: &str) -> Result<String> {
        let pipeline = self.snapshot().await?.by_slug(profile).cloned();
        let tenant = caller.tenant().or(pipeline.as_ref().map(|pipeline| pipeline.spec.tenant_name()));
        Ok(tenant.unwrap_or(PipelineSpec::DEFAULT_TENANT).to_owned())
    }

    async fn versions_of(&self, tenant: &str, profile: &str) -> Result<Vec<MappingVersion>> {
        Ok(self.base.documents(&format!("{tenant}/{profile}/")).await?.into_iter().map(|found| found.value).collect())
    }

    fn next_version(
        &self,
        caller: &Caller,
        tenant: &str,
        profile: &str,
        latest: Option<&MappingVersion>,
        definition: PluginSpec,
    ) -> (u32, DocumentWrite) {
        let version = latest.map_or(1, |latest| latest.version + 1);

        let new = MappingVersion {
            tenant: tenant.to_owned(),
            profile: profile.to_owned(),
            version,
            definition,
            author: caller.actor().to_owned(),
            created_at: self.base.now(),
        };
        (version, new.write(document_key(tenant, profile, version), Expect::Revision(0)))
    }
}

fn no_version(profile: &str, version: u32) -> String {
    format!("no version {version} of a mapping `{profile}` is registered; list its versions, or register it first")
}
