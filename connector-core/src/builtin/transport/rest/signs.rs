//! What a page says, beside its records, of whether it is whole and whether it is the last.

use std::collections::HashSet;

use http::StatusCode;

use super::links;
use super::rows::{RowFinder, items};
use crate::builtin::transport::web::Reply;
use crate::json::{Node, Path};
use crate::net::signs::{Sign, is_nothing, members, plain, sign_of};
use crate::{Failure, Result};

const DEEPEST: usize = 5;
/// What follows `next` in the key of a link or a token.
const NEXT: &str = "cursor href key link marker offset page pagecursor pagelink pagenumber pagetoken pageuri pageurl \
                    recordsurl token uri url";
const TOKENS: &str = "continuation continuationtoken lastevaluatedkey";
const MORE: &str = "hasmore hasmoreitems hasmorepage hasmorepages hasmorerecords hasmoreresults hasnext hasnextpage istruncated \
                    exceededtransferlimit more moreavailable morerecords moreresults truncated";
const LAST: &str = "done islast islastpage last";
const PARTIAL: &str = "incomplete incompleteresults ispartial partial timedout";
const VERDICTS: &str = "error errorcode errormessage errors ok success";
const TOTALS: &str = "count matchingrecords numfound numbermatched total totalcount totalelements totalentries \
                      totalhits totalitems totalrecords totalresults totalrows totalsize";
const PAGE_COUNTS: &str = "lastpage numpages pagecount pages totalpages";
/// Objects that describe the page. In any other, a `total` may be of money.
const ABOUT: &str = "info meta metadata page pageinfo pager pagination paging responsemetadata";
const EXPLANATIONS: &str = "code detail message msg reason status title";
/// With one of these words, a page that has only a message says that there is nothing.
const NOTHING_MORE: &str = "empty end no ok success";
const NEXT_HEADERS: [&str; 3] = ["x-ms-continuation", "x-next-page", "x-next-token"];
const TOTAL_HEADERS: [&str; 4] = ["total-count", "x-total", "x-total-count", "x-wp-total"];

/// Each sign is given by its key or header, and never by its value.
#[derive(Default)]
pub(super) struct Signs {
    /// Leads to another page, as the last one may too.
    pub(super) link: Option<String>,
    /// Says that more records follow.
    pub(super) more: Option<String>,
    pub(super) total: Option<u64>,
    /// How many pages there are, and what says so.
    pub(super) pages: Option<(u64, String)>,
    /// Says that the page is not whole.
    trouble: Option<String>,
    /// A list that could hold records, where `records_path` does not look.
    pub(super) other_list: Option<String>,
}

pub(super) struct SignReader {
    ignored_paths: Vec<Path>,
    ignored_headers: Vec<String>,
}

struct Search<'s> {
    finder: &'s RowFinder,
    /// The addresses of the values that say nothing.
    silent: HashSet<usize>,
    /// With no list, the page may be an error message of any shape.
    has_list: bool,
    signs: Signs,
}

impl SignReader {
    pub(super) fn new(ignore_signs: &[String]) -> Result<Self> {
        let paths = ignore_signs.iter().map(|path| Path::parse("ignore_signs", path));
        let ignored_headers = ignore_signs.iter().map(|name| name.to_ascii_lowercase()).collect();
        Ok(Self { ignored_paths: paths.collect::<Result<_>>()?, ignored_headers })
    }

    /// Fails if the page says that it is not whole. `explained` are the values that settings give another meaning.
    pub(super) fn read<'n, 'a: 'n>(
        &self,
        reply: &Reply,
        tree: &'n Node<'a>,
        finder: &RowFinder,
        explained: impl Iterator<Item = &'n Node<'a>>,
    ) -> Result<Signs, Failure> {
        let envelopes = finder.envelopes(tree);
        let ignored = envelopes.iter().flat_map(|it| self.ignored_paths.iter().flat_map(move |path| path.all(it)));
        let silent = explained.chain(ignored).map(Node::address).collect();
        let has_list = finder.lists(tree).any(|list| *list != Node::Null);
        let mut search = Search { finder, silent, has_list, signs: self.in_headers(reply) };
        for envelope in envelopes {
            search.within(envelope, "$", true, DEEPEST);
            if !has_list && search.is_only_a_message(envelope) {
                search.signs.trouble.get_or_insert_with(|| "a message that stands in place of the records".into());
            }
        }
        search.signs.other_list.take_if(|_| search.signs.total == Some(0));
        match search.signs.trouble {
            Some(sign) => Err(Failure::retry(format!(
                "the source's page tells of an error, or that it is not whole, in {sign}; it will be asked again. \
                 If that says nothing of the records, list it in `ignore_signs`"
            ))),
            None => Ok(search.signs),
        }
    }

    fn in_headers(&self, reply: &Reply) -> Signs {
        let heeds = |name: &str| !self.ignored_headers.iter().any(|ignored| ignored == name);
        let header = |name: &str| reply.header(name).filter(|_| heeds(name));
        let mut signs = Signs::default();
        if heeds("link") && links::next_in_header(reply) != Ok(None) {
            signs.link = Some("the `Link` header".into());
        }
        let pointer = NEXT_HEADERS.iter().find(|name| header(name).is_some_and(|value| !value.is_empty()));
        signs.link = signs.link.or(pointer.map(|name| format!("the `{name}` header")));
        signs.pages = header("x-total-pages").and_then(|count| count.parse().ok()).zip(Some("`x-total-pages`".into()));
        signs.total = TOTAL_HEADERS.iter().find_map(|name| header(name)?.trim().parse().ok());

        // As in `items 0-24/319`.
        let range = header("content-range").unwrap_or_default();
        let (span, length) = range.rsplit_once('/').unwrap_or((range, "*"));
        let last = span.rsplit_once('-').and_then(|(_, last)| last.trim().parse::<u64>().ok());
        let length = length.trim().parse::<u64>().ok();
        let is_cut = match length {
            Some(length) => last.is_some_and(|last| last < length.saturating_sub(1)),
            None => reply.status() == StatusCode::PARTIAL_CONTENT && heeds("content-range"),
        };
        let sign = is_cut.then(|| format!("its status {} and `Content-Range`", reply.status().as_u16()));
        if range.starts_with("bytes") {
            signs.trouble = sign;
        } else {
            signs.more = sign;
            signs.total = signs.total.max(length);
        }
        signs
    }
}

