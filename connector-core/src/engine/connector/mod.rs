//! The public handle. A method checks the caller's role, and calls one service.

mod access;
mod acts;
mod builder;
mod intake;
mod keys;
mod pipelines;
mod reads;
mod workers;

use std::sync::Arc;

pub use builder::Builder;
pub use workers::{Roles, Workers};

use super::access::{AccessRole, AccessService, Caller, Redact};
use super::admin::AdminService;
use super::base::Base;
use super::catalog::{Catalog, PipelineRevision};
use super::delivery::DeliveryService;
use super::intake::IntakeService;
use crate::model::{Limits, Timestamp};
use crate::plugin::Kind;
use crate::{Result, Store};

/// The way to everything that the connector does. It is cheap to clone.
///
/// The handle that [`Builder::build`] returns is the deployment's administrator. Narrow it with
/// [`on_behalf_of`](Self::on_behalf_of) or [`for_tenant`](Self::for_tenant) before somebody else uses it.
#[derive(Clone)]
pub struct Connector {
    caller: Caller,
    base: Arc<Base>,
    access: AccessService,
    catalog: Arc<Catalog>,
    intake: Arc<IntakeService>,
    delivery: Arc<DeliveryService>,
}

impl Connector {
    /// Starts to set up a connector on this store.
    pub fn builder(store: impl Store) -> Builder {
        Builder::new(Arc::new(store))
    }

    /// Every kind of plugin that this process has.
    pub fn kinds(&self) -> Vec<Kind> {
        self.catalog.plugins.kinds().cloned().collect()
    }

    /// The bounds on input.
    pub fn limits(&self) -> Limits {
        self.base.limits
    }

    /// The present moment, by the connector's clock.
    pub fn now(&self) -> Timestamp {
        self.base.now()
    }

    /// Fails while the database is away.
    pub async fn ready(&self) -> Result<()> {
        self.catalog.snapshot().await.map(drop)
    }

    fn admin(&self, role: AccessRole) -> Result<AdminService<'_>> {
        let Self { caller, base, catalog, intake, delivery, .. } = self;
        Ok(AdminService { caller: caller.require(role)?, base, catalog, intake, delivery })
    }

    async fn find(&self, slug: &str) -> Result<Arc<PipelineRevision>> {
        self.catalog.find(&self.caller, slug).await
    }

    /// As much of what was read as the caller may see.
    fn visible<T: Redact>(&self, read: Result<T>) -> Result<T> {
        read.map(|value| self.caller.visible(value))
    }
}

debug_only!(Connector { caller });
