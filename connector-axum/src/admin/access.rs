//! Who is calling, and what they may do.

use async_trait::async_trait;
use connector_core::engine::{AccessRole, Applied, ApplyOptions, Identity};
use connector_core::{Connector, Error, ErrorKind, PipelineSpec, Result};
use http::request::Parts;

use super::Admin;

/// The host's own answer to who is calling the admin API or the Admin UI.
///
/// Roles, tenants, the audit log and the guard against forged requests apply as they do to tokens. To take named tokens
/// as well, fall back on a [`Gate`](connector_core::engine::Gate).
///
/// ```
/// use connector_core::engine::{AccessRole, Identity};
/// use connector_core::http::request::Parts;
/// use connector_core::{Result, async_trait};
///
/// /// Put into the request by the host's own middleware.
/// #[derive(Clone)]
/// struct User(String);
///
/// struct Staff;
///
/// #[async_trait]
/// impl connector_axum::Authorize for Staff {
///     async fn identify(&self, request: &Parts) -> Result<Option<Identity>> {
///         Ok(request.extensions.get::<User>().map(|user| Identity::new(&user.0, AccessRole::Operator)))
///     }
///
///     fn sign_in_url(&self) -> Option<&str> {
///         Some("/login")
///     }
/// }
/// ```
#[async_trait]
pub trait Authorize: Send + Sync + 'static {
    /// Who sent this request. `None` refuses it.
    async fn identify(&self, request: &Parts) -> Result<Option<Identity>>;

    /// Where the UI sends somebody who is not signed in.
    fn sign_in_url(&self) -> Option<&str> {
        None
    }
}

/// Somebody who is signed in, with the handle that their requests go through.
pub(super) struct Caller {
    pub(super) identity: Identity,
    pub(super) connector: Connector,
}

impl Admin {
    /// The API passes no session, so that a browser's cookie never acts there.
    pub(super) async fn caller(&self, parts: &Parts, session: Option<&str>) -> Result<Option<Caller>> {
        let identity = match (&self.host, session, crate::bearer(&parts.headers)) {
            (Some(host), ..) => host.identify(parts).await?,
            (None, Some(session), _) => self.gate.session(session).await?,
            (None, None, Some(token)) => self.gate.identify(token).await?,
            (None, None, None) => None,
        };
        Ok(identity.map(|identity| Caller { connector: self.connector.on_behalf_of(&identity), identity }))
    }
}

impl Caller {
    pub(super) fn require(&self, role: AccessRole) -> Result<()> {
        if self.identity.role >= role {
            return Ok(());
        }
        let message = format!("this needs the role {role}, and yours is {}; ask an admin", self.identity.role);
        Err(Error::new(ErrorKind::Forbidden, message))
    }

    /// The handle for saving or trying these settings.
    ///
    /// Below admin it is a tenant's, which cannot name the server's files and variables. Otherwise an operator could
    /// have a pipeline send them the admin token.
    pub(super) async fn editor(&self, spec: &PipelineSpec) -> Connector {
        if self.identity.role >= AccessRole::Admin || self.connector.tenant().is_some() {
            return self.connector.clone();
        }
        let stored = self.connector.pipeline(&spec.slug).await.ok();
        self.connector.for_tenant(stored.as_ref().map_or(spec, |stored| &stored.spec).tenant_name())
    }

    /// Saves a pipeline that is at this revision. 0 creates it.
    pub(super) async fn save(&self, spec: PipelineSpec, revision: u64, dry_run: bool) -> Result<Applied> {
        let options = ApplyOptions::default().revision(revision).dry_run(dry_run);
        Ok(self.editor(&spec).await.apply_all(&[spec], options).await?.remove(0))
    }
}
