//! The signs by which a reply of 2xx tells of failure, where the settings name no marker of success.

use std::collections::BTreeMap;

use http::StatusCode;

use super::record_errors::entries_in;
use super::{Answer, RecordErrors, Verdict};
use crate::Failure;
use crate::deliverer::Call;
use crate::json::Node;

const FAILED: [&str; 8] = ["error", "fail", "failed", "failure", "invalid", "nack", "refused", "rejected"];
const PASSED: [&str; 7] = ["accepted", "created", "delivered", "ok", "succeeded", "success", "updated"];
const PAGE_TAGS: [&str; 7] = ["<!doctype html", "<html", "<head>", "<body", "<meta ", "<script", "<form"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Passed,
    /// It lists errors, or counts them. The rest may have been stored.
    Errors,
    Failed,
    /// A status of the receiver's own trouble.
    Broke,
}

pub(in crate::deliverer) fn verdict_of_signs(
    call: &Call,
    answer: &Answer<'_>,
    record_errors: &RecordErrors,
) -> Verdict {
    let (status, body) = (answer.status(), &answer.body);
    let unknown =
        |what: &str| Verdict::Failed(Failure::retry(format!("the receiver answered HTTP {status} with {what}")));
    if is_web_page(answer) {
        return unknown("a web page, such as a login page; check `url` and `authentication`");
    } else if *body == Node::Null && answer.text().starts_with(['{', '[']) {
        return unknown("JSON that cannot be read, so it may have refused some records; see its log");
    }
    let is_problem = answer.content_type().starts_with("application/problem");
    let alone = call.records.first().filter(|_| call.records.len() == 1).map(|record| record.value.as_str());
    let whole = if is_problem { Some(Sign::Failed) } else { sign_of(body, alone) };
    let parts = parts(body, call);
    let names_records = record_errors.read(body, call).is_none_or(|named| !named.is_empty());
    let advice = "see its log, and set `record_errors` or `success` to say how to read its replies";
    match (parts, whole) {
        (Some(parts), _) if parts.iter().all(|(sign, _)| *sign == Some(Sign::Broke)) => {
            unknown("a server error for every record; see its log")
        }
        (Some(parts), _) if parts.iter().any(|(sign, _)| *sign > Some(Sign::Passed)) => {
            // The settings know better than we do which record an entry is about.
            let failed = parts.into_iter().enumerate().filter(|(_, (sign, _))| *sign > Some(Sign::Passed));
            let named = BTreeMap::from_iter(failed.map(|(place, (_, part))| (place, part.to_json().into())));
            let is_explained = record_errors.read(body, call).is_none_or(|known| known.len() >= named.len());
            if is_explained { Verdict::Accepted } else { Verdict::AcceptedBut(named) }
        }
        (_, Some(Sign::Failed)) if names_records || alone.is_some() => {
            Verdict::Refused(format!("the receiver answered HTTP {status} with a failure"))
        }
        _ if names_records => Verdict::Accepted,
        (_, Some(Sign::Errors)) if alone.is_some() => {
            Verdict::Refused(format!("the receiver answered HTTP {status} with errors"))
        }
        (_, Some(Sign::Errors | Sign::Failed | Sign::Broke)) => unknown(&format!("a failure; {advice}")),
        (None, _) if lists(body).flatten().any(|part| sign_of_part(part, call) > Some(Sign::Passed)) => {
            unknown(&format!("failures that name no record; {advice}"))
        }
        (Some(parts), _) if parts.iter().all(|(sign, _)| sign.is_some()) => Verdict::Accepted,
        _ if status == StatusCode::MULTI_STATUS && !record_errors.speaks_for(body) => {
            unknown(&format!("no outcome for each record; {advice}"))
        }
        _ => Verdict::Accepted,
    }
}

/// Frameworks send a bare `OK` as HTML too, so the media type alone does not tell.
fn is_web_page(answer: &Answer<'_>) -> bool {
    if answer.body != Node::Null {
        return false;
    }
    let text = answer.text().to_ascii_lowercase();
    (answer.content_type().contains("html") && text.contains('<')) || PAGE_TAGS.iter().any(|tag| text.contains(tag))
}

