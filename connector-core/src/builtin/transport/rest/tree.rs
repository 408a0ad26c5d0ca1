//! A page as a tree. A large page's rows stay text in it, and each is parsed only while it is looked at.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::Failure;
use crate::json::{Hop, Node, Path, Route, raw};
use crate::trees::{is_large, values_in};

/// Which rows may stay text.
pub(super) enum Unread {
    None,
    /// The items of a page that is a list.
    Items,
    Under(Route),
}

impl Unread {
    /// `others` are the paths that are followed from the top of a page. None may be able to lead into such a row.
    pub(super) fn new<'p>(rows: Option<&Path>, mut others: impl Iterator<Item = &'p Path>) -> Self {
        let is_apart = |other: &Path| {
            other.steps().is_some_and(|steps| steps.iter().all(|step| step.index.is_none()))
                || other.to_string().matches('$').count() <= 1
                    && first_name(other)
                        .is_some_and(|name| rows.is_none_or(|it| first_name(it).is_some_and(|it| it != name)))
        };
        match rows {
            _ if !others.all(is_apart) => Self::None,
            None => Self::Items,
            // A filter looks into the rows, and a `.*` may cover lists that hold signs.
            Some(rows) if !Route::of(rows).is_whole || rows.hops().0.contains(&Hop::Values) => Self::None,
            Some(rows) => Self::Under(Route::of(rows)),
        }
    }

    /// The inner error is for text that is no JSON.
    pub(super) fn parse<'t>(&self, text: &'t str) -> Result<serde_json::Result<Node<'t>>, Failure> {
        if !is_large(text.as_bytes()) {
            return Ok(Node::parse(text));
        } else if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            return Ok(Err(error));
        }
        let mut rows = Vec::new();
        // Whatever this does not reach is parsed, and so has its faults found.
        let _ = match text.trim_ascii() {
            list if list.starts_with('[') => {
                raw::children(list, |_, item| self.find(item, &mut rows)).unwrap_or(Ok(()))
            }
            envelope => self.find(envelope, &mut rows),
        };
        // Elsewhere than in a list, a path must see that it is an object.
        rows.retain(|row| text[..row.as_ptr().addr() - text.as_ptr().addr()].trim_ascii_end().ends_with(['[', ',']));
        let left: usize = rows.iter().map(|row| values_in(row.as_bytes())).sum();
        if values_in(text.as_bytes()) - left > Node::MOST_VALUES {
            let cause = format!("the page has over {} values to look through", Node::MOST_VALUES);
            return Err(Failure::configuration(format!("{cause}; ask for smaller pages")));
        }
        Ok(Node::parse_around(text, &rows))
    }

    /// Stops once there are more than a tree could hold.
    fn find<'t>(&self, envelope: &'t str, rows: &mut Vec<&'t str>) -> Result<(), ()> {
        let mut keep = |row: &'t str| {
            rows.extend(row.starts_with('{').then_some(row));
            if rows.len() > Node::MOST_VALUES { Err(()) } else { Ok(()) }
        };
        let route = match self {
            Self::None => return Err(()),
            Self::Items => return keep(envelope),
            Self::Under(route) => route,
        };
        let followed = route.follow(envelope, &mut |found| match found {
            Some(list) if list.starts_with('[') => raw::children(list, |_, row| keep(row)).unwrap_or(Ok(())),
            Some(row) if route.branches() => keep(row),
            _ => Ok(()),
        });
        followed.unwrap_or(Ok(()))
    }
}

fn first_name(path: &Path) -> Option<String> {
    path.stem().0.steps()?.first().filter(|step| step.index.is_none())?.key.clone()
}

/// A row to look into. One that cannot be parsed, or is too large for that, shows nothing.
pub(super) fn opened<'n>(row: &'n Node<'n>) -> Cow<'n, Node<'n>> {
    let parsed = row.unread().filter(|text| Node::can_hold(text)).and_then(|text| Node::parse(text).ok());
    parsed.map_or(Cow::Borrowed(row), Cow::Owned)
}
