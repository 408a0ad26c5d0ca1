//! Finds the records of a page, as far as paging and cursors need them.

use super::place::{Ids, Outline};
use super::tree::opened;
use crate::json::{Case, Node, Path};
use crate::model::{Digest, Paths, PipelineSpec};
use crate::reader::unopened;
use crate::{Failure, Result};

pub(super) struct RowFinder {
    path: Option<Path>,
    /// Where the source's own list is, and whether `path` then filters it.
    stem: Option<(Path, bool)>,
    /// With no `path`, an object is the parent of the records.
    has_each: bool,
    ignored: Vec<Path>,
    id: Vec<Path>,
}

impl RowFinder {
    pub(super) fn new(spec: &PipelineSpec) -> Result<Self> {
        let path = spec.fetched_records_path().map(|path| Path::parse("records_path", path)).transpose()?;
        // The reader reports a wrong one under its proper key.
        let parse = |path: &String| Path::parse("", path).ok();
        let members = spec.each.as_ref().and_then(|each| parse(&each.path));
        let id_paths = spec.id_path.iter().flat_map(Paths::as_slice).filter(|_| spec.each.is_none());
        Ok(Self {
            stem: path.as_ref().or(members.as_ref()).map(Path::stem),
            path,
            has_each: spec.each.is_some(),
            id: id_paths.filter_map(parse).collect(),
            ignored: spec.ignore_paths.iter().filter_map(parse).collect(),
        })
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.path.as_ref()
    }

    /// A plain path must find a list, or an error sent with status 200 would pass for the last page.
    pub(super) fn rows<'n, 'a>(&self, page: &'n Node<'a>) -> Result<Vec<&'n Node<'a>>, Failure> {
        let Some(path) = &self.path else {
            if matches!(page, Node::Object(_)) && !self.has_each {
                return Err(Failure::configuration(unopened(page)));
            }
            return Ok(items(page).iter().collect());
        };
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
            // Words in place of the list are no repeat of one.
            let list = self.stem.as_ref().and_then(|(stem, _)| stem.first(envelope));
            if list.is_none_or(|list| list.scalar_text().is_none()) {
                rows.extend(found.into_iter().flat_map(items));
            }
        }
        Ok(rows)
    }

    /// The parts of a page that are about the records, and are none themselves.
    pub(super) fn envelopes<'n, 'a>(&self, page: &'n Node<'a>) -> &'n [Node<'a>] {
        let has_envelope = match (&self.path, page) {
            (Some(path), _) => path.steps().is_none_or(|steps| !steps.is_empty()),
            (None, page) => matches!(page, Node::Object(_)),
        };
        if has_envelope { items(page) } else { &[] }
    }

    /// What holds the records in each envelope, before any filter of ours.
    pub(super) fn lists<'n, 'a>(&self, page: &'n Node<'a>) -> impl Iterator<Item = &'n Node<'a>> {
        self.envelopes(page).iter().filter_map(|envelope| self.stem.as_ref()?.0.first(envelope))
    }

    /// The rows as the source counts them, if `records_path` leaves some out.
    pub(super) fn unfiltered<'n, 'a>(&self, page: &'n Node<'a>) -> Option<Vec<&'n Node<'a>>> {
        self.stem.as_ref().filter(|(_, filters)| *filters).map(|_| self.lists(page).flat_map(items).collect())
    }

    /// Whether this key is on the way to the records.
    pub(super) fn leads_to_rows(&self, key: &str) -> bool {
        self.stem.iter().flat_map(|(stem, _)| stem.steps()).flatten().any(|step| step.key.as_deref() == Some(key))
    }

    /// Tells one row, in one version, from the others.
    pub(super) fn fingerprint(&self, row: &Node<'_>) -> i64 {
        let mut row = opened(row).into_owned();
        Path::remove_all(&self.ignored, Case::Exact, &mut row);
        row.digest().short()
    }

    pub(super) fn id_of(&self, row: &Node<'_>) -> Option<i64> {
        let row = (!self.id.is_empty()).then(|| opened(row))?;
        let parts: Vec<&str> = self.id.iter().map(|path| path.first(&row)?.scalar_text()).collect::<Option<_>>()?;
        Some(Digest::of(parts.join("\0")).short())
    }

    pub(super) fn outline(&self, rows: &[&Node<'_>]) -> Outline {
        let ends = rows.first().zip(rows.last()).map(|(first, last)| (self.fingerprint(first), self.fingerprint(last)));
        let all = Vec::from_iter(rows.iter().filter_map(|row| self.id_of(row)).flat_map(i64::to_le_bytes));
        let ids = rows.last().and_then(|row| self.id_of(row)).map(|last| Ids { last, all: Digest::of(all).short() });
        Outline { rows: rows.len() as u64, ends, ids }
    }
}

pub(super) fn items<'n, 'a>(node: &'n Node<'a>) -> &'n [Node<'a>] {
    if let Node::List(items) = node { items } else { std::slice::from_ref(node) }
}
