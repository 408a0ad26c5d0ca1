//! `standard_webhooks`: a signature over a message id, a time and the body.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{check_fresh, five_minutes, header, live};
#[cfg(feature = "signing")]
use crate::crypto::PublicKey;
use crate::model::Span;
use crate::plugin::BuildContext;
use crate::secret::Secret;
use crate::sha256::MacKey;
use crate::verifier::{Pushed, Refusal, Verified, Verifier, unverified};
use crate::{Error, Result};

/// Each Ed25519 signature costs a pass over the body, and a stranger chooses how many there are.
const MOST_SIGNATURES: usize = 8;

/// The partner follows the Standard Webhooks specification, as Svix does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The partner's secret (whsec_...) or public key (whpk_...).
    secret: Secret,
    /// Another secret or key that is accepted too, while the partner changes over.
    second_secret: Option<Secret>,
    /// How far the signed time may be from ours.
    #[serde(default = "five_minutes")]
    tolerance: Span,
}

pub(super) struct StandardWebhooks {
    keys: Vec<Key>,
    tolerance: Span,
}

enum Key {
    Shared(Box<MacKey>),
    #[cfg(feature = "signing")]
    Public(PublicKey),
}

pub(super) fn build(settings: Settings, _: &BuildContext) -> Result<StandardWebhooks> {
    let secrets = live("secret", &settings.secret, settings.second_secret.as_ref())?;
    let keys = secrets.iter().map(|(key, text)| Key::read(text.trim()).map_err(|hint| Error::setting(key, hint)));
    Ok(StandardWebhooks { keys: keys.collect::<Result<_>>()?, tolerance: settings.tolerance })
}

impl Key {
    fn read(text: &str) -> Result<Self, &'static str> {
        let wrong = "this is not whsec_ or whpk_ followed by base64; copy it from the partner again";
        let (kind, encoded) = text.split_once('_').unwrap_or(("whsec", text));
        let bytes = STANDARD.decode(encoded).ok().filter(|bytes| !bytes.is_empty()).ok_or(wrong)?;
        match kind {
            "whsec" => Ok(Self::Shared(Box::new(MacKey::new(&bytes)))),
            #[cfg(feature = "signing")]
            "whpk" => PublicKey::ed25519(&bytes).map(Self::Public).ok_or(wrong),
            #[cfg(not(feature = "signing"))]
            "whpk" => Err("a public key needs the `signing` feature of connector-core; turn it on"),
            "whsk" => Err("this is the partner's private key; ask for the public one, which starts with whpk_"),
            _ => Err(wrong),
        }
    }

    fn made_one_of(&self, list: &str, prefix: &str, body: &[u8]) -> bool {
        let of_version = |version| {
            let signatures = list.split(' ').filter_map(|entry| entry.strip_prefix(version));
            signatures.take(MOST_SIGNATURES).flat_map(|signature| STANDARD.decode(signature)).collect::<Vec<_>>()
        };
        match self {
            Self::Shared(key) => key.made_any(&of_version("v1,"), prefix, body),
            #[cfg(feature = "signing")]
            Self::Public(key) => {
                let message = [prefix.as_bytes(), body].concat();
                of_version("v1a,").iter().any(|signature| key.verifies("EdDSA", &message, signature))
            }
        }
    }
}

#[async_trait]
impl Verifier for StandardWebhooks {
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
        let id = header(request, &["webhook-id", "svix-id"])?;
        let time = header(request, &["webhook-timestamp", "svix-timestamp"])?;
        let list = header(request, &["webhook-signature", "svix-signature"])?;
        check_fresh(time, request.now, self.tolerance)?;
        let prefix = format!("{id}.{time}.");
        if !self.keys.iter().any(|key| key.made_one_of(list, &prefix, request.body)) {
            return Err(unverified("no signature matches; check the secret, and sign the very bytes sent"));
        }
        // With the id and the time, the signature can be checked again later.
        Ok(Verified { proof: Some(format!("{prefix} {list}")), message_id: Some(id.to_owned()) })
    }
}
