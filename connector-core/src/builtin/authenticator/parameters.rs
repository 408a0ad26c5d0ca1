//! The secrets among a peer's `query` and `headers`. They go on a request as a login does, and so only to its origin.

use std::sync::Arc;

use async_trait::async_trait;
use http::request::Parts;
use http::{HeaderName, HeaderValue};

use super::placement::Placement;
use crate::authenticator::Authenticator;
use crate::builtin::none::Anonymous;
use crate::net::Credentials;
use crate::plugin::BuildContext;
use crate::secret::{Parameter, Parameters, SecretParameter};
use crate::{Error, Failure, Result};

struct SecretParameters {
    secrets: Vec<(Placement, SecretParameter)>,
    login: Arc<dyn Authenticator>,
}

/// The context, with an authenticator that also sends those of these values that are secrets.
pub(crate) fn with_secrets(context: &BuildContext, query: &Parameters, headers: &Parameters) -> Result<BuildContext> {
    let in_query = Parameter::secrets(query).map(|(name, secret)| (Placement::Query(name.clone()), secret.clone()));
    let mut secrets = Vec::from_iter(in_query);
    for (key, secret) in Parameter::secrets(headers) {
        let (Ok(name), Ok(_)) = (HeaderName::try_from(key), HeaderValue::try_from(secret.text.expose())) else {
            let hint = "this cannot be a header; use a name with no spaces, and one line of text";
            return Err(Error::setting(format!("headers.{key}"), hint));
        };
        secrets.push((Placement::Header { name, prefix: String::new() }, secret.clone()));
    }
    let mut context = context.clone();
    if !secrets.is_empty() {
        let login = context.authenticator.take().unwrap_or_else(|| Arc::new(Anonymous));
        context.authenticator = Some(Arc::new(SecretParameters { secrets, login }));
    }
    Ok(context)
}

#[async_trait]
impl Authenticator for SecretParameters {
    async fn authorize(&self, request: &mut Parts) -> Result<(), Failure> {
        for (placement, secret) in &self.secrets {
            Credentials::note_parameter(request, secret);
            placement.put(secret.text.expose(), request)?;
        }
        self.login.authorize(request).await
    }

    async fn refused(&self, request: &Parts) -> bool {
        self.login.refused(request).await
    }
}
