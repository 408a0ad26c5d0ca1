use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;

use crate::clock::SystemClock;
use crate::model::{Limits, PipelineSpec};
use crate::signer::Signer;
use crate::transport::cursor::{Cursor, CursorSettings};
use crate::verifier::Verifier;
use crate::{Authenticator, Clock, Error, Result};

/// What a plugin may need, beside its own settings, while it is built.
///
/// Building does no I/O and has no effect: it also runs to check settings that may never be saved.
#[derive(Clone)]
pub struct BuildContext {
    pub(crate) spec: Arc<PipelineSpec>,
    /// The `url` of the transport or deliverer that an authenticator serves.
    pub(crate) peer_url: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) limits: Limits,
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only the HTTP client reads it"))]
    pub(crate) allow_link_local: bool,
    /// If a tenant chose the addresses of the side being built: the private ranges that they may be in.
    pub(crate) tenant_networks: Option<Arc<[IpNet]>>,
    pub(crate) by_tenant: bool,
    pub(crate) is_saving: bool,
    pub(crate) authenticator: Option<Arc<dyn Authenticator>>,
    pub(crate) verifier: Option<Arc<dyn Verifier>>,
    pub(crate) signer: Option<Arc<dyn Signer>>,
}

impl BuildContext {
    /// A context with the defaults, for tests of a plugin.
    pub fn new(spec: PipelineSpec) -> Self {
        Self {
            timeout: spec.delivery.timeout.0,
            spec: Arc::new(spec),
            peer_url: None,
            clock: Arc::new(SystemClock),
            limits: Limits::default(),
            allow_link_local: false,
            tenant_networks: None,
            by_tenant: false,
            is_saving: false,
            authenticator: None,
            verifier: None,
            signer: None,
        }
    }

    /// The pipeline's settings, without their secrets.
    pub fn spec(&self) -> &PipelineSpec {
        &self.spec
    }

    /// The time-out of the side being built: the source's or the receiver's.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The connector's clock.
    pub fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    /// The bounds on input.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// The `authentication` of the side being built.
    pub fn authenticator(&self) -> Option<Arc<dyn Authenticator>> {
        self.authenticator.clone()
    }

    /// For a transport, its `verify`. Return it from [`Transport::verifier`](crate::Transport::verifier).
    pub fn verifier(&self) -> Option<Arc<dyn Verifier>> {
        self.verifier.clone()
    }

    /// For a deliverer, the signing key of the pipeline's tenant.
    pub fn signer(&self) -> Option<Arc<dyn Signer>> {
        self.signer.clone()
    }

    /// Refuses a setting that `is_idle`, since whoever wrote it expects something of it. One that is stored runs on.
    pub fn refuse_idle(&self, key: &str, is_idle: bool, why: &str) -> Result<()> {
        if is_idle && self.is_saving {
            return Err(Error::setting(key, format!("this has no effect, as {why}; remove it")));
        }
        Ok(())
    }

    /// Fails if a tenant is saving these settings. Call it in a plugin that touches the local disk.
    pub fn require_administrator(&self) -> Result<()> {
        if self.by_tenant {
            let hint = "this reaches the server's own disk, so only the deployment's administrator may set it up";
            return Err(Error::setting("kind", hint));
        }
        Ok(())
    }
}

impl Cursor {
    /// As [`new`](Self::new), and refuses a setting that would have no effect.
    pub fn for_source(settings: &CursorSettings, context: &BuildContext) -> Result<Self> {
        let is_epoch = |format: &Option<String>| format.as_deref().is_some_and(|format| format.starts_with("unix"));
        let is_all_epoch =
            is_epoch(&settings.read_format) && (settings.write_format.is_none() || is_epoch(&settings.write_format));
        // A `start` may be a wall time.
        let is_zoned = settings.zone.as_deref().is_some_and(|zone| zone != "UTC") && settings.start.is_none();
        context.refuse_idle("zone", is_all_epoch && is_zoned, "a time that is a number has no zone")?;
        Self::new(settings)
    }
}
