//! The ways from one page to the next.

use super::links;
use super::place::{Guard, Outline, Place, Pointer, Stop};
use super::request::RestRequest;
use super::settings::{Counting, PagingSettings};
use super::signs::{self, Signs};
use crate::builtin::transport::web::Reply;
use crate::json::{Node, Path};
use crate::plugin::BuildContext;
use crate::{Error, Failure, Result};

const DEFAULT_SIZE: u32 = 100;
/// A total may be an estimate, or count rows that the account may not see. It may be off by so many, or by a tenth.
const TOTAL_SLACK: u64 = 2;

pub(super) struct Paging {
    pub(super) method: Method,
    more_path: Option<Path>,
}

pub(super) enum Method {
    Single,
    NextUrl(Path),
    LinkHeader,
    Token(Path, String),
    Offset(Counting),
    Numbered(Counting),
}

/// What paging needs to know of a page.
pub(super) struct PageInfo<'p> {
    pub(super) request: &'p RestRequest,
    pub(super) reply: &'p Reply,
    pub(super) tree: &'p Node<'p>,
    pub(super) outline: Outline,
    /// The rows as the source counts them.
    pub(super) listed: u64,
    pub(super) signs: &'p Signs,
}

/// What follows a page.
pub(super) enum NextPage {
    On(Stop),
    /// Nothing, as far as the settings can tell.
    End,
    /// Nothing, and the page has no word of that where the settings look.
    Silence,
}

impl Paging {
    /// The keys in an error are relative to `paging`.
    pub(super) fn new(settings: Option<PagingSettings>, context: &BuildContext) -> Result<Self> {
        let counted = |method: fn(Counting) -> Method, counting: Counting| {
            if counting.size == Some(0) {
                return Err(Error::setting("size", "a page needs room for a record; give 1 or more"));
            }
            let is_idle = counting.size.is_some() && counting.size_param.is_none();
            context.refuse_idle("size", is_idle, "no `size_param` carries it")?;
            Ok((method(counting.clone()), counting.more_path))
        };
        let parse = |path: String| Path::parse("path", &path);
        let (method, more_path) = match settings {
            None => (Method::Single, None),
            Some(PagingSettings::NextUrl { path, more_path }) => (Method::NextUrl(parse(path)?), more_path),
            Some(PagingSettings::LinkHeader {}) => (Method::LinkHeader, None),
            Some(PagingSettings::Token { path, param, more_path }) => (Method::Token(parse(path)?, param), more_path),
            Some(PagingSettings::Offset(counting)) => counted(Method::Offset, counting)?,
            Some(PagingSettings::Page(counting)) => counted(Method::Numbered, counting)?,
        };
        Ok(Self { method, more_path: more_path.map(|path| Path::parse("more_path", &path)).transpose()? })
    }