/// The reply if it is a list, and the lists among its members and theirs.
fn lists<'n, 'a>(body: &'n Node<'a>) -> impl Iterator<Item = &'n [Node<'a>]> {
    let inner = |node: &'n Node<'a>| members(node).map(|(_, value)| value);
    let nodes = [body].into_iter().chain(inner(body)).chain(inner(body).flat_map(inner));
    nodes.filter_map(|node| if let Node::List(items) = node { Some(items.as_slice()) } else { None })
}

fn members<'n, 'a>(node: &'n Node<'a>) -> impl Iterator<Item = (&'n str, &'n Node<'a>)> {
    let members = if let Node::Object(members) = node { members.as_slice() } else { &[] };
    members.iter().map(|(key, value)| (&**key, value))
}

/// For each record of the call, its part of the reply, if a list has an outcome for each.
fn parts<'n, 'a>(body: &'n Node<'a>, call: &Call) -> Option<Vec<(Option<Sign>, &'n Node<'a>)>> {
    let full = lists(body).filter(|list| list.len() == call.records.len() && is_in_order(list, call));
    let with_signs = full.map(|list| {
        let signs = list.iter().zip(&call.records).map(|(part, record)| sign_of(part, Some(record.value.as_str())));
        Vec::from_iter(signs.zip(list))
    });
    with_signs
        .filter(|parts| parts.iter().any(|(sign, _)| sign.is_some()))
        .max_by_key(|parts| parts.iter().map(|it| it.0).max())
}

/// Whether no part says that it is about another record than the one at its place.
fn is_in_order(list: &[Node<'_>], call: &Call) -> bool {
    let number = |part: &Node<'_>| part.member("index")?.scalar_text()?.parse::<usize>().ok();
    let places: BTreeMap<_, _> =
        call.records.iter().zip(0..).filter_map(|(it, at)| Some((it.external_id.as_deref()?, at))).collect();
    let named = |part: &Node<'_>| places.get(part.member("id")?.scalar_text()?).copied();
    list.iter().filter_map(number).is_sorted()
        && list.iter().zip(0..).all(|(part, at)| named(part).is_none_or(|its: usize| its == at))
}

/// The sign of a part that may be about any record of the call.
fn sign_of_part(part: &Node<'_>, call: &Call) -> Option<Sign> {
    let sign = sign_of(part, None).filter(|sign| *sign > Sign::Passed)?;
    let id = part.member("id").and_then(Node::scalar_text);
    let own = call.records.iter().find(|record| id.is_some() && record.external_id.as_deref() == id);
    own.map_or(Some(sign), |record| sign_of(part, Some(record.value.as_str())))
}

/// The worst that an object says of itself. A field that only echoes the record that was `sent` says nothing.
fn sign_of(reply: &Node<'_>, sent: Option<&str>) -> Option<Sign> {
    let is_echo = |key: &str, value: &Node<'_>| {
        sent.and_then(|sent| Node::parse(sent).ok())
            .is_some_and(|sent| sent.member(key).is_some_and(|own| own.digest() == value.digest()))
    };
    let signs = members(reply).filter_map(|(key, value)| {
        sign_of_field(&key.to_ascii_lowercase().replace('_', ""), value)
            .filter(|sign| *sign == Sign::Passed || !is_echo(key, value))
    });
    signs.max()
}

fn sign_of_field(key: &str, value: &Node<'_>) -> Option<Sign> {
    let word = value.scalar_text().unwrap_or_default().to_ascii_lowercase();
    match key {
        "ok" | "success" | "succeeded" | "accepted" if word == "false" => Some(Sign::Failed),
        "ok" | "success" | "succeeded" | "accepted" if word == "true" => Some(Sign::Passed),
        "error" | "errors" | "failed" | "failures" => (!entries_in(value).is_empty()).then_some(Sign::Errors),
        "status" | "statuscode" | "httpstatus" | "code" | "result" | "outcome" => {
            let is_status = key != "result" && key != "outcome";
            match word.split(' ').find_map(|word| word.parse::<u16>().ok()).filter(|_| is_status) {
                Some(200..=299) => Some(Sign::Passed),
                Some(408 | 429 | 500..=599) => Some(Sign::Broke),
                Some(400..=499) => Some(Sign::Failed),
                _ if FAILED.contains(&word.as_str()) => Some(Sign::Failed),
                _ => PASSED.contains(&word.as_str()).then_some(Sign::Passed),
            }
        }
        _ => None,
    }
}
