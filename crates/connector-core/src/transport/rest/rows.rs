//! Finds the records of a page, as far as paging and cursors need them.

use crate::json::{Node, Path};
use crate::model::PipelineSpec;
use crate::{Failure, Result};

pub(super) struct RowFinder {
    path: Option<Path>,
    ignored: Vec<Path>,
}

impl RowFinder {
    pub(super) fn new(spec: &PipelineSpec) -> Result<Self> {
        let shared = spec.records_path.as_ref().filter(|_| spec.transport.verify.is_none());
        let path = spec.transport.records_path.as_ref().or(shared).map(|path| Path::parse("records_path", path));
        // The reader reports a wrong one under its proper key.
        let ignored = spec.ignore_paths.iter().filter_map(|path| Path::parse("", path).ok()).collect();
        Ok(Self { path: path.transpose()?, ignored })
    }

    pub(super) fn has_path(&self) -> bool {
        self.path.is_some()
    }

    /// A plain path must find a list, or an error sent with status 200 would pass for the last page.
    pub(super) fn rows<'n, 'a>(&self, page: &'n Node<'a>) -> Result<Vec<&'n Node<'a>>, Failure> {
        let Some(path) = &self.path else { return Ok(items(page).iter().collect()) };
        let mut rows = Vec::new();
        for envelope in items(page) {
            let found = path.all(envelope);
            if path.steps().is_some() && !matches!(found[..], [Node::List(_) | Node::Object(_)]) {
                let what = found.first().map_or("nothing", |found| found.describe());
                return Err(Failure::configuration(format!(
                    "`records_path` `{path}` finds {what} in the source's page, which may be an error message; \
                     point it at the list, or write it like $.results[*] if an empty page has none"
                )));
            }
            rows.extend(found.into_iter().flat_map(items));
        }
        Ok(rows)
    }

    /// Tells one row, in one version, from the others.
    pub(super) fn fingerprint(&self, row: &Node<'_>) -> i64 {
        let mut row = row.clone();
        Path::remove_all(&self.ignored, &mut row);
        row.digest().short()
    }
}

fn items<'n, 'a>(node: &'n Node<'a>) -> &'n [Node<'a>] {
    if let Node::List(items) = node { items } else { std::slice::from_ref(node) }
}
