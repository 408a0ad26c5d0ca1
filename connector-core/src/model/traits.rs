use serde::{Deserialize, Serialize};

use super::{Listing, RecordId, TraceParent, Withdrawal};

/// What intake knew of a record that its text does not show. A store keeps it as [`to_text`](Self::to_text) gives it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traits {
    /// Where its keys come from, if they are fixed.
    #[serde(rename = "c", skip_serializing_if = "Option::is_none")]
    pub(crate) columns: Option<Columns>,
    /// The columns whose text we wrote from a date or a number, so that no local spelling applies to it.
    #[serde(rename = "t", skip_serializing_if = "Vec::is_empty")]
    pub(crate) typed: Vec<(String, Typed)>,
    /// It is from a workbook that 0.1 read, so any of its texts may have been a number cell.
    #[serde(rename = "u", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_untyped: bool,
    /// The names of its form's repeats, which are left out when empty.
    #[serde(rename = "r", skip_serializing_if = "Vec::is_empty")]
    pub(crate) repeats: Vec<String>,
    /// A reject that would be read if it stood alone, with a fingerprint of the settings that gave its id.
    #[serde(rename = "d", skip_serializing_if = "Option::is_none")]
    pub(crate) disputed_under: Option<i64>,
    /// Its source says nothing twice, so an equal record is another one.
    #[serde(rename = "n", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_no_repeat: bool,
    /// That of the request which brought it.
    #[serde(rename = "p", skip_serializing_if = "Option::is_none")]
    pub(crate) trace_parent: Option<TraceParent>,
    /// Set if it takes its id back.
    #[serde(rename = "w", skip_serializing_if = "Option::is_none")]
    pub(crate) withdrawal: Option<Box<Withdrawal>>,
    /// The key of the parent whose list it is from.
    #[serde(rename = "m", skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<i64>,
    /// The record of the followed pipeline that it was read from.
    #[serde(rename = "f", skip_serializing_if = "Option::is_none")]
    pub(crate) followed: Option<RecordId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Columns {
    /// A text table that hints at no decimal comma.
    Csv,
    /// A text table with semicolons or tabs, as is saved where the comma marks decimals.
    Semicolons,
    Workbook,
    /// Fixed keys at the top, and anything below them.
    Query,
    /// Fixed keys at every level.
    Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Typed {
    /// An ISO date, or a number with a point.
    Plain,
    /// The digits of a whole number, among the marks of its format.
    Masked,
}

impl Traits {
    #[cfg(any(feature = "http", feature = "tables"))]
    pub(crate) fn of(columns: Columns) -> Self {
        Self { columns: Some(columns), ..Self::default() }
    }

    pub(crate) fn is_row(&self) -> bool {
        matches!(self.columns, Some(Columns::Csv | Columns::Semicolons | Columns::Workbook))
    }

    /// `None` if there is nothing to keep.
    pub fn to_text(&self) -> Option<String> {
        (*self != Self::default()).then(|| serde_json::to_string(self).expect("it has only text for keys"))
    }

    /// Reads back what [`to_text`](Self::to_text) gave.
    pub fn from_text(text: Option<&str>) -> Self {
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

impl From<&Traits> for Listing {
    fn from(traits: &Traits) -> Self {
        let withdrawal = traits.withdrawal.as_deref();
        Self {
            parent: traits.parent,
            is_withdrawal: withdrawal.is_some(),
            has_left: withdrawal.is_some_and(|it| !it.is_by_filter()),
            is_doubtful: withdrawal.is_some_and(|it| !it.is_sure()),
        }
    }
}
