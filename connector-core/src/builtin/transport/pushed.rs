//! The transports that are never asked: `push` and `webhook`.

use std::sync::Arc;

use crate::Error;
use crate::plugin::{BuildContext, NoSettings, Plugins};
use crate::transport::{PushTransport, Transport};
use crate::verifier::Verifier;

struct WebhookTransport(Arc<dyn Verifier>);

impl Transport for WebhookTransport {
    fn verifier(&self) -> Option<&dyn Verifier> {
        Some(&*self.0)
    }
}

pub(super) fn register(plugins: &mut Plugins) {
    plugins.transport("push", |_: NoSettings, _: &BuildContext| Ok(PushTransport));
    plugins.transport("webhook", |_: NoSettings, context: &BuildContext| {
        let hint = "a webhook must say how it knows the partner; add `verify: { kind: hmac_sha256, secret: ... }`, \
                    or `verify: { kind: none }` to accept anybody";
        context.verifier().map(WebhookTransport).ok_or_else(|| Error::setting("verify", hint))
    });
}
