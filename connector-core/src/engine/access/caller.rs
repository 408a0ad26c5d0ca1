//! Whom a handle acts for.

use std::borrow::Cow;
use std::sync::Arc;

use super::audit::AuditEntry;
use super::identity::{AccessRole, Identity};
use super::redact::Redact;
use crate::engine::base::Loggable;
use crate::model::{RecordFilter, Timestamp, TraceParent};
use crate::store::LogEntry;
use crate::{Error, Result};

/// It can be narrowed, to a tenant or to a lesser role, and never widened.
#[derive(Debug, Clone)]
pub(crate) struct Caller {
    tenant: Option<Arc<str>>,
    name: Option<Arc<str>>,
    role: AccessRole,
    /// For an uploader: their pipeline, and the tenant that it must be of. Their own `tenant` is one that has nothing.
    uploads: Option<(Arc<str>, Option<Arc<str>>)>,
    /// That of the request which they are serving.
    pub(crate) trace_parent: Option<TraceParent>,
}

impl Caller {
    /// The host program, which is the deployment's administrator.
    pub(crate) const PROGRAM: Self =
        Self { tenant: None, name: None, role: AccessRole::Admin, uploads: None, trace_parent: None };

    pub(crate) fn for_tenant(&self, tenant: &str) -> Self {
        // No tenant can be named "", so asking a narrowed caller for another tenant yields one that sees nothing.
        let tenant = if self.sees(tenant) { tenant } else { "" };
        Self { tenant: Some(tenant.into()), uploads: None, ..self.clone() }
    }

    pub(crate) fn named(&self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }

    pub(crate) fn on_behalf_of(&self, identity: &Identity) -> Self {
        let caller = Self { role: self.role.min(identity.role), uploads: None, ..self.named(&identity.label()) };
        let caller = identity.tenant.as_ref().map_or_else(|| caller.clone(), |tenant| caller.for_tenant(tenant));
        if caller.role > AccessRole::Uploader {
            return caller;
        }
        let slug = identity.pipeline.as_deref().filter(|_| self.role >= AccessRole::Operator);
        Self { uploads: slug.map(|slug| (slug.into(), caller.tenant.clone())), ..caller.for_tenant("") }
    }

    pub(crate) fn uploads_to(&self) -> Option<&str> {
        self.uploads.as_ref().map(|(slug, _)| &**slug)
    }

    /// The caller as an operator, for nothing but a file that is sent to this pipeline.
    pub(crate) fn uploading_to(&self, slug: &str) -> Result<Cow<'_, Self>> {
        match &self.uploads {
            Some((own, tenant)) if **own == *slug => Ok(Cow::Owned(Self {
                tenant: tenant.clone(),
                role: AccessRole::Operator,
                uploads: None,
                ..self.clone()
            })),
            Some((own, _)) => Err(Error::forbidden(format!("your files go to `{own}`, and to no other pipeline"))),
            None => self.require(AccessRole::Operator).map(Cow::Borrowed),
        }
    }

    /// What the audit entries of their uploads are filed under.
    pub(crate) fn uploads_subject(&self) -> String {
        format!("uploads by {}", self.actor())
    }

    pub(crate) fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What the audit log calls them.
    pub(crate) fn actor(&self) -> &str {
        self.name().unwrap_or("program")
    }

    pub(crate) fn sees(&self, tenant: &str) -> bool {
        self.tenant().is_none_or(|own| own == tenant)
    }

    /// Nobody else may name the server's files and variables, or they could have a pipeline send them the admin token.
    pub(crate) fn is_administrator(&self) -> bool {
        self.tenant.is_none() && self.role == AccessRole::Admin
    }

    pub(crate) fn require(&self, role: AccessRole) -> Result<&Self> {
        let refusal = || format!("this needs the role {role}, and yours is {}; ask an admin", self.role);
        if self.role >= role { Ok(self) } else { Err(Error::forbidden(refusal())) }
    }

    pub(crate) fn require_administrator(&self, act: &str) -> Result<()> {
        let refusal = || format!("only the deployment's administrator may {act}");
        if self.is_administrator() { Ok(()) } else { Err(Error::forbidden(refusal())) }
    }

    /// Fails if the filter would let them test a guess at what they may not see.
    pub(crate) fn may_use(&self, filter: &RecordFilter) -> Result<()> {
        filter.error.as_ref().map_or(Ok(()), |_| self.require(AccessRole::Operator).map(drop))
    }

    pub(crate) fn visible<T: Redact>(&self, mut value: T) -> T {
        if self.role < AccessRole::Operator {
            value.redact();
        }
        value
    }

    /// The entry to commit together with their act.
    pub(crate) fn audit(&self, now: Timestamp, action: &str, detail: impl Into<String>) -> LogEntry {
        let act = AuditEntry::new(self.actor(), action, detail.into());
        LogEntry { tenant: self.tenant().map(str::to_owned), ..act.entry(now) }
    }
}
