//! What a reply of 2xx means, where the settings name no marker of success.

use std::collections::{BTreeMap, HashMap};

use http::StatusCode;

use super::parts::{full_lists, in_order};
use super::{HttpResponse, RecordErrors, Verdict};
use crate::Failure;
use crate::deliverer::{Call, Outgoing};
use crate::json::Node;
use crate::net::signs::{Sign, is_trouble, members, sign_of, sign_of_markup};

const PAGE_TAGS: [&str; 8] = ["<!doctype html", "<html", "<head>", "<body", "<meta ", "<script", "<form ", "<form>"];
const HINT: &str = "see its log, and set `record_errors` or `success` to say how to read its replies";

type Part<'n, 'a> = (Option<Sign>, &'n Node<'a>);

pub(crate) fn verdict_of_signs(call: &Call, response: &HttpResponse<'_>, record_errors: &RecordErrors) -> Verdict {
    let status = response.status();
    let body = &response.body;
    let said = |what: &str| format!("the receiver answered HTTP {status} with {what}");
    let unknown = |what: &str| Verdict::Failed(Failure::retry(said(what)));
    if is_web_page(response) {
        return unknown("a web page, such as a login page; check `url` and `authentication`");
    } else if *body == Node::Null && response.text.starts_with(['{', '[']) {
        return unknown("JSON that cannot be read, so it may have refused some records; see its log");
    }
    let whole = sign_of_whole(call, response);
    let parts = parts(body, call);
    let failed = parts.iter().enumerate().filter(|(_, (sign, _))| *sign > Some(Sign::Passed));
    let mut named = BTreeMap::from_iter(failed.map(|(place, (_, part))| (place, part.to_json().into())));
    let listed = record_errors.read(body, call).map(|listed| listed.len());
    // The settings know better than we do which record an entry is about.
    if listed.is_none_or(|listed| listed >= named.len()) {
        named.clear();
    }
    let names_records = !named.is_empty() || listed != Some(0);
    let each_broke = !parts.is_empty() && parts.iter().all(|(sign, _)| *sign == Some(Sign::Broke));
    let has_outcomes = |list: &&[Node<'_>]| list.iter().all(|part| sign_of(part, &Node::Null).is_some());
    let has_full_list = || full_lists(body, call, false).iter().any(has_outcomes);
    match whole {
        _ if each_broke => unknown("a server error for every record; see its log"),
        Some(Sign::Broke) => unknown(&format!("a failure; {HINT}")),
        Some(Sign::Failed) if !named.is_empty() => Verdict::Named { named, others_wait: true },
        Some(Sign::Failed) if names_records => Verdict::Refused(said("a failure")),
        _ if names_records => Verdict::Named { named, others_wait: false },
        Some(Sign::Errors | Sign::Failed) if call.records.len() == 1 => Verdict::Refused(said("a failure")),
        Some(Sign::Errors | Sign::Failed) => unknown(&format!("a failure that names no record; {HINT}")),
        _ if status != StatusCode::MULTI_STATUS || has_full_list() => Verdict::Accepted,
        _ if record_errors.speaks_for(body, call) => Verdict::Accepted,
        _ => unknown(&format!("no outcome for each record; {HINT}")),
    }
}

/// Frameworks send a bare `OK` as HTML too, so the media type alone does not tell.
fn is_web_page(response: &HttpResponse<'_>) -> bool {
    if response.body != Node::Null {
        return false;
    }
    let text = response.text.to_ascii_lowercase();
    (response.content_type().contains("html") && text.contains('<')) || PAGE_TAGS.iter().any(|tag| text.contains(tag))
}

fn sign_of_whole(call: &Call, response: &HttpResponse<'_>) -> Option<Sign> {
    match (&response.body, &call.records[..]) {
        _ if response.content_type().starts_with("application/problem") => Some(Sign::Failed),
        (Node::Null, _) if response.text.starts_with('<') => sign_of_markup(response.text),
        (Node::Null, _) => sign_of(&Node::Text(response.text.into()), &Node::Null),
        (body, [alone]) => sign_about(body, alone),
        (body, _) if sign_of(body, &Node::Null) <= Some(Sign::Passed) => None,
        (body, _) => {
            let mut rest = body.clone();
            forget_passed(&mut rest, call, &HashMap::from_iter(call.records.iter().map(with_id)));
            sign_of(&rest, &Node::Null)
        }
    }
}

fn with_id(record: &Outgoing) -> (Option<&str>, &Outgoing) {
    (record.external_id.as_deref(), record)
}

/// Takes out of a reply's lists each entry that tells of no failure once it is read beside the record that it is about.
fn forget_passed(node: &mut Node<'_>, call: &Call, by_id: &HashMap<Option<&str>, &Outgoing>) {
    match node {
        Node::List(items) => {
            let mut in_place = call.records.iter().take(if items.len() == call.records.len() { usize::MAX } else { 0 });
            items.retain(|item| {
                let named = members(item).find_map(|(_, value)| by_id.get(&Some(value.scalar_text()?)).copied());
                named.or(in_place.next()).is_none_or(|record| sign_about(item, record) > Some(Sign::Passed))
            });
        }
        Node::Object(members) => {
            // To be listed as an error is failure enough.
            let others = members.iter_mut().filter(|(key, _)| !is_trouble(key));
            others.for_each(|(_, value)| forget_passed(value, call, by_id));
        }
        _ => {}
    }
}

/// The record is read only when that could change the sign.
fn sign_about(value: &Node<'_>, record: &Outgoing) -> Option<Sign> {
    match sign_of(value, &Node::Null) {
        Some(sign) if sign > Sign::Passed => sign_of(value, &Node::parse(record.value.as_str()).unwrap_or_default()),
        sign => sign,
    }
}

/// For each record of the call, its part of the reply. Empty if no list has outcomes for them.
fn parts<'n, 'a>(body: &'n Node<'a>, call: &Call) -> Vec<Part<'n, 'a>> {
    // With one record, any list of one item would pass for its outcome, even inside its own echo.
    let is_echo = matches!(&call.records[..], [alone] if sign_about(body, alone) != sign_of(body, &Node::Null));
    let lists = full_lists(body, call, false).into_iter().filter(|_| !is_echo).filter_map(|list| in_order(list, call));
    let with_signs = lists.map(|list| {
        Vec::from_iter(list.into_iter().zip(&call.records).map(|(part, record)| (sign_about(part, record), part)))
    });
    with_signs.max_by_key(|parts| parts.iter().map(|(sign, _)| *sign).max()).unwrap_or_default()
}