impl Search<'_> {
    fn within(&mut self, object: &Node<'_>, path: &str, is_about_page: bool, depth: usize) {
        for (key, value) in members(object) {
            if self.silent.contains(&value.address()) {
                continue;
            }
            // As in `@odata.nextLink` and `hydra:next`.
            let name = plain(key.rsplit(['.', ':', '@']).next().unwrap_or(key));
            let leads_to_rows = self.finder.leads_to_rows(key);
            let is_known = leads_to_rows || is_among(ABOUT, &name) || matches!(&*name, "links" | "next" | "shards");
            let path = match key {
                // It may be somebody's name or id.
                _ if matches!(value, Node::Object(_)) && !is_known && path != "$" => format!("{path}.*"),
                _ if key.contains(|letter: char| letter.is_ascii_digit()) => format!("{path}.*"),
                _ if key.chars().all(|letter| letter.is_alphabetic() || letter == '_') => format!("{path}.{key}"),
                _ => format!("{path}['{key}']"),
            };
            self.note(&name, value, &path, is_about_page);
            if !leads_to_rows && !self.has_list {
                self.note_without_list(key, value, &path);
            }
            if depth > 0 && !matches!(value, Node::List(_)) {
                self.within(value, &path, is_about_page && (leads_to_rows || is_among(ABOUT, &name)), depth - 1);
            }
        }
    }

    fn note(&mut self, name: &str, value: &Node<'_>, path: &str, is_about_page: bool) {
        let flag = flag(value);
        let number = value.member("value").unwrap_or(value).scalar_text().and_then(|text| text.parse::<u64>().ok());
        let is_pointer = is_among(TOKENS, name)
            || name.strip_prefix("next").is_some_and(|end| end.is_empty() || is_among(NEXT, end));
        let is_link = is_pointer && leads_on(value)
            || name.starts_with("link") && items(value).iter().any(is_next_relation)
            || name == "offset" && number.is_none() && matches!(value, Node::Text(_)) && leads_on(value);
        let is_more = is_among(MORE, name) && flag == Some(true)
            || is_about_page && is_among(LAST, name) && *value == Node::Bool(false);
        let is_verdict = is_among(VERDICTS, name) || name == "status" && value.scalar_text() == Some("error");
        let is_trouble = is_among(PARTIAL, name) && flag == Some(true) || is_verdict && tells_of_failure(name, value);
        let is_trouble = is_trouble || name == "shards" && value.member("failed").is_some_and(leads_on);
        let Signs { link, more, trouble, total, pages, .. } = &mut self.signs;
        if is_about_page && is_among(PAGE_COUNTS, name) {
            *pages = number.map(|count| (count, format!("`{path}`"))).or(pages.take());
        }
        for (sign, is_found) in [(link, is_link), (more, is_more), (trouble, is_trouble && is_about_page)] {
            if is_found {
                sign.get_or_insert_with(|| format!("`{path}`"));
            }
        }
        if is_about_page && is_among(TOTALS, name) {
            *total = number.max(*total);
        }
    }

    fn is_only_a_message(&self, envelope: &Node<'_>) -> bool {
        let is_calm = |text: &str| text.to_lowercase().split([' ', '.']).any(|word| is_among(NOTHING_MORE, word));
        let is_complaint = |value: &Node<'_>| {
            matches!(value, Node::Text(text) if text.contains(' ') && !is_calm(text))
                && !self.silent.contains(&value.address())
        };
        is_complaint(envelope)
            || members(envelope).all(|(key, _)| is_among(EXPLANATIONS, &plain(key)))
                && members(envelope).any(|(_, value)| is_complaint(value))
    }

    fn note_without_list(&mut self, key: &str, value: &Node<'_>, path: &str) {
        if tells_of_failure(key, value) || plain(key).starts_with("error") && !is_nothing(value) {
            self.signs.trouble.get_or_insert_with(|| format!("`{path}`"));
        }
        let lists_objects = matches!(value, Node::List(items) if matches!(items[..], [Node::Object(_), ..]));
        if lists_objects && !plain(key).starts_with("link") {
            self.signs.other_list.get_or_insert_with(|| format!("`{path}`"));
        }
    }
}

fn is_among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

/// A yes or a no, in the ways that sources write one.
pub(super) fn flag(value: &Node<'_>) -> Option<bool> {
    match value.scalar_text()?.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" => Some(true),
        "false" | "0" | "no" => Some(false),
        _ => None,
    }
}

fn leads_on(value: &Node<'_>) -> bool {
    !is_nothing(value) && value.scalar_text() != Some("-1")
}

fn is_next_relation(link: &Node<'_>) -> bool {
    let text = |key| link.member(key).and_then(Node::scalar_text).filter(|text| !text.is_empty());
    text("rel").or_else(|| text("relation")) == Some("next") && text("href").or_else(|| text("url")).is_some()
}

fn tells_of_failure(key: &str, value: &Node<'_>) -> bool {
    sign_of(&Node::Object(vec![(key.into(), value.clone())]), &Node::Null) > Some(Sign::Passed)
}
