//! Named tokens for the admin API and the Admin UI. Only their digests are stored.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::Connector;
use super::documents::Kept;
use crate::model::{Digest, Timestamp, check_name};
use crate::secret::Secret;
use crate::store::{Commit, DocumentWrite, Expect};
use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "cnt_";
/// The audit log's name for the holder of the deployment's own token.
pub(super) const ADMINISTRATOR: &str = "administrator";

/// What somebody may do. Each role includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AccessRole {
    /// Sees settings, counts and states, but nothing from inside a record.
    Viewer,
    /// Also sees records, and runs and edits pipelines.
    Operator,
    /// Also erases, retires, manages tokens and reads the audit log.
    Admin,
}

impl AccessRole {
    /// Every role, the weakest first.
    pub const ALL: &[Self] = &[Self::Viewer, Self::Operator, Self::Admin];

    /// The name that users type and see.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

impl fmt::Display for AccessRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for AccessRole {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unknown = || Error::setting("role", "use viewer, operator or admin");
        Self::ALL.iter().copied().find(|role| role.as_str() == text).ok_or_else(unknown)
    }
}

/// Who is calling.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity {
    /// A person or a program.
    pub name: String,
    /// What they may do.
    pub role: AccessRole,
    /// The only tenant that they see. When absent, they see all.
    #[serde(default)]
    pub tenant: Option<String>,
}

impl Identity {
    /// Somebody who sees every tenant.
    pub fn new(name: impl Into<String>, role: AccessRole) -> Self {
        Self { name: name.into(), role, tenant: None }
    }

    /// Narrows them to one tenant.
    #[must_use]
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// `name`, or `name@tenant`: what the audit log calls them, and what a token is revoked by.
    pub fn label(&self) -> String {
        self.tenant.as_ref().map_or_else(|| self.name.clone(), |tenant| format!("{}@{tenant}", self.name))
    }
}

/// A token that is in force.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TokenInfo {
    /// Whom it stands for.
    pub holder: Identity,
    /// Who made it.
    pub created_by: String,
    /// When.
    pub created_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredToken {
    pub(super) info: TokenInfo,
    pub(super) digest: Digest,
}

impl Kept for StoredToken {
    const KIND: &str = "token";
}

/// A token carries this, so that one read finds it. It follows from the label, which keeps labels unique.
pub(super) fn document_key(label: &str) -> String {
    hex::encode(&Digest::of(label).0[..8])
}

pub(super) fn same(left: Digest, right: Digest) -> bool {
    left.0.ct_eq(&right.0).into()
}

/// 256 random bits as text, fit to be a token.
pub fn random_token() -> Result<Secret> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::new(ErrorKind::Unavailable, format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(bytes).into())
}

impl Connector {
    /// The handle for somebody's requests: narrowed to their tenant, and audited under their label.
    ///
    /// It does not enforce their role. The admin routers do that.
    #[must_use]
    pub fn on_behalf_of(&self, identity: &Identity) -> Self {
        let is_staff = self.tenant.is_none() && identity.tenant.is_none();
        let handle = Self { is_staff, ..self.acting_as(&identity.label()) };
        identity.tenant.as_ref().map_or_else(|| handle.clone(), |tenant| handle.for_tenant(tenant))
    }

    /// Makes a token. This is the only time that it can be read. A tenant's handle makes tokens for that tenant.
    pub async fn create_token(&self, mut holder: Identity) -> Result<Secret> {
        holder.tenant = holder.tenant.or_else(|| self.tenant().map(str::to_owned));
        check_name("name", &holder.name)?;
        if [ADMINISTRATOR, "program"].contains(&holder.name.as_str()) {
            return Err(Error::setting("name", "the audit log already uses this name; choose another"));
        }
        if let Some(tenant) = &holder.tenant {
            if !self.sees(tenant) {
                return Err(Error::new(ErrorKind::Forbidden, "you can only make tokens for your own tenant"));
            }
            check_name("tenant", tenant)?;
        }
        let key = document_key(&holder.label());
        let token = format!("{PREFIX}{key}_{}", random_token()?.expose());
        let info = TokenInfo { holder: holder.clone(), created_by: self.actor().to_owned(), created_at: self.now() };
        let write = StoredToken { info, digest: Digest::of(&token) }.write(key, Expect::Revision(0));
        match self.commit_token("create token", &holder, write).await {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(Error::setting("name", "a token has this name; choose another, or revoke that one first"))
            }
            done => done.map(|()| token.into()),
        }
    }

    /// The tokens that this handle sees, in the order of their labels.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        let stored = self.documents::<StoredToken>("").await?.into_iter();
        let mut tokens: Vec<_> = stored.map(|it| it.value.info).filter(|info| self.manages(&info.holder)).collect();
        tokens.sort_by_key(|token| token.holder.label());
        Ok(tokens)
    }

    /// Ends the token with this [label](Identity::label), and its sessions, in every process at once.
    pub async fn revoke_token(&self, label: &str) -> Result<()> {
        let found = self.document::<StoredToken>(document_key(label)).await?;
        let found = found.filter(|found| self.manages(&found.value.info.holder)).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no token `{label}`; a tenant's is written name@tenant"))
        })?;
        self.commit_token("revoke token", &found.value.info.holder, StoredToken::delete(found.key, Expect::Any)).await
    }

    pub(super) async fn find_token(&self, token: &str) -> Result<Option<StoredToken>> {
        let Some((key, _)) = token.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_')) else { return Ok(None) };
        let found = self.document::<StoredToken>(key).await?;
        Ok(found.map(|found| found.value).filter(|stored| same(stored.digest, Digest::of(token))))
    }

    fn manages(&self, holder: &Identity) -> bool {
        self.tenant().is_none() || self.tenant() == holder.tenant.as_deref()
    }

    async fn commit_token(&self, action: &str, holder: &Identity, write: DocumentWrite) -> Result<()> {
        let mut entry = self.audit(None, action, format!("{} ({})", holder.label(), holder.role));
        entry.tenant.clone_from(&holder.tenant);
        let commit = Commit { documents: vec![write], entries: vec![entry], ..Commit::default() };
        self.store().commit(&commit).await.map(drop)
    }
}
