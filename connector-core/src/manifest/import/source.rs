//! The Python connector's transports, verifiers and logins.

use super::Fields;
use crate::json::is_plain_name;
use crate::model::{Paths, PipelineSpec, PluginSpec};

/// The record that is stored is the whole body, because the event id lies outside the envelope. Returns the JMESPath
/// that opens the envelope for the mapper.
pub(super) fn webhook(spec: &mut PipelineSpec, fields: &mut Fields) -> String {
    spec.transport.plugin = PluginSpec::new("webhook");
    spec.transport.verify = Some(verifier(fields, &spec.slug));
    fields.take("auth_type", |kind| (kind == "none").then_some(()));
    let envelope = fields.text("webhook_payload_envelope").or_else(|| fields.text("data_path"));
    let envelope = envelope.filter(|envelope| envelope != "data");

    let is_plain = |path: &&String| path.split('.').all(is_plain_name);
    if envelope.as_ref().is_some_and(|path| !is_plain(&path)) {
        let message = "an id is not looked for inside an envelope that is more than a dotted path; check `id_path`";
        fields.note("webhook_payload_envelope", message);
    }
    let places =
        envelope.iter().filter(is_plain).map(|path| format!("$.{path}")).chain(["$.data", "$"].map(String::from));
    let ids = places.flat_map(|place| ["_id", "_uuid", "id"].map(|key| format!("{place}.{key}")));
    let ids: Vec<String> = std::iter::once("$.source_event_id".to_owned()).chain(ids).collect();
    spec.id_path = Some(Paths::One(ids.join(" || ")));
    let message = "a body with no event id is now kept as a reject; if this partner sends none, remove `id_path`";
    fields.note("source_event_id", message);

    format!("not_null({}data, @)", envelope.map(|envelope| envelope + ", ").unwrap_or_default())
}

fn verifier(fields: &mut Fields, slug: &str) -> PluginSpec {
    let shared = |kind: &str, fields: &mut Fields| {
        if !fields.has("webhook_secret") {
            let message = "if it had no secret, nothing was verified; to go on so, write `verify: {kind: none}`";
            fields.note("webhook_verifier", message);
        }
        PluginSpec::new(kind).with("secret", fields.secret("webhook_secret", slug))
    };
    match fields.text("webhook_verifier").as_deref() {
        None | Some("hmac_sha256") => shared("hmac_sha256", fields),
        Some("plain_shared_token") => shared("shared_token", fields),
        Some("none") => PluginSpec::new("none"),
        Some("jwt_signature") => {
            fields.note("webhook_verifier", "a token must now hold `body_sha256`; check that the partner sends it");
            let addresses = ["partner_json_web_key_set_url", "partner_jwks_url", "partner_public_key_url"];
            let (key, value) = match addresses.iter().find_map(|key| fields.text(key)) {
                Some(address) => ("jwks_url", address),
                None => {
                    let key = if fields.has("webhook_secret") { "webhook_secret" } else { "partner_public_key_pem" };
                    ("public_key", fields.text("partner_public_key_pem").unwrap_or_else(|| fields.required(key)))
                }
            };
            PluginSpec::new("jwt_signature").with(key, value)
        }
        Some(other) => {
            fields
                .note("webhook_verifier", format!("there is no `{other}` verifier; choose a `transport.verify.kind`"));
            PluginSpec::new(other)
        }
    }
}

pub(super) fn odk_central(spec: &mut PipelineSpec, fields: &mut Fields) {
    let project =
        fields.count("project_id").map_or_else(|| fields.required("project_id").into(), serde_json::Value::from);
    let mut odk = PluginSpec::new("odk_central")
        .with("url", fields.required("base_url"))
        .with("project", project)
        .with("form", fields.required("form_id"));
    if let Some(size) = fields.count("page_size") {
        odk = odk.with("page_size", size);
    }
    if fields.flag("use_draft") == Some(true) {
        odk = odk.with("draft", true);
    }
    if fields.flag("embed_attachments") == Some(true) {
        odk = odk.with("attachments", true);
    }
    spec.transport.plugin = odk;
    spec.transport.interval = fields.seconds("poll_interval_seconds");
    spec.transport.timeout = fields.seconds("http_timeout_seconds");
    spec.transport.max_pages = fields.count("max_pages");
    spec.authentication = login(fields, &spec.slug);

    // Repeats are always fetched, and the Python connector gave every pipeline a verifier.
    for key in ["resolve_nav_links", "webhook_verifier", "poll_state_json"] {
        fields.take(key, |_| Some(()));
    }
    let message =
        "the position is not carried, so the first fetch delivers every submission again, and edits from then on";
    fields.note("poll_state_json", message);
}

fn login(fields: &mut Fields, slug: &str) -> Option<PluginSpec> {
    let kind = fields.text("auth_type").filter(|kind| kind != "none")?;
    let mut login = match kind.as_str() {
        "static_bearer" => return Some(PluginSpec::new("static_token").with("token", fields.secret("token", slug))),
        "odk_session" => {
            let session = PluginSpec::new("session").with("username", fields.required("email"));
            return Some(session.with("password", fields.secret("password", slug)));
        }
        "oauth2_client_credentials" => {
            PluginSpec::new(kind).with("client_secret", fields.secret("client_secret", slug))
        }
        "oauth2_password" => PluginSpec::new(kind)
            .with("username", fields.required("username"))
            .with("password", fields.secret("password", slug)),
        other => {
            fields.note("auth_type", format!("there is no `{other}` login; choose an `authentication.kind`"));
            return Some(PluginSpec::new(other));
        }
    };
    if let Some(scope) = fields.text("scope") {
        login = login.with("scope", scope);
    }
    Some(login.with("token_url", fields.required("token_url")).with("client_id", fields.required("client_id")))
}
