use async_trait::async_trait;

use super::Secret;
use crate::encoding::without_bom;
use crate::model::Failure;

/// Resolves references to secrets that are kept elsewhere.
///
/// A store registered under the name `vault` answers for settings written as `{ vault: NAME }`. It is asked when a
/// pipeline is saved, and again whenever a process builds it.
///
/// # Cancel safety
///
/// A call can be dropped wherever it waits, and is then made again. So reading a secret must not use it up.
///
/// ```
/// use connector_core::secret::{Secret, SecretStore};
/// use connector_core::{Failure, async_trait};
///
/// struct Mounted;
///
/// #[async_trait]
/// impl SecretStore for Mounted {
///     async fn resolve(&self, tenant: &str, name: &str) -> Result<Secret, Failure> {
///         if !name.chars().all(char::is_alphanumeric) {
///             return Err(Failure::configuration("a secret's name is letters and digits"));
///         }
///         let text = std::fs::read_to_string(format!("/run/secrets/{tenant}/{name}"));
///         text.map(Secret::from).map_err(Failure::configuration)
///     }
/// }
/// ```
#[async_trait]
pub trait SecretStore: Send + Sync + 'static {
    /// The secret of this name. The name is the tenant's own choice, so answer only with what that tenant may use.
    async fn resolve(&self, tenant: &str, name: &str) -> Result<Secret, Failure>;

    /// Whether a tenant may write references to it. True by default.
    fn serves_tenants(&self) -> bool {
        true
    }
}

pub(crate) struct Environment;

#[async_trait]
impl SecretStore for Environment {
    async fn resolve(&self, _tenant: &str, name: &str) -> Result<Secret, Failure> {
        let unset = |_| Failure::configuration(format!("the environment variable {name} is not set; set it"));
        std::env::var(name).map(Secret::from).map_err(unset)
    }

    fn serves_tenants(&self) -> bool {
        false
    }
}

pub(crate) struct Files;

#[async_trait]
impl SecretStore for Files {
    async fn resolve(&self, _tenant: &str, path: &str) -> Result<Secret, Failure> {
        let unreadable = |error| Failure::configuration(format!("the file {path} cannot be read: {error}"));
        let text = tokio::fs::read_to_string(path).await.map_err(unreadable)?;
        // Editors add both, and neither is part of the secret.
        Ok(without_bom(&*text).trim_end_matches(['\r', '\n']).into())
    }

    fn serves_tenants(&self) -> bool {
        false
    }
}
