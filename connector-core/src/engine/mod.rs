//! The [`Connector`] handle, with what its methods take and return.

mod addresses;
mod apply;
mod assemble;
mod audit;
mod builder;
mod catalog;
mod correct;
mod deliver;
mod difference;
mod discard;
mod disputes;
mod documents;
mod draft;
mod drift;
mod erase;
mod fetch;
mod gate;
mod gauges;
mod intake;
mod keys;
mod lease;
mod logs;
mod mappings;
mod moves;
mod outbox;
mod pipelines;
mod preview;
mod push;
mod records;
mod redaction;
mod release;
mod replay;
mod report;
mod retention;
mod shape;
mod status;
mod successors;
mod tokens;
mod trace;
mod upgrade;
mod walk;
mod webhook;
mod workers;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub use apply::{Applied, ApplyOptions, ApplyOutcome};
pub use audit::AuditEntry;
pub use builder::Builder;
pub use deliver::{CallRecord, DeliveryReport};
pub use difference::Difference;
pub use draft::{Draft, FieldChange, Trial, TrialFailure};
pub use erase::{EraseOptions, Erased, Held};
pub use fetch::{Checked, FetchRun, Finding, RunKind, RunOutcome, Withdrawn};
pub use gate::Gate;
pub use keys::MasterRotation;
pub use logs::Logged;
pub use mappings::MappingVersion;
pub use moves::Step;
pub use pipelines::{PipelineInfo, Tuning};
pub use preview::{Preview, Previewed};
pub use push::{Pushes, Upload};
pub use records::Paging;
pub use redaction::{Redaction, ReleasePreview};
pub use release::{Decision, ReleasePolicy};
pub use replay::{ReplayOptions, Replayed};
pub use report::{Report, ReportFormat, ReportScope};
pub use status::Status;
pub use tokens::{AccessRole, Identity, TokenInfo, random_token};
pub use trace::{Content, Trace};
pub use webhook::{Address, RefusedRequest};
pub use workers::{Roles, Workers};

use self::catalog::secrets::Vault;
use crate::model::{Limits, Timestamp};
use crate::plugin::{Kind, Plugins};
use crate::rules::Now;
use crate::task::lock;
use crate::{Clock, Error, ErrorKind, Pipeline, Result, Store};

/// The way to everything that the connector does. It is cheap to clone.
///
/// The handle that [`Builder::build`] returns is the deployment's administrator. Narrow it with
/// [`for_tenant`](Self::for_tenant) before a tenant uses it.
#[derive(Clone)]
pub struct Connector {
    shared: Arc<Shared>,
    tenant: Option<Arc<str>>,
    actor: Option<Arc<str>>,
    /// It acts for somebody who belongs to no tenant, even if it has since been narrowed to one.
    is_staff: bool,
}

/// What all the handles of one connector share.
struct Shared {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    /// The last reading by which waits were judged.
    watched: Mutex<Now>,
    plugins: Plugins,
    vault: Vault,
    keys: keys::Keys,
    limits: Limits,
    allow_link_local: bool,
    tenant_networks: Arc<[ipnet::IpNet]>,
    in_code: HashMap<String, Arc<dyn Pipeline>>,
    release_policy: Option<Arc<dyn ReleasePolicy>>,
    catalog: catalog::Catalog,
    intake: intake::Queues,
    refusals: webhook::RefusalBudget,
    wakes: workers::Wakes,
}

impl Connector {
    /// Starts to set up a connector on this store.
    pub fn builder(store: impl Store) -> Builder {
        Builder::new(Arc::new(store))
    }

    /// A handle that sees and touches only this tenant's pipelines. A narrowed handle cannot be widened or moved.
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        // No tenant can be named "", so asking a narrowed handle for another tenant yields one that sees nothing.
        let tenant = if self.sees(tenant) { tenant } else { "" };
        Self { tenant: Some(tenant.into()), ..self.clone() }
    }

    /// A handle whose acts go into the audit log under this name. What it views is logged as well.
    #[must_use]
    pub fn acting_as(&self, actor: &str) -> Self {
        Self { actor: Some(actor.into()), ..self.clone() }
    }

    /// The tenant that this handle is narrowed to.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Every kind of plugin that this process has.
    pub fn kinds(&self) -> Vec<Kind> {
        self.shared.plugins.kinds().cloned().collect()
    }

    /// The bounds on input.
    pub fn limits(&self) -> Limits {
        self.shared.limits
    }

    /// The present moment, by the connector's clock.
    pub fn now(&self) -> Timestamp {
        self.shared.clock.now()
    }

    /// Fails while the database is away.
    pub async fn ready(&self) -> Result<()> {
        self.snapshot().await.map(drop)
    }

    /// The present moment, for judging a wait.
    fn watch(&self) -> Now {
        let mut last = lock(&self.shared.watched);
        *last = last.then(self.now());
        *last
    }

    fn store(&self) -> &dyn Store {
        &*self.shared.store
    }

    fn sees(&self, tenant: &str) -> bool {
        self.tenant().is_none_or(|own| own == tenant)
    }

    fn require_administrator(&self, act: &str) -> Result<()> {
        match self.tenant {
            None => Ok(()),
            Some(_) => Err(Error::new(ErrorKind::Forbidden, format!("only the deployment's administrator may {act}"))),
        }
    }
}

impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connector").field("tenant", &self.tenant).field("actor", &self.actor).finish_non_exhaustive()
    }
}
