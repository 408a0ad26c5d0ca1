use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::{Scalar, Span};

/// Reads the submissions of a form, or an entity list, from ODK Central.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct OdkSettings {
    /// The address of the server, such as https://central.example.
    pub(super) url: String,
    /// The number of the project, as the address of its page shows it.
    pub(super) project: u64,
    /// The id of the form.
    pub(super) form: Option<Scalar>,
    /// The name of an entity list, to read in place of a form.
    pub(super) entity_list: Option<String>,
    /// Read the test submissions of the form's draft.
    #[serde(default)]
    pub(super) draft: bool,
    /// Take only submissions in these review states. By default, all but rejected ones.
    #[serde(default)]
    pub(super) review_states: Vec<ReviewState>,
    /// Put each submission's files into it, as Base64 under __attachments.
    #[serde(default)]
    pub(super) attachments: bool,
    /// The most bytes of files for one submission. One with more is a reject. 2,000,000 by default.
    pub(super) attachment_bytes: Option<usize>,
    /// How many submissions to ask for at a time. 250 by default.
    pub(super) page_size: Option<usize>,
    /// How far back each run looks again, to catch uploads that were slow to be saved. 5m by default.
    pub(super) overlap: Option<Span>,
    /// The certificate of a private authority that signed the server's own, as PEM text.
    pub(super) ca_certificate: Option<String>,
    /// The address of an HTTP proxy through which the server is reached.
    pub(super) proxy: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReviewState {
    /// Nobody has reviewed it.
    Received,
    Edited,
    #[serde(alias = "hasIssues")]
    HasIssues,
    Approved,
    Rejected,
}

impl ReviewState {
    /// What Central calls it. It has no name for a submission that nobody has reviewed.
    pub(super) const fn in_central(self) -> Option<&'static str> {
        match self {
            Self::Received => None,
            Self::Edited => Some("edited"),
            Self::HasIssues => Some("hasIssues"),
            Self::Approved => Some("approved"),
            Self::Rejected => Some("rejected"),
        }
    }
}