    /// Those that it follows from the top of a page.
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let pointer = if let Method::NextUrl(path) | Method::Token(path, _) = &self.method { Some(path) } else { None };
        pointer.into_iter().chain(&self.more_path)
    }

    pub(super) fn reads_the_body(&self) -> bool {
        !matches!(self.method, Method::Single | Method::LinkHeader)
    }

    pub(super) fn counting(&self) -> Option<&Counting> {
        if let Method::Offset(counting) | Method::Numbered(counting) = &self.method { Some(counting) } else { None }
    }

    /// The parameters that it sets, each with the key that names it.
    pub(super) fn params(&self) -> Vec<(&'static str, &str)> {
        match &self.method {
            Method::Token(_, param) => vec![("paging.param", param)],
            Method::Offset(counting) | Method::Numbered(counting) => {
                let size = counting.size_param.as_deref().map(|param| ("paging.size_param", param));
                [("paging.param", &*counting.param)].into_iter().chain(size).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Aims a question at one page of a source that counts from `first`. With none, it names no number.
    pub(super) fn aim(&self, request: &mut RestRequest, stop: &Stop, first: Option<u32>) -> Result<(), Failure> {
        match (&self.method, &stop.pointer) {
            (Method::NextUrl(_) | Method::LinkHeader, Some(link)) => request.go_to(&link.text)?,
            (Method::Token(_, param), Some(token)) => request.set(param, &token.text, token.is_number),
            (Method::Offset(counting) | Method::Numbered(counting), _) => {
                if let Some(first) = first {
                    request.set(&counting.param, &(stop.skip + u64::from(first)).to_string(), true);
                }
                if let Some(param) = &counting.size_param {
                    request.set(param, &counting.size.unwrap_or(DEFAULT_SIZE).to_string(), true);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A short page is not the end.
    pub(super) fn next_page(&self, place: &Place, page: &PageInfo<'_>) -> Result<NextPage, Failure> {
        let here = &place.stop;
        let Outline { rows, ends, .. } = page.outline;
        let skip = |count, guard| NextPage::On(Stop::skipping(here.skip + count, guard));
        if self.says_more(page.tree)? == Some(false) {
            return Ok(NextPage::End);
        }
        let (found, is_absent) = match (&self.method, ends) {
            (Method::Single, _) => return Ok(NextPage::Silence),
            (Method::Offset(_) | Method::Numbered(_), None) => return Ok(NextPage::End),
            (Method::Offset(_), Some(_)) if rows > 1 => return Ok(skip(rows - 1, Guard::Overlap)),
            // It held only the overlap, so nothing followed that.
            (Method::Offset(_), Some((only, _))) if here.guard == Guard::Overlap && place.is_anchor(only) => {
                return Ok(skip(1, Guard::None));
            }
            (Method::Offset(_) | Method::Numbered(_), Some(_)) => return Ok(skip(1, Guard::Recheck)),
            (Method::NextUrl(path) | Method::Token(path, _), _) => {
                (pointer("paging.path", path, page.tree)?, path.first(page.tree).is_none())
            }
            (Method::LinkHeader, _) => {
                (links::next_in_header(page.reply)?.map(|text| Pointer { text, is_number: false }), true)
            }
        };
        let Some(found) = found else { return Ok(if is_absent { NextPage::Silence } else { NextPage::End }) };
        let mut next = self.stop_at(found, page)?;
        if ends.is_none() {
            next.guard = Guard::None;
        }
        // A source may keep one token for a whole reading, and end it with an empty page.
        Ok(if page.listed == 0 && next.pointer == here.pointer { NextPage::End } else { NextPage::On(next) })
    }

    fn stop_at(&self, pointer: Pointer, page: &PageInfo<'_>) -> Result<Stop, Failure> {
        if let Method::Token(_, param) = &self.method {
            let guard = if links::is_count(param, &pointer.text) { Guard::Recheck } else { Guard::None };
            return Ok(Stop::at(pointer, guard));
        }
        if pointer.is_number {
            let hint = "point it at a link, or use the kind `token`";
            return Err(Failure::configuration(format!("`paging.path` finds a number, not a link; {hint}")));
        }
        let asked = &page.request.url;
        let mut link = links::keep(&pointer.text, asked, page.reply)?;
        let guard = links::guard(links::landed(asked, page.reply), &mut link, page.outline.rows);
        Ok(Stop::at(Pointer { text: link.into(), is_number: false }, guard))
    }

    pub(super) fn says_more(&self, tree: &Node<'_>) -> Result<Option<bool>, Failure> {
        let found = self.more_path.as_ref().and_then(|path| path.first(tree)).filter(|found| **found != Node::Null);
        let unfit =
            |what| Failure::configuration(format!("`paging.more_path` finds {what}; point it at a true or false"));
        found.map(|found| signs::flag(found).ok_or_else(|| unfit(found.describe()))).transpose()
    }

    /// Fails unless the source has shown that this page, after which the paging finds no other, is its last.
    pub(super) fn require_end(&self, place: &Place, page: &PageInfo<'_>, next_page: &NextPage) -> Result<(), Failure> {
        let later_pages = page.signs.pages.as_ref().filter(|(count, _)| *count > place.stop.depth + 1);
        let is_silent = matches!(next_page, NextPage::Silence);
        let later_pages = later_pages.filter(|_| is_silent || page.listed == 0).map(|(_, sign)| &**sign);
        let link = page.signs.link.as_deref().filter(|_| is_silent).or(later_pages);
        let sign = match self.says_more(page.tree)? {
            Some(more) => more.then_some("`paging.more_path`"),
            None => page.signs.more.as_deref().or(link),
        };
        let listed = place.listed_with(page.outline, page.listed);
        let is_far = |total: &u64| total.saturating_sub(listed) > TOTAL_SLACK.max(total / 10);
        let cause = match (sign, place.total.filter(is_far)) {
            (Some(sign), _) => format!("the source has more records, as {sign} shows"),
            (None, Some(total)) => format!("the source states a total of {total} records, and gave {listed}"),
            (None, None) => return Ok(()),
        };
        let hint = match self.method {
            Method::Single => "set `paging`",
            _ if sign.is_some() => "check the kind and `path` of `paging`",
            _ => "check `paging`, and if the source caps a search, sort it and set `cursor.ascending`",
        };
        Err(Failure::configuration(format!("{cause}; {hint}. If that sign misleads, list it in `ignore_signs`")))
    }
}

/// The link or token that the setting `key` finds. Null, false and whatever is empty all mean that there is none.
pub(super) fn pointer(key: &str, path: &Path, tree: &Node<'_>) -> Result<Option<Pointer>, Failure> {
    let pointer = |text: &str, is_number| (!text.is_empty()).then(|| Pointer { text: text.to_owned(), is_number });
    match path.first(tree) {
        Some(Node::Text(text)) => Ok(pointer(text, false)),
        Some(Node::Number(digits)) => Ok(pointer(digits, true)),
        None | Some(Node::Null | Node::Bool(false)) => Ok(None),
        Some(Node::List(items)) if items.is_empty() => Ok(None),
        Some(Node::Object(members)) if members.iter().all(|(_, value)| *value == Node::Null) => Ok(None),
        Some(other) => Err(Failure::configuration(format!(
            "`{key}` `{path}` finds {}; point it at the link or token itself",
            other.describe()
        ))),
    }
}
