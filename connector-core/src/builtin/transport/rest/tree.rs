//! A page as a tree. A large page's rows stay text in it, and each is parsed only while it is looked at.

use std::borrow::Cow;

use crate::Failure;
use crate::builtin::transport::web;
use crate::json::{Node, Route, raw};
use crate::trees::{is_large, values_in};

/// Where the rows of a page are, and the members of a row.
pub(super) struct Routes {
    pub(super) rows: Option<Route>,
    pub(super) members: Option<Route>,
}

impl Routes {
    pub(super) fn page<'t>(&self, text: &'t str) -> Result<Node<'t>, Failure> {
        // With no path to the rows, an object is the one row.
        let is_list = text.trim_ascii_start().starts_with('[');
        parse(text, self.rows.as_ref().or(self.members.as_ref().filter(|_| !is_list)))
    }

    pub(super) fn row<'n>(&self, row: &'n Node<'n>) -> Cow<'n, Node<'n>> {
        let parsed = row.unread().and_then(|text| match &self.members {
            Some(members) => parse(text, Some(members)).ok(),
            None => Node::can_hold(text).then(|| Node::parse(text).ok())?,
        });
        parsed.map_or(Cow::Borrowed(row), Cow::Owned)
    }
}

fn parse<'t>(text: &'t str, route: Option<&Route>) -> Result<Node<'t>, Failure> {
    let mut rows = Vec::new();
    if text.trim_ascii_start().starts_with(['{', '['])
        && is_large(text.as_bytes())
        && route.is_none_or(|route| route.is_whole)
    {
        let mut take = |value| find_rows(value, route, &mut rows);
        let found = match text.trim_ascii() {
            list if list.starts_with('[') => raw::children(list, |_, item| take(item)).map(drop),
            object => raw::children(object, |_, _| Ok::<_, ()>(())).map(|_| _ = take(object)),
        };
        found.map_err(|error| web::not_json(&error))?;
    }
    // Elsewhere than in a list, a path must see that it is an object.
    rows.retain(|row| text[..row.as_ptr().addr() - text.as_ptr().addr()].trim_ascii_end().ends_with(['[', ',']));
    let left: usize = rows.iter().map(|row| values_in(row.as_bytes())).sum();
    if text.len() > Node::MOST_VALUES && values_in(text.as_bytes()) - left > Node::MOST_VALUES {
        return Err(Failure::configuration(format!(
            "the page has over {} values to look through; ask for smaller pages, or use only names and `*` in \
             `records_path`",
            Node::MOST_VALUES
        )));
    }
    Node::parse_around(text, &rows).map_err(|error| web::not_json(&error))
}

/// Stops once there are more than a tree could hold.
fn find_rows<'t>(envelope: &'t str, route: Option<&Route>, rows: &mut Vec<&'t str>) -> Result<(), ()> {
    let mut keep = |row: &'t str| {
        rows.extend(row.starts_with('{').then_some(row));
        if rows.len() > Node::MOST_VALUES { Err(()) } else { Ok(()) }
    };
    let Some(route) = route else { return keep(envelope) };
    let followed = route.follow(envelope, &mut |found| match found {
        Some(list) if list.starts_with('[') => raw::children(list, |_, row| keep(row)).unwrap_or(Ok(())),
        Some(row) if route.branches() => keep(row),
        _ => Ok(()),
    });
    followed.unwrap_or(Ok(()))
}
