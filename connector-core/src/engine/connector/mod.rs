//! The public handle. A method checks the caller's role, and calls one service.

mod access;
mod acts;
mod alerts;
mod builder;
mod following;
mod intake;
mod keys;
mod left;
mod pipelines;
mod reads;
mod uploads;
mod workers;

use std::sync::Arc;

pub use builder::Builder;
pub use following::Events;
pub use left::Left;
pub use workers::{Roles, Workers};

use super::access::{AccessRole, AccessService, Caller, Redact};
use super::admin::AdminService;
use super::alerts::AlertService;
use super::base::{Base, WAIT_FOR_ROOM};
use super::catalog::{Catalog, PipelineRevision};
use super::delivery::DeliveryService;
use super::intake::IntakeService;
use crate::memory::Room;
use crate::model::{Limits, Timestamp};
use crate::plugin::Kind;
use crate::{Error, Result, Store};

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
    alerts: Arc<AlertService>,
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

    /// Fails while the database is away, or this process's writes to it keep failing.
    pub async fn ready(&self) -> Result<()> {
        self.catalog.snapshot().await?;
        self.base.write_fault().await.map_or(Ok(()), |fault| Err(Error::unavailable(fault.reason)))
    }

    /// Tries a write that changes nothing, so that a process which has made none can tell of a full disk in a status.
    pub async fn probe_writes(&self) {
        // A disk that is too full for a payload still takes a few bytes.
        self.base.probe_writes(256 << 10).await;
    }

    /// Takes this many bytes of the memory budget, for an upload or a download that your own HTTP layer holds.
    ///
    /// It is `Unavailable` after a wait of 30 seconds. Hold one for each request.
    pub async fn make_room(&self, bytes: usize) -> Result<Room> {
        let mut room = self.base.memory.bodies.room().waiting_at_most(WAIT_FOR_ROOM);
        room.resize(bytes).await.map(|()| room)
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
