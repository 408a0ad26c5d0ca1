//! The page that asks before an act which cannot be undone.

use askama::Template;

use super::visit::{PageResult, Visit};
use super::words;
use crate::admin::fields::Fields;

#[derive(Template)]
#[template(path = "question.html")]
pub(super) struct Question<'a> {
    pub(super) visit: &'a Visit,
    /// What would be done, for the heading and the button.
    pub(super) act: String,
    pub(super) effects: Vec<String>,
    /// What it would be done to.
    pub(super) items: Vec<String>,
    /// Where the answer is posted, and what goes with it beside `sure`.
    pub(super) path: String,
    pub(super) fields: Fields,
    pub(super) cancel: String,
}

impl Question<'_> {
    pub(super) fn ask(&self) -> PageResult {
        self.visit.show(self)
    }
}
