//! The keys by which a receiver knows that a delivery is ours.

use async_trait::async_trait;

use crate::model::Failure;

/// Signs deliveries. Implement it to keep the private key in a hardware module or a key service.
///
/// Calls may overlap. Signing comes before a call is sent, so report a key service that is away as
/// [`Failure::unavailable`], which costs the records no attempt.
///
/// # Cancel safety
///
/// A call is dropped with the delivery that it serves, and the same bytes may be signed again.
///
/// ```
/// use connector_core::{Failure, async_trait, signer::Signer};
/// # async fn ask_key_service(_: &str, _: &[u8]) -> std::io::Result<Vec<u8>> { Ok(vec![0; 64]) }
///
/// struct Remote {
///     key_name: String,
///     public_pem: String,
/// }
///
/// #[async_trait]
/// impl Signer for Remote {
///     fn algorithm(&self) -> &str {
///         "ES256"
///     }
///
///     fn public_key_pem(&self) -> String {
///         self.public_pem.clone()
///     }
///
///     async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Failure> {
///         ask_key_service(&self.key_name, message).await.map_err(Failure::unavailable)
///     }
/// }
/// ```
#[async_trait]
pub trait Signer: Send + Sync + 'static {
    /// The JWS name of the algorithm, such as `ES256`.
    fn algorithm(&self) -> &str;

    /// The public half, as SPKI PEM.
    fn public_key_pem(&self) -> String;

    /// The signature over these bytes, in the form that JWS prescribes for the algorithm.
    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Failure>;
}
