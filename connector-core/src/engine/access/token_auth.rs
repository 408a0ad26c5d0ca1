//! Who holds a token or a session. Sessions are in the store, so every process knows them.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AccessService;
use super::caller::Caller;
use super::identity::{AccessRole, Identity};
use super::tokens::{ADMINISTRATOR, StoredToken, document_key, random_token, same};
use crate::Result;
use crate::engine::base::DocumentType;
use crate::model::{Digest, Timestamp};
use crate::secret::{KeyFiles, Secret};
use crate::store::{Commit, Expect, LogEntry};

/// Stored under the digest of its secret.
#[derive(Serialize, Deserialize)]
struct Session {
    /// The label of the named token that opened it. `None` stands for the deployment's own.
    token: Option<String>,
    /// Ties it to that token's value, so that it ends when the token is replaced.
    proof: Digest,
    expires_at: Timestamp,
}

impl DocumentType for Session {
    const KIND: &str = "session";
}

/// Salted with the session's secret, because the deployment's own token may be one that a person chose.
fn proof(session: &str, token: Digest) -> Digest {
    Digest::of(format!("{session} {token}"))
}

struct Credential {
    holder: Identity,
    digest: Digest,
    named: bool,
}

impl From<StoredToken> for Credential {
    fn from(token: StoredToken) -> Self {
        Self { holder: token.info.holder, digest: token.digest, named: true }
    }
}

/// Checks tokens, and trades them for sessions. [`token_auth`](crate::Connector::token_auth) gives one.
#[derive(Clone)]
pub struct TokenAuth {
    access: AccessService,
    caller: Caller,
    admin_token: Option<Digest>,
}

impl TokenAuth {
    /// How long a session lasts.
    pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

    pub(crate) fn new(access: AccessService, caller: Caller) -> Self {
        Self { access, caller, admin_token: None }
    }

    /// Also admits this token, which is stored nowhere, as the admin `administrator`. An empty one admits nobody.
    #[must_use]
    pub fn admin_token(mut self, token: &Secret) -> Self {
        self.admin_token = Some(token.expose().trim()).filter(|token| !token.is_empty()).map(Digest::of);
        self
    }

    /// The token in the file `admin.token` of this folder. It is made on first use, for only its owner to read.
    pub async fn admin_token_in(folder: impl Into<PathBuf>) -> Result<Secret> {
        let files = KeyFiles::new(folder.into(), ("admin", "token"));
        loop {
            match files.read().await?.into_iter().next() {
                Some((_, token)) => return Ok(token),
                None => files.write_first(random_token()?).await?,
            }
        }
    }

    /// Whom a token stands for.
    pub async fn identify(&self, token: &str) -> Result<Option<Identity>> {
        Ok(self.credential(token).await?.map(|credential| credential.holder))
    }

    /// Trades a token for the secret of a new session, and notes that in the audit log.
    pub async fn sign_in(&self, token: &str) -> Result<Option<Secret>> {
        let Some(Credential { holder, digest, named }) = self.credential(token).await? else { return Ok(None) };
        let secret = random_token()?;
        let now = self.access.base.now();
        let session = Session {
            token: named.then(|| holder.label()),
            proof: proof(secret.expose(), digest),
            expires_at: now + Self::SESSION_LIFE,
        };
        let stored = self.access.base.documents::<Session>("").await?;
        let expired = stored.into_iter().filter(|old| old.value.expires_at <= now);
        let mut documents: Vec<_> = expired.map(|old| Session::delete(old.key, Expect::Any)).collect();
        documents.push(session.write(Digest::of(secret.expose()), Expect::Revision(0)));
        let entry =
            LogEntry { tenant: holder.tenant.clone(), ..self.caller.named(&holder.label()).audit(now, "sign in", "") };
        self.access.base.commit(Commit::of(documents).with_entry(entry)).await?;
        Ok(Some(secret))
    }

    /// Whose session it is, unless it has expired or its token is no longer in force.
    pub async fn session(&self, secret: &str) -> Result<Option<Identity>> {
        let found = self.access.base.value::<Session>(Digest::of(secret)).await?;
        let Some(session) = found.filter(|session| session.expires_at > self.access.base.now()) else {
            return Ok(None);
        };
        let credential = match &session.token {
            Some(label) => self.access.base.value::<StoredToken>(document_key(label)).await?.map(Credential::from),
            None => self.own_credential(),
        };
        Ok(credential.filter(|it| same(proof(secret, it.digest), session.proof)).map(|it| it.holder))
    }

    /// Ends a session.
    pub async fn sign_out(&self, secret: &str) -> Result<()> {
        self.access.base.commit(Commit::of([Session::delete(Digest::of(secret), Expect::Any)])).await
    }

    async fn credential(&self, token: &str) -> Result<Option<Credential>> {
        match self.own_credential().filter(|own| same(own.digest, Digest::of(token))) {
            Some(own) => Ok(Some(own)),
            None => Ok(self.access.find_token(token).await?.map(Credential::from)),
        }
    }

    fn own_credential(&self) -> Option<Credential> {
        let holder = Identity::new(ADMINISTRATOR, AccessRole::Admin);
        self.admin_token.map(|digest| Credential { holder, digest, named: false })
    }
}

debug_only!(TokenAuth {});
