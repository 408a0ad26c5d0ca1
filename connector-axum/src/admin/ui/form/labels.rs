//! The form's words, where a key or a kind does not speak for itself.

use crate::admin::ui::refusal::label_of_key;
use crate::admin::ui::words::sentence;

/// The settings that most pipelines need, in the order that they are shown. Required ones come before them.
pub(super) const PROMINENT: &[&str] = &[
    "url",
    "form",
    "public_key",
    "jwks_url",
    "client_id",
    "client_secret",
    "param",
    "size_param",
    "size",
    "page_size",
    "parent_as",
    "cursor",
    "paging",
];

/// The kinds that are offered first.
pub(super) const USUAL_KINDS: &[&str] = &["webhook", "odk_central", "rest", "openg2p", "http", "template", "jws"];

/// Text settings that run over several lines.
pub(super) fn is_document(key: &str) -> bool {
    ["certificate", "public_key", "signing_key", "expression", "transport.query"].iter().any(|end| key.ends_with(end))
}

pub(super) fn of_key(key: &str) -> String {
    let name = key.rsplit('.').next().unwrap_or(key);
    let label = match (key, name) {
        ("slug", _) => "Short name",
        ("id", _) => "Webhook id",
        ("transport", _) => "How records arrive",
        ("transport.verify", _) => "How the partner proves who it is",
        ("transport.cursor", _) => "Fetch cursor",
        ("transport.records_path", _) => "Records path in a page",
        ("transport.reread_every", _) => "Read everything again every",
        ("authentication", _) => "How we sign in to the source",
        ("allow_plain_http", _) => "Allow plain HTTP",
        ("each", _) => "People inside a record",
        ("each.id_path", _) => "The parent's id path",
        ("transport.pipeline", _) => "Its short name",
        ("when", _) => "Send only when",
        ("withdraw_missing", _) => "Withdraw what the source no longer has",
        ("withdrawal.mapping", _) => "Mapping of a withdrawal",
        ("row_annotations", _) => "Constant fields",
        ("schema", _) => "Validation schema",
        ("register", _) => "Target register",
        ("delivery", _) => "Where records go",
        ("delivery.authentication", _) => "How we sign in to the receiver",
        (_, "url") => "Address",
        (_, "token_url") => "Token address",
        (_, "jwks_url") => "Address of the partner's keys",
        (_, "ca_certificate") => "Certificate authority",
        (_, "kid") => "Key id",
        (_, "param") => "Parameter",
        (_, "size_param") => "Size parameter",
        _ => return label_of_key(key).map_or_else(|| sentence(name), str::to_owned),
    };
    label.to_owned()
}

/// A kind with no settings has no schema of its own to describe it.
pub(super) fn about_bare_kind(kind: &str) -> &'static str {
    match kind {
        "webhook" => "A partner posts records to an address of ours, which is shown once the pipeline is saved.",
        "push" => "Records come from files that you upload, or from the program that runs the connector.",
        "none" => "Anybody who knows the address can send records.",
        _ => "",
    }
}
