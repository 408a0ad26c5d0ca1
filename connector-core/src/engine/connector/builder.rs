use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Connector;
use crate::alert::Notifier;
use crate::builtin::{FnDeliverer, FnMapper};
use crate::clock::SystemClock;
use crate::deliverer::Taken;
use crate::engine::access::{AccessService, Caller};
use crate::engine::alerts::{AlertService, AlertSettings};
use crate::engine::base::Base;
use crate::engine::catalog::{Catalog, Setup};
use crate::engine::delivery::{DeliveryService, ReleasePolicy};
use crate::engine::intake::IntakeService;
use crate::model::{Failure, Limits, PipelineSpec};
use crate::plugin::{BuildContext, NoSettings};
use crate::secret::{MasterKey, SecretStore};
use crate::signer::Signer;
use crate::splitter::Splitter;
use crate::verifier::Verifier;
use crate::{Authenticator, Clock, Deliverer, Delivery, Error, Mapper, Pipeline, Result, Store, Transport};

/// Sets up a [`Connector`]. The built-in kinds are there already; one of yours with the same name replaces it.
#[must_use]
pub struct Builder {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    setup: Setup,
    limits: Limits,
    tenant_networks: Vec<String>,
    release_policy: Option<Arc<dyn ReleasePolicy>>,
    pub(super) alerts: AlertSettings,
    pub(super) notifiers: Vec<(String, BuildNotifier)>,
}

type BuildNotifier = Box<dyn FnOnce(&BuildContext) -> Result<Arc<dyn Notifier>> + Send + Sync>;

macro_rules! kinds {
    ($($method:ident: $role:ident,)*) => {$(
        #[doc = concat!("Registers a kind of [`", stringify!($role), "`] that settings can name. See [`crate::plugin`].")]
        pub fn $method<S: DeserializeOwned + JsonSchema, P: $role>(
            mut self,
            kind: &str,
            build: impl Fn(S, &BuildContext) -> Result<P> + Send + Sync + 'static,
        ) -> Self {
            self.setup.plugins.$method(kind, build);
            self
        }
    )*};
}

