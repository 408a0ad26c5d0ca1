//! A cursor as a `rest` source carries it: out in a parameter, and back in records or pages.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::links;
use super::paging::pointer;
use super::place::Place;
use super::request::RestRequest;
use super::tree::opened;
use crate::builtin::transport::web::Reply;
use crate::json::{Node, Path};
use crate::plugin::BuildContext;
use crate::transport::cursor::{Cursor, CursorKind, CursorSettings, Scan};
use crate::{Error, Failure, Result};

const PLACEHOLDER: &str = "{cursor}";

pub(super) struct Progress {
    pub(super) cursor: Cursor,
    path: Path,
    settings: CursorSettings,
}

impl Progress {
    pub(super) fn new(settings: CursorSettings, context: &BuildContext) -> Result<Self> {
        if settings.param.is_none() && (settings.kind != CursorKind::Opaque || settings.template.is_some()) {
            return Err(Error::setting("param", "this is required; name the parameter that asks for newer records"));
        }
        if settings.template.as_ref().is_some_and(|template| !template.contains(PLACEHOLDER)) {
            return Err(Error::setting(
                "template",
                format!("it has no place for the value; write {PLACEHOLDER} there"),
            ));
        }
        let cursor = Cursor::for_source(&settings, context)?;
        Ok(Self { cursor, path: Path::parse("path", &settings.path)?, settings })
    }

    pub(super) fn param(&self) -> Option<&str> {
        self.settings.param.as_deref()
    }

    pub(super) fn is_ascending(&self) -> bool {
        self.settings.ascending
    }

    /// Where a page has the token for the next run, if the cursor is one.
    pub(super) fn token_path(&self) -> Option<&Path> {
        (self.settings.kind == CursorKind::Opaque).then_some(&self.path)
    }

    /// The token for the next run, which may well be called `next`.
    pub(super) fn token_in<'n, 'a>(&self, tree: &'n Node<'a>) -> Option<&'n Node<'a>> {
        self.token_path()?.first(tree)
    }

    /// A token is no version.
    pub(super) fn version_path(&self) -> Option<String> {
        (self.settings.kind != CursorKind::Opaque).then(|| self.settings.path.clone())
    }

    /// Puts the cursor on a question, and returns what it added, for provenance.
    pub(super) fn put(&self, walk: &Walk, request: &mut RestRequest) -> Result<Option<String>, Failure> {
        let Some(from) = self.cursor.bounds(&walk.scan).from else { return Ok(None) };
        let Some(param) = &self.settings.param else { return request.follow(&from).map(|()| None) };
        let text = self.settings.template.as_deref().unwrap_or(PLACEHOLDER).replace(PLACEHOLDER, &from);
        let may_be_number = self.settings.kind != CursorKind::Opaque || walk.habits.has_numeric_tokens;
        request.set(param, &text, may_be_number && text.parse::<i128>().is_ok_and(|number| number.to_string() == text));
        Ok(Some(format!("{param}={text}")))
    }

    pub(super) fn observe(
        &self,
        walk: &mut Walk,
        (request, reply): (&RestRequest, &Reply),
        tree: &Node<'_>,
        rows: &[&Node<'_>],
    ) -> Result<(), Failure> {
        if self.settings.kind == CursorKind::Opaque {
            let last = rows.last().map(|row| opened(row));
            let mut found = [tree].into_iter().chain(last.as_deref()).map(|it| pointer("cursor.path", &self.path, it));
            let Some(mut token) = found.find_map(Result::transpose).transpose()? else { return Ok(()) };
            walk.habits.has_numeric_tokens = token.is_number;
            if self.settings.param.is_none() {
                token.text = links::keep(&token.text, &request.url, reply)?.into();
            }
            return self.cursor.observe(&mut walk.scan, [token.text.as_str()]);
        }
        let found = Vec::from_iter(rows.iter().filter_map(|row| self.value_in(row)));
        if found.is_empty() && !rows.is_empty() {
            let path = &self.path;
            let hint = "check it, and that `records_path` finds the records";
            return Err(Failure::configuration(format!("no record in the page has the cursor `{path}`; {hint}")));
        }
        let given = found.iter().filter(|value| **value != Node::Null && value.scalar_text() != Some(""));
        self.cursor.observe(&mut walk.scan, given.map(|value| value.scalar_text().unwrap_or_default()))
    }

    /// A list or an object is no cursor, and is given as an empty list.
    fn value_in(&self, row: &Node<'_>) -> Option<Node<'static>> {
        Some(match self.path.first(&opened(row))? {
            Node::Null => Node::Null,
            value => value.scalar_text().map_or(Node::List(Vec::new()), Node::from),
        })
    }

    /// The addresses of the rows that lie outside the window.
    pub(super) fn outside(&self, scan: &Scan, rows: &[&Node<'_>]) -> HashSet<usize> {
        let excluded = |row: &Node<'_>| Some(self.cursor.excludes(scan, self.value_in(row)?.scalar_text()?));
        rows.iter().filter(|row| excluded(row) == Some(true)).map(|row| row.address()).collect()
    }
}

/// All that the next page needs to know of those before it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Walk {
    pub(super) scan: Scan,
    pub(super) place: Place,
    /// The number that the source counts from.
    pub(super) first: Option<u32>,
    pub(super) habits: Habits,
}

/// What earlier windows have shown of the source too.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Habits {
    /// The most rows that a page has had.
    pub(super) widest: u64,
    /// The `size` under which it had them.
    pub(super) size: Option<u32>,
    pub(super) counts_from_one: bool,
    pub(super) has_numeric_tokens: bool,
}
