//! The pipelines, their mappings and the keys: what is stored of them, and the parts that are built from that.

mod addresses;
mod apply;
mod assemble;
mod changes;
mod difference;
mod followers;
mod key_changes;
mod keys;
mod logs;
mod mappings;
mod master_key;
mod pipelines;
mod renaming;
mod revision;
mod secrets;
mod selection;
#[cfg(feature = "signing")]
mod signing_keys;
mod snapshot;
mod tenant_keys;
mod transform;
mod tuning;
mod upgrade;

use std::collections::HashMap;
use std::sync::Arc;

use ipnet::IpNet;

pub use apply::{Applied, ApplyOptions, ApplyOutcome};
pub(crate) use assemble::MissingSecret;
pub use difference::Difference;
pub(crate) use difference::{differences, differences_in_text};
pub(crate) use followers::Progress;
use keys::{KeySources, Keys};
pub use mappings::MappingVersion;
pub use master_key::MasterRotation;
pub use pipelines::PipelineInfo;
pub(crate) use revision::{PipelineRevision, Runnable, StoredPipeline};
use secrets::Vault;
pub(crate) use secrets::drop_secrets;
use snapshot::Cache;
pub(crate) use snapshot::Snapshot;
pub(crate) use transform::{TransformError, Transformer};
pub use tuning::Tuning;
pub(crate) use tuning::check_ranges;

use super::base::Base;
use crate::plugin::Plugins;
use crate::task::retry_on_conflict;
use crate::{Pipeline, Result};

/// What the builder was told.
#[derive(Default)]
pub(crate) struct Setup {
    pub(super) plugins: Plugins,
    pub(super) vault: Vault,
    pub(super) keys: KeySources,
    pub(super) in_code: HashMap<String, Arc<dyn Pipeline>>,
    pub(super) allow_link_local: bool,
}

pub(crate) struct Catalog {
    base: Arc<Base>,
    pub(super) plugins: Plugins,
    pub(super) keys: Keys,
    /// The pipelines that this program implements, by slug.
    in_code: HashMap<String, Arc<dyn Pipeline>>,
    allow_link_local: bool,
    tenant_networks: Arc<[IpNet]>,
    cache: Cache,
}

impl Catalog {
    /// Brings the database and this process into step.
    pub(super) async fn open(base: Arc<Base>, setup: Setup, tenant_networks: Arc<[IpNet]>) -> Result<Self> {
        let Setup { plugins, vault, keys: sources, in_code, allow_link_local } = setup;
        let keys = Keys::new(vault);
        let catalog = Self { base, plugins, keys, in_code, allow_link_local, tenant_networks, cache: Cache::default() };
        catalog.load_keys(sources).await?;
        retry_on_conflict(|| async { catalog.upgrade(&*catalog.snapshot().await?).await }).await?;
        catalog.save_pipelines_in_code().await?;
        catalog.snapshot().await?;
        Ok(catalog)
    }
}
