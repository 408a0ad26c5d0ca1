//! Whom a handle acts for, tokens, and the audit log.

use super::Connector;
use crate::engine::access::AccessRole::{self, Admin, Uploader};
use crate::engine::access::{AuditEntry, Identity, TokenAuth, TokenInfo};
use crate::engine::base::Logged;
use crate::secret::Secret;
use crate::{Error, ErrorKind, Result};

impl Connector {
    /// A handle that sees and touches only this tenant's pipelines. A narrowed handle cannot be widened or moved.
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self { caller: self.caller.for_tenant(tenant), ..self.clone() }
    }

    /// A handle whose acts go into the audit log under this name. What it views is logged as well.
    #[must_use]
    pub fn acting_as(&self, actor: &str) -> Self {
        Self { caller: self.caller.named(actor), ..self.clone() }
    }

    /// The handle for somebody's requests: narrowed to their tenant and role, and audited under their label.
    ///
    /// What their role does not allow is [`Forbidden`](crate::ErrorKind::Forbidden), and a viewer's reads leave out
    /// whatever may quote a record.
    #[must_use]
    pub fn on_behalf_of(&self, identity: &Identity) -> Self {
        Self { caller: self.caller.on_behalf_of(identity), ..self.clone() }
    }

    /// The tenant that this handle is narrowed to.
    pub fn tenant(&self) -> Option<&str> {
        self.caller.tenant()
    }

    /// Fails unless this handle has at least this role, so that a host can refuse a request before it reads its body.
    pub fn require(&self, role: AccessRole) -> Result<()> {
        self.caller.require(role).map(drop)
    }

    /// What tells who holds one of the named tokens, or a session.
    pub fn token_auth(&self) -> TokenAuth {
        TokenAuth::new(self.access.clone(), self.caller.clone())
    }

    /// Makes a token. This is the only time that it can be read. A tenant's handle makes tokens for that tenant.
    pub async fn create_token(&self, holder: Identity) -> Result<Secret> {
        let caller = self.caller.require(Admin)?;
        self.check_uploader(&holder).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::Invalid => Error::setting("pipeline", error),
            _ => error,
        })?;
        self.access.create_token(caller, holder).await
    }

    async fn check_uploader(&self, holder: &Identity) -> Result<()> {
        match (holder.role, &holder.pipeline) {
            (Uploader, Some(slug)) => {
                let seeing = holder.tenant.as_ref().map_or_else(|| self.clone(), |tenant| self.for_tenant(tenant));
                let pipeline = seeing.find(slug).await?;
                pipeline.require_in_use(ErrorKind::Invalid)?;
                pipeline.spec.follows().map_or(Ok(()), |_| pipeline.require_open_to_pushes())
            }
            (Uploader, None) => Err(Error::invalid("an uploader sends files to one pipeline; name it")),
            (role, Some(_)) => Err(Error::invalid(format!(
                "only an uploader is kept to one pipeline, and the role {role} would see the others too"
            ))),
            (_, None) => Ok(()),
        }
    }

    /// The tokens that this handle sees, in the order of their labels.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        self.access.tokens(self.caller.require(Admin)?).await
    }

    /// Ends the token with this [label](Identity::label), and its sessions, in every process at once.
    pub async fn revoke_token(&self, label: &str) -> Result<()> {
        self.access.revoke_token(self.caller.require(Admin)?, label).await
    }

    /// One page of the audit log, newest first: of one pipeline, or of all that this handle sees.
    pub async fn audit_log(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<AuditEntry>>> {
        self.catalog.log_page(self.caller.require(Admin)?, slug, before, limit).await
    }
}
