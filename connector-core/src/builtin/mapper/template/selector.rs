use crate::json::{Case, Node, Path};
use crate::{Error, Result};

/// The value that `$` stands for, and those around it.
pub(super) struct Scope<'s, 'a> {
    pub(super) node: &'s Node<'a>,
    pub(super) parent: Option<&'s Scope<'s, 'a>>,
    pub(super) case: Case,
}

/// How many values a path stands for. The path alone decides, so the shape of the output never depends on the record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arity {
    /// Names and indexes only.
    One,
    /// It has a filter, which looks up one value in a list.
    LookUp,
    /// A wildcard, a slice, a union or a descent.
    Many,
}

/// A path in a template, which may start from a scope further out.
pub(super) struct Selector {
    text: String,
    pub(super) scopes_out: usize,
    pub(super) path: Path,
    pub(super) arity: Arity,
}

impl Selector {
    /// Parses the setting `key`, which stands inside `depth` levels of `$each`.
    pub(super) fn parse(key: &str, text: &str, depth: usize) -> Result<Self> {
        let (scopes_out, below) = match text.strip_prefix("$root") {
            Some(rest) => (depth, Some(rest)),
            None => text.strip_prefix("$parent").map_or((0, None), |rest| {
                let below = rest.trim_start_matches(".$parent");
                (1 + (rest.len() - below.len()) / ".$parent".len(), Some(below))
            }),
        };
        if scopes_out > depth {
            return Err(Error::setting(key, "`$parent` goes further out than the record; use it only inside `$each`"));
        }
        let local = below.map_or_else(|| text.to_owned(), |below| format!("${below}"));
        let path = Path::parse(key, &local)?;
        let arity = match path.steps() {
            Some(_) => Arity::One,
            None if path.has_filter() => Arity::LookUp,
            None => Arity::Many,
        };
        Ok(Self { text: text.to_owned(), scopes_out, path, arity })
    }

    pub(super) fn first<'s, 'a>(&self, scope: &Scope<'s, 'a>) -> Option<&'s Node<'a>> {
        self.path.first_in(scope.case, self.start(scope))
    }

    pub(super) fn all<'s, 'a>(&self, scope: &Scope<'s, 'a>) -> Vec<&'s Node<'a>> {
        self.path.all_in(scope.case, self.start(scope))
    }

    fn start<'s, 'a>(&self, scope: &Scope<'s, 'a>) -> &'s Node<'a> {
        (0..self.scopes_out).fold(scope, |inner, _| inner.parent.unwrap_or(inner)).node
    }
}

prints!(Display, Selector, |it, f| f.write_str(&it.text));
