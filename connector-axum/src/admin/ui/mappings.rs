//! The versions of a pipeline's mapping, and going back to one.

use askama::Template;
use connector_core::engine::{Difference, MappingVersion};
use connector_core::{Error, ErrorKind};

use super::pipeline::Heading;
use super::trial::{self, Tried};
use super::visit::{PageResult, Visit};
use super::{health, words};

/// Each version that is shown costs a comparison.
const VERSIONS: usize = 20;

#[derive(Template)]
#[template(path = "pipeline/mappings.html")]
struct Mappings<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    /// Newest first, each with what it changed.
    versions: Vec<(MappingVersion, Vec<Difference>)>,
}

pub(super) async fn show(visit: Visit) -> PageResult {
    let pipeline = Heading::of(&visit).await?;
    let spec = &pipeline.info.spec;
    let mut versions = Vec::new();
    let connector = visit.connector.for_tenant(spec.tenant_name());
    let profile = spec.mapping.as_ref().and_then(|mapping| mapping.profile.as_ref()).unwrap_or(&spec.slug);
    for mapping in connector.mapping_versions(profile).await?.into_iter().rev().take(VERSIONS) {
        let changes = match mapping.version {
            ..=1 => Vec::new(),
            version => connector.compare_mappings(profile, version - 1, version).await?,
        };
        versions.push((mapping, changes));
    }
    visit.show(&Mappings { visit: &visit, pipeline, versions })
}

#[derive(Template)]
#[template(path = "pipeline/revert.html")]
struct Revert<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    version: u32,
    changes: Vec<Difference>,
    tried: Option<Tried>,
}

/// Shows what going back would change, and what it would make of the stored records.
pub(super) async fn ask(visit: Visit) -> PageResult {
    let pipeline = Heading::of(&visit).await?;
    let version = visit.field("version")?.unwrap_or_default();
    let (spec, changes) = visit.connector.preview_revert(visit.slug(), version).await?;
    let tried = Some(trial::on_stored(&visit, &spec).await?);
    visit.show(&Revert { visit: &visit, pipeline, version, changes, tried })
}

pub(super) async fn revert(visit: Visit) -> PageResult {
    let (version, revision) =
        (visit.field("version")?.unwrap_or_default(), visit.field("revision")?.unwrap_or_default());
    if visit.connector.pipeline(visit.slug()).await?.revision != revision {
        return Err(Error::new(
            ErrorKind::Conflict,
            "somebody has changed the pipeline since. This page now shows what going back would undo",
        ));
    }
    visit.connector.revert_mapping_at(visit.slug(), version, revision).await?;
    visit.finish(&visit.below_pipeline("/mappings"), format!("It now uses version {version}."))
}
