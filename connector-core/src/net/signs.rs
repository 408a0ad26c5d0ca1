//! What a reply, or one part of it, says of how things went.

use crate::json::Node;

const FAILED: [&str; 17] = [
    "denied",
    "err",
    "error",
    "errors",
    "exception",
    "fail",
    "failed",
    "failure",
    "fatal",
    "forbidden",
    "invalid",
    "ko",
    "nack",
    "refused",
    "rejected",
    "rjct",
    "unauthorized",
];
const PASSED: [&str; 7] = ["accepted", "created", "delivered", "ok", "succeeded", "success", "updated"];
const NOTHING: [&str; 7] = ["", "false", "no", "no error", "no errors", "none", "null"];
/// Keys that list or count only what went wrong.
const TROUBLES: [&str; 10] = [
    "conflicts",
    "errcode",
    "error",
    "errorcode",
    "errorcount",
    "errormessage",
    "failures",
    "fault",
    "ignored",
    "rejected",
];
const ASIDES: [&str; 3] = ["info", "information", "warning"];
const STATUSES: [&str; 6] = ["ackstatus", "httpstatus", "httpstatuscode", "responsestatus", "status", "statuscode"];
const OUTCOMES: [&str; 6] = ["nature", "outcome", "response", "result", "severity", "validation"];
const EXPLANATIONS: [&str; 6] = ["description", "detail", "error", "message", "msg", "reason"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sign {
    Passed,
    /// It lists errors, or counts them. The rest may have been stored.
    Errors,
    Failed,
    /// A status of the receiver's own trouble.
    Broke,
}

pub(crate) fn members<'n, 'a>(node: &'n Node<'a>) -> impl Iterator<Item = (&'n str, &'n Node<'a>)> {
    node.members().iter().map(|(key, value)| (&**key, value))
}

/// A key without what its spellings differ in.
fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|letter| !['_', '-'].contains(letter)).map(|letter| letter.to_ascii_lowercase())
}

pub(crate) fn plain(key: &str) -> String {
    letters(key).collect()
}

pub(crate) fn is_trouble(key: &str) -> bool {
    let key = plain(key);
    let starts = |words: &[&str]| words.iter().any(|word| key.starts_with(word));
    let is_setting = starts(&["allow", "ignore", "max", "skip"]);
    TROUBLES.contains(&key.as_str()) || starts(&["failed", "unprocessed"]) || (key.ends_with("errors") && !is_setting)
}

/// A receiver may spell a key in its own way when it gives a record back.
fn sent_under<'n, 'a>(sent: &'n Node<'a>, key: &str) -> Option<&'n Node<'a>> {
    sent.member(key).or_else(|| Some(members(sent).find(|(own, _)| letters(own).eq(letters(key)))?.1))
}

/// The worst that a value says. What only echoes the record that was `sent` says nothing.
pub(crate) fn sign_of(value: &Node<'_>, sent: &Node<'_>) -> Option<Sign> {
    match value {
        Node::Bool(passed) => Some(if *passed { Sign::Passed } else { Sign::Failed }),
        Node::Text(text) => sign_of_words(text.split([':', '\n']).next().unwrap_or_default()),
        Node::List(items) if items.contains(&Node::Bool(false)) => Some(Sign::Errors),
        _ => sign_within(value, sent),
    }
}

fn sign_within(value: &Node<'_>, sent: &Node<'_>) -> Option<Sign> {
    if let Node::List(items) = value {
        // An item is about itself, and not about all that holds it.
        let signs = items.iter().filter_map(|item| sign_within(item, sent));
        return signs.filter(|sign| *sign > Sign::Passed).map(|_| Sign::Errors).next();
    }
    if value.member("severity").and_then(Node::scalar_text).is_some_and(|word| ASIDES.contains(&&*plain(word))) {
        return None;
    }
    // An id and a status are what a verdict has too, so it takes more to be an echo.
    let shared = members(value).filter(|(key, _)| sent_under(sent, key).is_some()).take(3).count();
    let is_echo = shared == members(sent).count().min(3);
    // Below a copy of the record lies what the receiver knows of the person, such as a payment that failed.
    let is_copy = is_echo && shared > 1;
    // Beside other things, a `code` may be a village's.
    let code_is_status = members(value).count() == 1
        || members(value).any(|(key, _)| EXPLANATIONS.iter().any(|word| key.eq_ignore_ascii_case(word)));
    let signs = members(value).filter_map(|(key, inner)| {
        let name = plain(key);
        let own = sign_of_field(if name == "code" && code_is_status { "status" } else { &name }, inner);
        let looks_below = !is_trouble(&name) && (!is_copy || OUTCOMES.contains(&name.as_str()));
        let sign = own.or_else(|| looks_below.then(|| sign_within(inner, sent))?)?;
        (sign == Sign::Passed || !is_echo || !sent_under(sent, key).is_some_and(|own| is_same(own, inner)))
            .then_some(sign)
    });
    signs.max()
}

