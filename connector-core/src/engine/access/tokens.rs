//! Named tokens for the admin API and the Admin UI. Only their digests are stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::AccessService;
use super::caller::Caller;
use super::identity::Identity;
use crate::engine::base::DocumentType;
use crate::model::{Digest, Timestamp, check_name};
use crate::secret::Secret;
use crate::store::{Commit, DocumentWrite, Expect};
use crate::{Error, ErrorKind, Result};

const PREFIX: &str = "cnt_";
/// The audit log's name for the holder of the deployment's own token.
pub(crate) const ADMINISTRATOR: &str = "administrator";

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
    pub(crate) info: TokenInfo,
    pub(crate) digest: Digest,
}

impl DocumentType for StoredToken {
    const KIND: &str = "token";
}

/// A token carries this, so that one read finds it. It follows from the label, which keeps labels unique.
pub(crate) fn document_key(label: &str) -> String {
    hex::encode(&Digest::of(label).0[..8])
}

pub(crate) fn same(left: Digest, right: Digest) -> bool {
    left.0.ct_eq(&right.0).into()
}

/// 256 random bits as text, fit to be a token.
pub fn random_token() -> Result<Secret> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::unavailable(format!("the system gives no random numbers: {error}")))?;
    Ok(hex::encode(bytes).into())
}

impl AccessService {
    pub(crate) async fn create_token(&self, caller: &Caller, mut holder: Identity) -> Result<Secret> {
        holder.tenant = holder.tenant.or_else(|| caller.tenant().map(str::to_owned));
        check_name("name", &holder.name)?;
        if [ADMINISTRATOR, "program"].contains(&holder.name.as_str()) {
            return Err(Error::setting("name", "the audit log already uses this name; choose another"));
        }
        if let Some(tenant) = &holder.tenant {
            if !caller.sees(tenant) {
                return Err(Error::forbidden("you can only make tokens for your own tenant"));
            }
            check_name("tenant", tenant)?;
        }
        let key = document_key(&holder.label());
        let token = format!("{PREFIX}{key}_{}", random_token()?.expose());
        let info =
            TokenInfo { holder: holder.clone(), created_by: caller.actor().to_owned(), created_at: self.base.now() };
        let write = StoredToken { info, digest: Digest::of(&token) }.write(key, Expect::Revision(0));
        match self.commit_token(caller, "create token", &holder, write).await {
            Err(error) if error.kind() == ErrorKind::Conflict => {
                Err(Error::setting("name", "a token has this name; choose another, or revoke that one first"))
            }
            done => done.map(|()| token.into()),
        }
    }

    pub(crate) async fn tokens(&self, caller: &Caller) -> Result<Vec<TokenInfo>> {
        let stored = self.base.documents::<StoredToken>("").await?.into_iter();
        let mut tokens: Vec<_> = stored.map(|it| it.value.info).filter(|info| manages(caller, &info.holder)).collect();
        tokens.sort_by_key(|token| token.holder.label());
        Ok(tokens)
    }

    pub(crate) async fn revoke_token(&self, caller: &Caller, label: &str) -> Result<()> {
        let found = self.base.document::<StoredToken>(document_key(label)).await?;
        let found = found.filter(|found| manages(caller, &found.value.info.holder)).ok_or_else(|| {
            Error::not_found(format!("there is no token `{label}`; a tenant's is written name@tenant"))
        })?;
        self.commit_token(caller, "revoke token", &found.value.info.holder, StoredToken::delete(found.key, Expect::Any))
            .await
    }

    pub(super) async fn find_token(&self, token: &str) -> Result<Option<StoredToken>> {
        let Some((key, _)) = token.strip_prefix(PREFIX).and_then(|rest| rest.split_once('_')) else { return Ok(None) };
        Ok(self.base.value::<StoredToken>(key).await?.filter(|stored| same(stored.digest, Digest::of(token))))
    }

    async fn commit_token(&self, caller: &Caller, action: &str, holder: &Identity, write: DocumentWrite) -> Result<()> {
        let pipeline = holder.pipeline.as_ref().map(|slug| format!(" to {slug}")).unwrap_or_default();
        let mut entry =
            caller.audit(self.base.now(), action, format!("{} ({}{pipeline})", holder.label(), holder.role));
        entry.tenant.clone_from(&holder.tenant);
        self.base.commit(Commit::of([write]).with_entry(entry)).await
    }
}

fn manages(caller: &Caller, holder: &Identity) -> bool {
    caller.tenant().is_none() || caller.tenant() == holder.tenant.as_deref()
}
