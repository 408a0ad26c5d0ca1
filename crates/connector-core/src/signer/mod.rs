//! The keys by which a receiver knows that a delivery is ours.

use async_trait::async_trait;

use crate::model::Failure;

/// Signs deliveries. Implement it to keep the private key in a hardware module or a key service.
#[async_trait]
pub trait Signer: Send + Sync + 'static {
    /// The JWS name of the algorithm, such as `ES256`.
    fn algorithm(&self) -> &str;

    /// The public half, as SPKI PEM.
    fn public_key_pem(&self) -> String;

    /// The signature over these bytes, in the form that JWS prescribes for the algorithm.
    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Failure>;
}
