//! The transports that are never asked: `push`, `webhook` and `follow`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Error;
use crate::model::check_name;
use crate::plugin::{BuildContext, NoSettings, Plugins};
use crate::transport::{PushTransport, Transport};
use crate::verifier::Verifier;

struct WebhookTransport(Arc<dyn Verifier>);

impl Transport for WebhookTransport {
    fn verifier(&self) -> Option<&dyn Verifier> {
        Some(&*self.0)
    }
}

/// Takes its input from another pipeline, and sends each record only after the one that it was read from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FollowSettings {
    /// The slug of that pipeline, which has the same tenant.
    pipeline: String,
}

pub(super) fn register(plugins: &mut Plugins) {
    plugins.transport("push", |_: NoSettings, _: &BuildContext| Ok(PushTransport));
    plugins.transport("follow", |settings: FollowSettings, _: &BuildContext| {
        check_name("pipeline", &settings.pipeline).map(|()| PushTransport)
    });
    plugins.transport("webhook", |_: NoSettings, context: &BuildContext| {
        let hint = "a webhook must say how it knows the partner; add `verify: { kind: hmac_sha256, secret: ... }`, \
                    or `verify: { kind: none }` to accept anybody";
        context.verifier().map(WebhookTransport).ok_or_else(|| Error::setting("verify", hint))
    });
}
