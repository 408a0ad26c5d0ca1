//! Finding the link to the next page, and telling whether it keeps its place when rows come and go.

use http::header::LINK;
use nom_language::error::VerboseError;
use nom_rfc8288::complete::{LinkData, link_lenient};
use url::{Position, Url};

use super::place::Guard;
use crate::Failure;
use crate::builtin::transport::web::Reply;
use crate::net::{self, Credentials, Landed};

/// Parts of the names of parameters that count rows, and of those that give the size of a page.
const OFFSETS: [&str; 4] = ["from", "offset", "skip", "start"];
const SIZES: [&str; 6] = ["count", "limit", "per_page", "perpage", "size", "top"];

/// The target of the `Link` header's `rel="next"`.
pub(super) fn next_in_header(reply: &Reply) -> Result<Option<String>, Failure> {
    for line in reply.response.headers().get_all(LINK) {
        let line = within_the_grammar(&String::from_utf8_lossy(line.as_bytes()));
        let names_next = |rest: &str| rest.split([';', ',']).next().unwrap_or("").contains("next");
        if !line.to_ascii_lowercase().split("rel=").skip(1).any(names_next) {
            continue;
        }
        let links = link_lenient::<VerboseError<&str>>(&line).map_err(|_| {
            Failure::configuration("the source's `Link` header does not follow RFC 8288; choose another `paging`")
        })?;
        if let Some(link) = links.iter().flatten().find(|link| is_next(link)) {
            return Ok(Some(link.url.to_owned()));
        }
    }
    Ok(None)
}

/// The parser takes no space before `=`, no accent and no bare media type. None of them is of use outside an address.
fn within_the_grammar(line: &str) -> String {
    let fix = |piece: &str| {
        let (parameters, address) = piece.split_at(piece.rfind('<').unwrap_or(piece.len()));
        parameters.replace(" =", "=").replace(|letter: char| letter == '/' || !letter.is_ascii(), "_") + address
    };
    line.split_inclusive('>').map(fix).collect()
}

/// Only the first `rel` counts. Sentry marks the link past its last page as having no results.
fn is_next(link: &LinkData<'_>) -> bool {
    let value = |key| link.params.iter().find(|param| param.key.eq_ignore_ascii_case(key))?.val.as_deref();
    let mut relations = value("rel").unwrap_or_default().split([' ', '\'']);
    relations.any(|relation| relation.eq_ignore_ascii_case("next")) && value("results") != Some("false")
}

pub(super) fn resolve(base: &Url, link: &str) -> Result<Url, Failure> {
    let unfit = || Failure::configuration("the source's link is not a web address; check the `path` that finds it");
    base.join(link).ok().filter(|target| matches!(target.scheme(), "http" | "https")).ok_or_else(unfit)
}

/// The address that gave the reply, which a redirect may have made another than was `asked`.
pub(super) fn landed<'u>(asked: &'u Url, reply: &'u Reply) -> &'u Url {
    reply.response.extensions().get().map_or(asked, |Landed(url)| url)
}

/// A link in a reply, made whole and fit to be saved.
///
/// Sources behind a proxy often give links with an inner host, so a host that has not answered us is never taken.
pub(super) fn keep(link: &str, asked: &Url, reply: &Reply) -> Result<Url, Failure> {
    let landed = landed(asked, reply);
    let mut target = resolve(landed, link)?;
    Credentials::of(&reply.response).strip(&mut target);
    let host = if target.origin() == landed.origin() { landed } else { asked };
    resolve(host, &format!("{}{}", host.origin().ascii_serialization(), &target[Position::BeforePath..]))
}

/// How to guard the step from a page of so many rows to its link. An offset in the link is moved back by one row.
pub(super) fn guard(page: &Url, link: &mut Url, rows: u64) -> Guard {
    let before = |name: &str| page.query_pairs().find(|(key, _)| key == name)?.1.parse::<u64>().ok();
    let is_new = |pair: &(_, _)| !page.query_pairs().any(|old| old == *pair);
    let changed = link.query_pairs().filter(is_new).filter(|(name, _)| !has_word(name, &SIZES));
    let changed = Vec::from_iter(changed.map(|(name, value)| (name.into_owned(), value.parse::<u64>().ok())));
    // A size that changes is what is left of a limit on the whole result.
    let counts_down =
        link.query_pairs().filter(is_new).any(|(name, _)| has_word(&name, &SIZES) && before(&name).is_some());
    if let [(name, Some(offset))] = &changed[..]
        && !counts_down
        && let Some(before) = before(name).or(has_word(name, &OFFSETS).then_some(0))
        && rows > 1
        && offset.checked_sub(before) == Some(rows)
    {
        net::set_parameter(link, name, &(offset - 1).to_string());
        return Guard::Overlap;
    }
    let is_new_number = |step: &str| step.parse::<u64>().is_ok() && !page.path().split('/').any(|it| it == step);
    let counts_in_path = link.path().split('/').any(is_new_number);
    let names_a_row = |name: &str| name.to_ascii_lowercase().split('_').any(|word| matches!(word, "id" | "since"));
    let counts = changed.iter().any(|(name, number)| *number > before(name) && !names_a_row(name));
    if counts || counts_in_path { Guard::Recheck } else { Guard::None }
}

/// Whether a token only wraps an offset or the number of a page. Another may not be used twice, so its name decides.
pub(super) fn is_count(param: &str, token: &str) -> bool {
    token.parse::<u64>().is_ok()
        && (has_word(param, &OFFSETS) || has_word(param, &["page"]))
        && !has_word(param, &["token"])
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    words.iter().any(|word| name.contains(word))
}
