//! The ways from one page to the next.

use http::header::{HeaderMap, LINK};

use super::place::Place;
use super::request::Question;
use super::settings::{Counting, PagingSettings};
use crate::json::{Node, Path};
use crate::model::Digest;
use crate::transport::web::Reply;
use crate::{Error, Failure, Result};

const DEFAULT_SIZE: u32 = 100;

pub(super) enum Paging {
    Single,
    NextUrl(Path),
    LinkHeader,
    Token(Path, String),
    Offset(Counting),
    Numbered(Counting),
}

/// What paging needs to know of a page.
pub(super) struct Leaf<'p> {
    pub(super) question: &'p Question,
    pub(super) reply: &'p Reply,
    pub(super) tree: &'p Node<'p>,
    pub(super) rows: u64,
    /// The fingerprints of its first and last rows.
    pub(super) ends: Option<(i64, i64)>,
    pub(super) is_empty: bool,
}

impl Paging {
    pub(super) fn new(settings: Option<PagingSettings>) -> Result<Self> {
        let checked = |counting: Counting| match (counting.size, &counting.size_param) {
            (Some(0), _) => Err(Error::setting("size", "a page needs room for a record; give 1 or more")),
            _ => Ok(counting),
        };
        Ok(match settings {
            None => Self::Single,
            Some(PagingSettings::NextUrl { path }) => Self::NextUrl(Path::parse("path", &path)?),
            Some(PagingSettings::LinkHeader {}) => Self::LinkHeader,
            Some(PagingSettings::Token { path, param }) => Self::Token(Path::parse("path", &path)?, param),
            Some(PagingSettings::Offset(counting)) => Self::Offset(checked(counting)?),
            Some(PagingSettings::Page(counting)) => Self::Numbered(checked(counting)?),
        })
    }

    pub(super) fn reads_the_body(&self) -> bool {
        !matches!(self, Self::Single | Self::LinkHeader)
    }

    /// Aims a question at one page.
    pub(super) fn aim(&self, question: &mut Question, pointer: Option<&str>, skip: u64) -> Result<(), Failure> {
        match (self, pointer) {
            (Self::NextUrl(_) | Self::LinkHeader, Some(link)) => question.follow(link)?,
            (Self::Token(_, param), Some(token)) => question.set(param, token),
            (Self::Offset(counting) | Self::Numbered(counting), _) => {
                let first = counting.first.unwrap_or_else(|| matches!(self, Self::Numbered(_)).into());
                question.set(&counting.param, skip + u64::from(first));
                if let Some(param) = &counting.size_param {
                    question.set(param, counting.size.unwrap_or(DEFAULT_SIZE));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Moves the place past this page, and says whether there may be another. A short page is not the end.
    pub(super) fn advance(&self, place: &mut Place, leaf: &Leaf<'_>) -> Result<bool, Failure> {
        let signed = match (self, leaf.ends) {
            (Self::Single, _) | (Self::Offset(_) | Self::Numbered(_), None) => return Ok(false),
            (Self::Offset(_), Some((_, last))) => {
                place.widest = place.widest.max(leaf.rows);
                place.unanchored = leaf.rows == 1;
                place.step_on(place.skip + (leaf.rows - 1).max(1), last);
                format!("{:?}", leaf.ends)
            }
            (Self::Numbered(_), Some((_, last))) => {
                place.step_on(place.skip + 1, last);
                format!("{:?}", leaf.ends)
            }
            (Self::Token(path, _), _) => {
                // A source may keep one token for a whole reading, and end it with an empty page.
                let spent = |token: &&str| leaf.is_empty && place.pointer.as_deref() == Some(token);
                let Some(token) = pointer(path, leaf.tree).filter(|token| !spent(token)) else { return Ok(false) };
                place.pointer = Some(token.to_owned());
                format!("{token} {:?}", leaf.ends)
            }
            (Self::NextUrl(_) | Self::LinkHeader, _) => {
                let link = match self {
                    Self::NextUrl(path) => pointer(path, leaf.tree),
                    _ => next_in_header(leaf.reply.response.headers()),
                };
                let Some(link) = link else { return Ok(false) };
                place.pointer.insert(leaf.question.keep_link(link, leaf.reply)?).clone()
            }
        };
        place.pass(Digest::of(signed).short(), leaf.is_empty).map(|()| true)
    }
}

/// A link or token in a page. Null, false and empty text all mean that there is none.
pub(super) fn pointer<'n>(path: &Path, tree: &'n Node<'_>) -> Option<&'n str> {
    path.first(tree).filter(|found| !matches!(found, Node::Bool(_)))?.scalar_text().filter(|text| !text.is_empty())
}

/// Splits at the angle brackets, since an address may hold commas and semicolons.
fn next_in_header(headers: &HeaderMap) -> Option<&str> {
    let is_next = |parameter: &str| {
        let Some((name, relations)) = parameter.split_once('=') else { return false };
        name.trim().eq_ignore_ascii_case("rel")
            && relations.split([' ', '"', ',']).any(|one| one.eq_ignore_ascii_case("next"))
    };
    let links = headers.get_all(LINK).iter().filter_map(|value| str::from_utf8(value.as_bytes()).ok());
    links
        .flat_map(|links| links.split('<'))
        .filter_map(|link| link.split_once('>'))
        .find_map(|(address, parameters)| parameters.split(';').any(is_next).then_some(address))
}