fn is_same(sent: &Node<'_>, echo: &Node<'_>) -> bool {
    match (sent.scalar_text(), echo.scalar_text()) {
        (Some(sent), Some(echo)) => sent.trim().eq_ignore_ascii_case(echo.trim()),
        _ => sent.digest() == echo.digest(),
    }
}

fn sign_of_field(key: &str, value: &Node<'_>) -> Option<Sign> {
    let word = value.scalar_text().unwrap_or_default().to_ascii_lowercase();
    match (key, word.as_str()) {
        ("ok" | "success" | "succeeded" | "accepted" | "issuccess" | "result", "false") | ("ok" | "success", "0") => {
            Some(Sign::Failed)
        }
        ("ok" | "success" | "succeeded" | "accepted" | "issuccess" | "result", "true") => Some(Sign::Passed),
        ("errcode" | "errorcode", "200") => None,
        ("error" | "haserror" | "iserror", _) if !word.is_empty() => (!is_nothing(value)).then_some(Sign::Failed),
        _ if is_trouble(key) => (!is_nothing(value)).then_some(Sign::Errors),
        _ if STATUSES.contains(&key) => match word.split(' ').find_map(|word| word.parse::<u16>().ok()) {
            Some(200..=299) => Some(Sign::Passed),
            Some(408 | 429 | 500..=599) => Some(Sign::Broke),
            Some(400..=499) => Some(Sign::Failed),
            _ if word == "false" => Some(Sign::Failed),
            _ => sign_of_words(&word),
        },
        _ if OUTCOMES.contains(&key) || key == "code" => sign_of_words(&word),
        _ => None,
    }
}

/// Of a few words, such as `VALIDATION_ERROR`. A sentence may be about anything.
fn sign_of_words(text: &str) -> Option<Sign> {
    let text = text.to_ascii_lowercase();
    let words = Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()));
    let telling = &words[..if words.len() > 3 { 1 } else { words.len() }];
    let is_denied = telling.iter().any(|word| ["0", "no", "without"].contains(word));
    if !is_denied && telling.iter().any(|word| FAILED.contains(word)) {
        return Some(Sign::Failed);
    }
    matches!(words[..], [word] if PASSED.contains(&word)).then_some(Sign::Passed)
}

/// The ways of writing "no errors".
pub(crate) fn is_nothing(value: &Node<'_>) -> bool {
    match value {
        Node::List(items) => items.is_empty(),
        _ => match value.scalar_text().map(str::to_ascii_lowercase) {
            Some(word) => NOTHING.contains(&word.trim_matches('0')) || PASSED.contains(&word.as_str()),
            None => members(value).all(|(_, inner)| is_nothing(inner)),
        },
    }
}

/// The worst that the elements and attributes of an XML reply say, each read as a field.
pub(crate) fn sign_of_markup(text: &str) -> Option<Sign> {
    let local = |name: &str| plain(name.rsplit(':').next().unwrap_or_default());
    let field = |name: &str, text: &str| sign_of_field(&local(name), &Node::Text(text.trim().into()));
    let tags = Vec::from_iter(text.split('<').filter_map(|piece| piece.split_once('>')));
    let signs = tags.iter().enumerate().filter(|(_, (tag, _))| !tag.starts_with('/')).map(|(at, (tag, text))| {
        let mut words = tag.trim_end_matches('/').split_whitespace();
        let name = words.next().unwrap_or_default();
        let attributes = words.filter_map(|pair| pair.split_once('='));
        let in_attributes = attributes.filter_map(|(key, value)| field(key, value.trim_matches(['"', '\'']))).max();
        let has_children = !tag.ends_with('/') && tags.get(at + 1).is_some_and(|(next, _)| !next.starts_with('/'));
        let is_error = ["error", "fault"].contains(&local(name).as_str()) && (has_children || tag.contains('='));
        if is_error { Some(Sign::Failed) } else { field(name, text).max(in_attributes) }
    });
    signs.flatten().max()
}
