//! The built-in proofs of a partner.

mod checks;
mod hmac_sha256;
#[cfg(feature = "signing")]
mod jws;
#[cfg(feature = "signing")]
mod key_set;
#[cfg(feature = "signing")]
mod partner_keys;
#[cfg(feature = "http")]
mod published;
mod shared;
mod standard_webhooks;

use crate::plugin::Plugins;

pub(super) fn register(plugins: &mut Plugins) {
    plugins.verifier("hmac_sha256", hmac_sha256::build);
    plugins.verifier("standard_webhooks", standard_webhooks::build);
    plugins.verifier("shared_token", shared::token);
    plugins.verifier("basic", shared::basic);
    #[cfg(feature = "signing")]
    {
        plugins.verifier("jws", jws::jws);
        plugins.verifier("jwt_signature", jws::jwt);
    }
}
