//! How a source writes its numbers and its missing answers.
//!
//! The stored record stays as it was typed. These apply when it is mapped, so a replay follows a changed setting.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::json::Node;
use crate::model::{FormatSpec, Scalar, Traits};

/// The mark before the decimals of a number that is written as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub(crate) enum Decimal {
    #[serde(rename = ",")]
    Comma,
    #[serde(rename = ".")]
    Point,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Notation {
    pub(crate) decimal: Option<Decimal>,
    missing: Vec<Scalar>,
}

impl Notation {
    /// The splitter has the same keys, and reports a wrong one.
    pub(crate) fn of(format: Option<&FormatSpec>) -> Self {
        format.and_then(|format| Self::deserialize(&format.settings.0).ok()).unwrap_or_default()
    }

    pub(crate) fn is_missing(&self, cell: &str) -> bool {
        self.missing.iter().any(|word| word.0.trim() == cell.trim())
    }

    pub(crate) fn touches(&self, traits: &Traits) -> bool {
        traits.is_row() && !self.missing.is_empty()
    }

    /// Turns the cells that mean no answer into null.
    pub(crate) fn blank(&self, record: &mut Node<'_>, traits: &Traits) {
        let (Node::Object(cells), true) = (record, self.touches(traits)) else { return };
        for (_, cell) in cells {
            if matches!(cell, Node::Text(text) if self.is_missing(text)) {
                *cell = Node::Null;
            }
        }
    }
}
