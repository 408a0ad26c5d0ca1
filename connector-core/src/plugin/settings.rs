use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::error::nearest;
use crate::{Error, Result};

/// The settings of a kind that has none.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NoSettings {}

/// Reads settings, turning serde's complaint into one that names the key and the fix.
///
/// `beside` are the keys that stand next to these in a manifest, so that a slip in one of them is recognised too.
pub(crate) fn read_settings<T: DeserializeOwned>(settings: &Value, beside: &[&str]) -> Result<T> {
    serde_path_to_error::deserialize(settings).map_err(|error| {
        let keys = error.path().iter().filter_map(|segment| match segment {
            Segment::Map { key } => Some(key.clone()),
            Segment::Seq { index } => Some(index.to_string()),
            _ => None,
        });
        let mut path: Vec<String> = keys.collect();
        let complaint = error.into_inner().to_string();
        let mut quoted = complaint.split('`').skip(1).step_by(2);
        let named = quoted.next().unwrap_or_default();
        let message = if complaint.starts_with("unknown field") {
            if path.last().is_none_or(|last| last != named) {
                path.push(named.to_owned());
            }
            let beside = if path.len() == 1 { beside } else { &[] };
            match nearest(named, quoted.chain(beside.iter().copied())) {
                Some(known) => format!("unknown key; the nearest known key is `{known}`"),
                None => "unknown key; remove it".to_owned(),
            }
        } else if complaint.starts_with("missing field") {
            path.push(named.to_owned());
            "this is required; add it".to_owned()
        } else if let Some((found, wanted)) =
            complaint.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected "))
        {
            wrong_type(found, wanted)
        } else if let Some((_, wanted)) = complaint.rsplit_once(", expected ").filter(|_| quotes_value(&complaint)) {
            wrong_value(wanted)
        } else {
            complaint
        };
        Error::setting(path.join("."), message)
    })
}

/// Serde's own words would quote the value, which may be a secret in the wrong place.
fn wrong_type(found: &str, wanted: &str) -> String {
    let found = match found.split(' ').next() {
        Some("string") => "text",
        Some("boolean") => "true or false",
        Some("map") => "a set of keys",
        Some("sequence") => "a list",
        Some("null" | "unit") => "empty",
        _ => "a number",
    };
    let hint = match wanted {
        "a string" | "path string" if found == "empty" => "give it a value",
        "a string" | "path string" => "give text, in quotes; a time needs its unit, like 30s",
        "a boolean" => "write true or false",
        "a sequence" => "give a list, like [a, b]",
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "give a whole number, without quotes",
        _ if wanted == "a map" || wanted.starts_with("struct ") => "give a set of keys, like { key: value }",
        _ => return format!("this is {found}; give {wanted}"),
    };
    format!("this is {found}; {hint}")
}

fn quotes_value(complaint: &str) -> bool {
    complaint.starts_with("unknown variant") || complaint.starts_with("invalid value")
}

fn wrong_value(wanted: &str) -> String {
    match wanted {
        "u8" | "u16" | "u32" | "u64" | "usize" => "this is out of range; give a whole number from 0 up".to_owned(),
        _ => format!("unknown value; give {wanted}"),
    }
}
