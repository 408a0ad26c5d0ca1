//! `hmac_sha256`: a keyed hash of the body, in one header.

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;

use super::checks::{check_fresh, five_minutes, header, live};
use crate::Result;
use crate::builtin::settings::header_name;
use crate::model::Span;
use crate::plugin::BuildContext;
use crate::secret::Secret;
use crate::sha256::MacKey;
use crate::verifier::{Pushed, Refusal, Verified, Verifier, unverified};

/// The partner signs each body with a secret that you share (HMAC-SHA256).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The shared secret.
    secret: Secret,
    /// Another secret that is accepted too, while the partner changes over.
    second_secret: Option<Secret>,
    /// The header that carries the signature. Left empty, X-Hub-Signature-256, or Stripe-Signature in that style.
    header: Option<String>,
    /// How the signature is made. Left empty, github.
    style: Option<Style>,
    /// In the stripe style, how far the signed time may be from ours.
    #[serde(default = "five_minutes")]
    tolerance: Span,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Style {
    /// Over the body; in hex or base64, with or without sha256= before it.
    Github,
    /// Over a time and the body; written t=TIME,v1=HEX.
    Stripe,
}

pub(super) struct HmacSha256 {
    keys: Vec<MacKey>,
    header: HeaderName,
    style: Style,
    tolerance: Span,
}

pub(super) fn build(settings: Settings, _: &BuildContext) -> Result<HmacSha256> {
    let secrets = live("secret", &settings.secret, settings.second_secret.as_ref())?;
    let style = settings.style.unwrap_or(Style::Github);
    let usual = match style {
        Style::Github => "X-Hub-Signature-256",
        Style::Stripe => "Stripe-Signature",
    };
    Ok(HmacSha256 {
        keys: secrets.iter().map(|(_, secret)| MacKey::new(secret.as_bytes())).collect(),
        header: header_name(settings.header.as_deref().unwrap_or(usual))?,
        style,
        tolerance: settings.tolerance,
    })
}

#[async_trait]
impl Verifier for HmacSha256 {
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
        let value = header(request, &[&self.header])?;
        let field = |prefix: &'static str| value.split(',').filter_map(move |field| field.trim().strip_prefix(prefix));
        let (prefix, signatures) = match self.style {
            Style::Github => {
                let text = value.strip_prefix("sha256=").unwrap_or(value);
                (String::new(), Vec::from_iter(hex::decode(text).or_else(|_| STANDARD.decode(text))))
            }
            Style::Stripe => {
                let time = field("t=").next().unwrap_or_default();
                check_fresh(time, request.now, self.tolerance)?;
                (format!("{time}."), field("v1=").flat_map(hex::decode).collect())
            }
        };
        if !self.keys.iter().any(|key| key.made_any(&signatures, &prefix, request.body)) {
            return Err(unverified("the signature does not match; check the secret, and sign the very bytes sent"));
        }
        Ok(Verified { proof: Some(value.to_owned()), message_id: None })
    }
}
