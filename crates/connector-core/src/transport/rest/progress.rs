//! A cursor as a `rest` source carries it: out in a parameter, and back in records or pages.

use std::collections::HashSet;

use super::paging::pointer;
use super::request::Question;
use crate::json::{Node, Path};
use crate::transport::cursor::{Cursor, CursorKind, CursorSettings, Scan};
use crate::transport::web::Reply;
use crate::{Error, Failure, Result};

const PLACEHOLDER: &str = "{cursor}";

pub(super) struct Progress {
    pub(super) cursor: Cursor,
    path: Path,
    settings: CursorSettings,
}

impl Progress {
    pub(super) fn new(settings: CursorSettings) -> Result<Self> {
        if settings.param.is_none() && (settings.kind != CursorKind::Opaque || settings.template.is_some()) {
            return Err(Error::setting("param", "this is required; name the parameter that asks for newer records"));
        }
        if settings.template.as_ref().is_some_and(|template| !template.contains(PLACEHOLDER)) {
            return Err(Error::setting(
                "template",
                format!("it has no place for the value; write {PLACEHOLDER} there"),
            ));
        }
        Ok(Self { cursor: Cursor::new(&settings)?, path: Path::parse("path", &settings.path)?, settings })
    }

    /// A token is no version.
    pub(super) fn version_path(&self) -> Option<String> {
        (self.settings.kind != CursorKind::Opaque).then(|| self.settings.path.clone())
    }

    /// Puts the cursor on a question, and returns what it added, for provenance.
    pub(super) fn put(&self, scan: &Scan, question: &mut Question) -> Result<Option<String>, Failure> {
        let Some(from) = self.cursor.bounds(scan).from else { return Ok(None) };
        let Some(param) = &self.settings.param else { return question.follow(&from).map(|()| None) };
        let text = self.settings.template.as_deref().unwrap_or(PLACEHOLDER).replace(PLACEHOLDER, &from);
        match text.parse::<i64>() {
            Ok(number) if self.settings.kind != CursorKind::Opaque && number.to_string() == text => {
                question.set(param, number);
            }
            _ => question.set(param, text.as_str()),
        }
        Ok(Some(format!("{param}={text}")))
    }

    pub(super) fn observe(
        &self,
        scan: &mut Scan,
        (question, reply): (&Question, &Reply),
        tree: &Node<'_>,
        rows: &[&Node<'_>],
    ) -> Result<(), Failure> {
        if self.settings.kind == CursorKind::Opaque {
            let token = pointer(&self.path, tree).or_else(|| pointer(&self.path, rows.last()?));
            let link = token.filter(|_| self.settings.param.is_none()).map(|link| question.keep_link(link, reply));
            return self.cursor.observe(scan, link.transpose()?.as_deref().or(token));
        }
        let found: Vec<&Node<'_>> = rows.iter().filter_map(|row| self.path.first(row)).collect();
        if found.is_empty() && !rows.is_empty() {
            let (path, mend) = (&self.path, "check it, and that `records_path` finds the records");
            return Err(Failure::configuration(format!("no record in the page has the cursor `{path}`; {mend}")));
        }
        let given = found.into_iter().filter(|value| **value != Node::Null && value.scalar_text() != Some(""));
        self.cursor.observe(scan, given.map(|value| value.scalar_text().unwrap_or_default()))
    }

    /// The addresses of the rows that lie outside the window.
    pub(super) fn outside(&self, scan: &Scan, rows: &[&Node<'_>]) -> HashSet<usize> {
        let excluded = |row: &Node<'_>| Some(self.cursor.excludes(scan, self.path.first(row)?.scalar_text()?));
        rows.iter().filter(|row| excluded(row) == Some(true)).map(|row| row.address()).collect()
    }
}