impl Builder {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            clock: Arc::new(SystemClock),
            setup: Setup { plugins: crate::builtin::plugins(), ..Setup::default() },
            limits: Limits::default(),
            tenant_networks: Vec::new(),
            release_policy: None,
            alerts: AlertSettings::default(),
            notifiers: Vec::new(),
        }
    }

    kinds! {
        transport: Transport,
        verifier: Verifier,
        authenticator: Authenticator,
        splitter: Splitter,
        mapper: Mapper,
        deliverer: Deliverer,
    }

    /// Registers a function as a kind of deliverer. It gets one record a call, read as a `T`.
    ///
    /// Each call works on a clone of what the function captures, so put what calls share in an `Arc`. A call can be
    /// dropped half way, as any [`Deliverer`]'s can.
    pub fn deliver_fn<T, Done>(
        self,
        kind: &str,
        deliver: impl FnOnce(Delivery<T>) -> Done + Clone + Send + Sync + 'static,
    ) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        Done: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let alone = |mut batch: Vec<Delivery<T>>| async move { Ok(vec![deliver(batch.remove(0)).await]) };
        self.deliverer(kind, move |_: NoSettings, _| Ok(FnDeliverer::new(alone.clone(), 1)))
    }

    /// As [`deliver_fn`](Self::deliver_fn), for up to `batch_size` records a call.
    ///
    /// The function fails the call as a whole, or gives an outcome for each record, in order.
    ///
    /// ```
    /// use connector_core::{Connector, Delivery, Failure, Json};
    /// # #[derive(Clone)] struct Bank;
    /// # impl Bank { async fn pay(&self, _: &[Delivery<Json>]) -> std::io::Result<Vec<Option<String>>> { Ok(vec![]) } }
    /// # async fn set_up(store: connector_sqlite::SqlStore, bank: Bank) {
    /// let builder = Connector::builder(store).deliver_batch_fn("bank", async move |batch: Vec<Delivery<Json>>| {
    ///     let transfers = bank.pay(&batch).await.map_err(Failure::retry)?;
    ///     Ok(transfers.into_iter().map(|id| id.ok_or(Failure::dead("there is no such account"))).collect())
    /// });
    /// # }
    /// ```
    pub fn deliver_batch_fn<T, R, Done>(
        self,
        kind: &str,
        deliver: impl FnOnce(Vec<Delivery<T>>) -> Done + Clone + Send + Sync + 'static,
    ) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        R: Taken,
        Done: Future<Output = Result<Vec<Result<R, Failure>>, Failure>> + Send + 'static,
    {
        self.deliverer(kind, move |_: NoSettings, _| Ok(FnDeliverer::new(deliver.clone(), usize::MAX)))
    }

    /// Registers a function as a kind of [`Mapper`], whose contract it keeps. It gets each record read as a `T`.
    ///
    /// A field that `T` lacks is left out, and a [`Json`](crate::Json) field keeps its digits.
    pub fn map_fn<T: DeserializeOwned + 'static, Mapped: Serialize>(
        self,
        kind: &str,
        map: impl Fn(T) -> Result<Mapped, Box<dyn std::error::Error + Send + Sync>> + Send + Sync + 'static,
    ) -> Self {
        let map = Arc::new(map);
        self.mapper(kind, move |_: NoSettings, _| {
            let map = map.clone();
            Ok(FnMapper::new(move |record| map(record)))
        })
    }

    /// Adds a pipeline that is implemented in code. It is saved when the connector is built.
    pub fn pipeline(mut self, pipeline: impl Pipeline) -> Self {
        self.setup.in_code.insert(pipeline.spec().slug, Arc::new(pipeline));
        self
    }

    /// Lets settings refer to secrets as `{ NAME: ... }`.
    pub fn secret_store(mut self, name: &str, store: impl SecretStore) -> Self {
        self.setup.vault.add_store(name, Arc::new(store));
        self
    }

    /// Keeps the master key and the signing key in this folder, and makes them there if the database has none yet.
    ///
    /// Only their owner can read the files. A kind of key that is given by [`master_key`](Self::master_key) or
    /// [`signing_key`](Self::signing_key) is neither looked for nor made there.
    pub fn keys_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.setup.keys.folder = Some(folder.into());
        self
    }

    /// Encrypts stored secrets with this key.
    ///
    /// Ahead of a rotation, give the new key and then the old: the database says which is in force.
    pub fn master_key(mut self, key: MasterKey) -> Self {
        self.setup.keys.master.push(key);
        self
    }

    /// Signs deliveries with this key, unless a pipeline has its own.
    ///
    /// Ahead of a rotation, give the new key and then the old: the database says which is in force.
    pub fn signing_key(mut self, key: impl Signer) -> Self {
        self.setup.keys.signing.push(Arc::new(key));
        self
    }

    /// Uses the keys that are in the folder of [`keys_in`](Self::keys_in), but makes none there.
    pub fn make_no_keys(mut self) -> Self {
        self.setup.keys.make_none = true;
        self
    }

    /// Builds even if this process lacks the keys that are in force, so that lost ones can be replaced.
    /// Whatever needs a missing key still fails.
    pub fn allow_missing_keys(mut self) -> Self {
        self.setup.keys.allow_missing = true;
        self
    }

    /// Has this policy decide on the held records of exports.
    pub fn release_policy(mut self, policy: impl ReleasePolicy) -> Self {
        self.release_policy = Some(Arc::new(policy));
        self
    }

    /// Uses this clock in place of the system's.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Sets the bounds on input.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Lets outgoing calls reach link-local addresses, where cloud hosts keep their credentials.
    pub fn allow_link_local(mut self, allow: bool) -> Self {
        self.setup.allow_link_local = allow;
        self
    }

    /// Lets the addresses that tenants choose be in these loopback or private ranges, such as `10.20.0.0/16`.
    pub fn tenant_networks(mut self, ranges: impl IntoIterator<Item = impl ToString>) -> Self {
        self.tenant_networks.extend(ranges.into_iter().map(|range| range.to_string()));
        self
    }

    /// Checks the keys against the database, and saves the pipelines that are implemented in code.
    pub async fn build(self) -> Result<Connector> {
        if self.limits.depth > Limits::DEEPEST {
            return Err(Error::setting("limits.depth", format!("it can be at most {}", Limits::DEEPEST)));
        }
        let admin_url = &self.alerts.admin_url;
        if !admin_url.is_empty()
            && !url::Url::parse(admin_url).is_ok_and(|url| url.has_host() && url.password().is_none())
        {
            return Err(Error::setting("admin_url", "write it like https://connector.example, with no password"));
        }
        let base = Arc::new(Base::new(self.store, self.clock, self.limits));
        let tenant_networks = self.tenant_networks.iter().map(|range| network(range.trim())).collect::<Result<_>>()?;
        let catalog = Arc::new(Catalog::open(base.clone(), self.setup, tenant_networks).await?);
        let (mut alerts, context) = (self.alerts, catalog.build_context(&PipelineSpec::default(), &Caller::PROGRAM));
        for (name, build) in self.notifiers {
            let notifier = build(&context).map_err(|error| error.under(&format!("alerts.{name}")))?;
            alerts.notifiers.insert(name, notifier);
        }
        Ok(Connector {
            alerts: Arc::new(AlertService::new(base.clone(), alerts)),
            caller: Caller::PROGRAM,
            access: AccessService { base: base.clone() },
            intake: Arc::new(IntakeService::new(base.clone(), catalog.clone())),
            delivery: Arc::new(DeliveryService::new(base.clone(), catalog.clone(), self.release_policy)),
            base,
            catalog,
        })
    }
}

fn network(range: &str) -> Result<IpNet> {
    range.parse().or_else(|_| range.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        Error::setting("", format!("`{range}` among the tenant networks is no range; write it like 10.20.0.0/16"))
    })
}
