use serde::{Deserialize, Serialize};

/// What the reader knew of a record that its text does not show. A store keeps it as [`to_text`](Self::to_text) gives it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traits {
    /// A reject that would be read if it stood alone, with a fingerprint of the settings that gave its id.
    #[serde(rename = "d", skip_serializing_if = "Option::is_none")]
    pub(crate) disputed_under: Option<i64>,
}

impl Traits {
    /// `None` if there is nothing to keep.
    pub fn to_text(&self) -> Option<String> {
        (*self != Self::default()).then(|| serde_json::to_string(self).expect("it has only text for keys"))
    }

    /// Reads back what [`to_text`](Self::to_text) gave.
    pub fn from_text(text: Option<&str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}
