//! What a decision's redactions would remove. One that matches nothing is a slip, and would let the field leave.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::decision::Decision;
use crate::error::nearest;
use crate::json::{Case, Hop, Node, Path};
use crate::model::{Json, Record};
use crate::{Error, Result};

const MOST_FIELDS: usize = 1000;
/// What a release would let leave.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ReleasePreview {
    /// The held records that match.
    pub records: u64,
    /// What each path would touch.
    pub redactions: Vec<Redaction>,
    /// The fields that are left in any of those records, before mapping. At most 1,000 are listed.
    pub fields: BTreeSet<String>,
    /// The first few, as they would be sent.
    pub sample: Vec<Json>,
}

/// One path of a decision.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Redaction {
    /// The path.
    pub path: String,
    /// The records from which it removes something.
    pub records: u64,
}

impl ReleasePreview {
    pub(crate) fn of(decision: &Decision) -> Self {
        let untouched = |path: &String| Redaction { path: path.clone(), records: 0 };
        Self { redactions: decision.redactions.iter().map(untouched).collect(), ..Self::default() }
    }

    pub(crate) fn see(&mut self, paths: &[Path], record: &Record) {
        self.records += 1;
        let text = record.content().and_then(|content| str::from_utf8(content).ok());
        let (Some(Ok(mut tree)), case) = (text.map(Node::parse), Case::of(&record.traits)) else { return };
        for (path, redaction) in paths.iter().zip(&mut self.redactions) {
            redaction.records += u64::from(path.would_remove(case, &tree));
        }
        Path::remove_all(paths, case, &mut tree);
        self.add_fields(&tree, &mut Vec::new());
    }

    fn add_fields(&mut self, node: &Node<'_>, at: &mut Vec<Hop>) {
        let items = if let Node::List(items) = node { &items[..] } else { &[] };
        let members = node.members().iter().map(|(key, value)| (Hop::Name(key.to_string()), value));
        for (hop, child) in members.chain(items.iter().map(|item| (Hop::Items, item))) {
            at.push(hop);
            if self.fields.len() < MOST_FIELDS && at.last() != Some(&Hop::Items) {
                self.fields.insert(Path::spell(at));
            }
            self.add_fields(child, at);
            at.pop();
        }
    }

    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.redactions.iter().filter(|it| it.records == 0).map(|it| it.path.as_str())
    }

    /// Fails if a path matches in none of the records, and names the nearest field.
    pub fn require_matches(&self) -> Result<()> {
        let Some(path) = self.unmatched().next().filter(|_| self.records > 0) else { return Ok(()) };
        let name =
            |path: &str| path.rsplit(['.', '[']).next().unwrap_or_default().trim_matches(['\'', ']']).to_lowercase();
        let names = Vec::from_iter(self.fields.iter().map(|field| name(field)));
        let best = nearest(&name(path), names.iter().map(String::as_str));
        let alike = self.fields.iter().filter(|field| Some(&*name(field)) == best);
        let near =
            nearest(path, alike.map(String::as_str)).map(|field| format!(", and the nearest field is `{field}`"));
        let message = format!(
            "`{path}` matches in none of the records{}; correct the path, or leave it out. Nothing was released",
            near.unwrap_or_default()
        );
        Err(Error::setting("redactions", message))
    }
}
