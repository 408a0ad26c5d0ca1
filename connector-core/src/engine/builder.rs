use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::catalog::secrets::Vault;
use super::keys::KeySources;
use super::{Connector, ReleasePolicy, Shared};
use crate::builtin::FnDeliverer;
use crate::clock::SystemClock;
use crate::model::{Failure, Limits};
use crate::plugin::{BuildContext, NoSettings, Plugins};
use crate::secret::SecretStore;
use crate::splitter::Splitter;
use crate::verifier::Verifier;
use crate::{Authenticator, Clock, Deliverer, Delivery, Error, Mapper, Pipeline, Result, Store, Transport};

/// Sets up a [`Connector`]. The built-in kinds are there already; one of yours with the same name replaces it.
#[must_use]
pub struct Builder {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    plugins: Plugins,
    vault: Vault,
    pub(super) keys: KeySources,
    limits: Limits,
    allow_link_local: bool,
    tenant_networks: Vec<String>,
    in_code: HashMap<String, Arc<dyn Pipeline>>,
    release_policy: Option<Arc<dyn ReleasePolicy>>,
}

macro_rules! kinds {
    ($($method:ident: $role:ident,)*) => {$(
        #[doc = concat!("Registers a kind of [`", stringify!($role), "`] that settings can name. See [`crate::plugin`].")]
        pub fn $method<S: DeserializeOwned + JsonSchema, P: $role>(
            mut self,
            kind: &str,
            build: impl Fn(S, &BuildContext) -> Result<P> + Send + Sync + 'static,
        ) -> Self {
            self.plugins.$method(kind, build);
            self
        }
    )*};
}

impl Builder {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            clock: Arc::new(SystemClock),
            plugins: crate::builtin::plugins(),
            vault: Vault::default(),
            keys: KeySources::default(),
            limits: Limits::default(),
            allow_link_local: false,
            tenant_networks: Vec::new(),
            in_code: HashMap::new(),
            release_policy: None,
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
    pub fn deliver_fn<T, Done>(self, kind: &str, deliver: impl Fn(Delivery<T>) -> Done + Send + Sync + 'static) -> Self
    where
        T: DeserializeOwned + Send + 'static,
        Done: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let deliver = Arc::new(deliver);
        self.deliverer(kind, move |_: NoSettings, _| {
            let deliver = deliver.clone();
            Ok(FnDeliverer::new(move |delivery| deliver(delivery)))
        })
    }

    /// Adds a pipeline that is implemented in code. It is saved when the connector is built.
    pub fn pipeline(mut self, pipeline: impl Pipeline) -> Self {
        self.in_code.insert(pipeline.spec().slug, Arc::new(pipeline));
        self
    }

    /// Lets settings refer to secrets as `{ NAME: ... }`.
    pub fn secret_store(mut self, name: &str, store: impl SecretStore) -> Self {
        self.vault.add_store(name, Arc::new(store));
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
        self.allow_link_local = allow;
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
        let shared = Shared {
            store: self.store,
            clock: self.clock,
            watched: Default::default(),
            plugins: self.plugins,
            vault: self.vault,
            keys: Default::default(),
            limits: self.limits,
            allow_link_local: self.allow_link_local,
            tenant_networks: self.tenant_networks.iter().map(|range| network(range.trim())).collect::<Result<_>>()?,
            in_code: self.in_code,
            release_policy: self.release_policy,
            catalog: Default::default(),
            intake: Default::default(),
            refusals: Default::default(),
            wakes: Default::default(),
        };
        let connector = Connector { shared: Arc::new(shared), tenant: None, actor: None, is_staff: false };
        connector.load_keys(self.keys).await?;
        connector.upgrade().await?;
        connector.save_pipelines_in_code().await?;
        connector.ready().await?;
        Ok(connector)
    }
}

fn network(range: &str) -> Result<IpNet> {
    range.parse().or_else(|_| range.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        Error::setting("", format!("`{range}` among the tenant networks is no range; write it like 10.20.0.0/16"))
    })
}
