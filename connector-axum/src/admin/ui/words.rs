//! Numbers, times and messages as a person reads them.

use std::fmt::{self, Display};
use std::time::Duration;

use askama::filters::{Html, HtmlSafe, escape};
use connector_core::State;
use connector_core::engine::{PipelineInfo, Status};
use connector_core::model::{Category, Timestamp};

/// A value behind any number of references, which is how templates pass it.
pub(super) trait Given<T> {
    fn get(&self) -> T;
}

impl<T, Inner: Given<T>> Given<T> for &Inner {
    fn get(&self) -> T {
        Inner::get(self)
    }
}

macro_rules! given {
    ($($type:ty),*) => {$(
        impl Given<$type> for $type {
            fn get(&self) -> Self {
                *self
            }
        }
    )*};
}

given!(u64, Timestamp, State, Category);

/// `dead_letters` as `Dead letters`.
pub(in crate::admin) fn sentence(text: impl Display) -> String {
    capital(&text.to_string().replace('_', " "))
}

fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub(super) fn title(pipeline: &PipelineInfo) -> &str {
    pipeline.spec.name.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or(&pipeline.spec.slug)
}

pub(super) fn name(status: &Status) -> &str {
    status.name.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or(&status.slug)
}

pub(super) fn number(count: impl Given<u64>) -> String {
    let digits = count.get().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(super) fn counted(count: impl Given<u64>, noun: &str) -> String {
    format!("{} {noun}{}", number(count.get()), if count.get() == 1 { "" } else { "s" })
}

pub(super) fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ ..120 => counted(seconds.max(1), "second"),
        seconds @ ..7200 => counted(seconds / 60, "minute"),
        seconds @ ..172_800 => counted(seconds / 3600, "hour"),
        seconds => counted(seconds / 86_400, "day"),
    }
}

/// `2026-03-01 08:00:05 UTC`.
pub(super) fn exactly(moment: impl Given<Timestamp>) -> String {
    let text = moment.get().to_string();
    format!("{} UTC", text.split(['.', 'Z']).next().unwrap_or_default().replace('T', " "))
}

/// A moment, told from the present, with the exact time at hand.
pub(super) struct Relative {
    pub(super) moment: Timestamp,
    pub(super) now: Timestamp,
}

impl Display for Relative {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { moment, now } = *self;
        let told = match now.since(moment) {
            _ if moment.since(now).as_secs() > 0 => format!("in {}", roughly(moment.since(now))),
            past if past.as_secs() < 5 => "just now".to_owned(),
            past => format!("{} ago", roughly(past)),
        };
        write!(f, r#"<time datetime="{moment}" title="{}">{told}</time>"#, exactly(moment))
    }
}

impl HtmlSafe for Relative {}

/// One of the engine's messages, with what it quotes in backticks set as code. All of it is escaped.
pub(in crate::admin) struct Prose(String);

pub(in crate::admin) fn prose(text: impl Display) -> Prose {
    // An address or an id at the start keeps its spelling.
    let text = text.to_string();
    let starts_with_word = text.split(' ').next().is_some_and(|word| word.chars().all(char::is_alphabetic));
    Prose(if starts_with_word { capital(&text) } else { text })
}

impl Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_str();
        while let [before, code, after] = rest.splitn(3, '`').collect::<Vec<_>>()[..] {
            let Ok(before) = escape(before, Html);
            let Ok(code) = escape(code, Html);
            write!(f, "{before}<code>{code}</code>")?;
            rest = after;
        }
        let Ok(rest) = escape(rest, Html);
        write!(f, "{rest}")
    }
}

impl HtmlSafe for Prose {}

pub(in crate::admin) fn kind(kind: &str) -> String {
    let label = match kind {
        "odk_central" => "ODK Central",
        "rest" => "REST API",
        "push" => "Upload or program",
        "follow" => "Another pipeline",
        "openg2p" => "OpenG2P registry",
        "jmespath" => "JMESPath",
        "hmac_sha256" => "HMAC-SHA256",
        "jwt_signature" => "JWT",
        "standard_webhooks" => "Standard Webhooks",
        "oauth2_client_credentials" => "OAuth2 client credentials",
        "oauth2_password" => "OAuth2 password",
        "basic" => "User name and password",
        "next_url" => "Next address",
        "xlsx" => "Excel",
        "http" | "sql" | "jws" | "csv" | "tsv" | "json" | "jsonl" => return kind.to_uppercase(),
        _ => return sentence(kind),
    };
    label.to_owned()
}

/// The stylesheet's class for a state.
pub(super) fn tone(state: impl Given<State>) -> &'static str {
    match state.get() {
        State::Delivered => "good",
        State::Waiting | State::Sending => "info",
        State::Held | State::Failed => "warn",
        State::Dead => "bad",
        _ => "calm",
    }
}

/// What an operator does about a record that failed in this way.
pub(super) fn remedy(category: impl Given<Category>) -> &'static str {
    match category.get() {
        Category::Permanent => "The data was refused. Correct it, then replay.",
        Category::Validation => {
            "The mapped record does not fit the schema. Correct the record, the mapping or the schema, then replay."
        }
        Category::Configuration => {
            "The mapping, the sender or the register does not fit. Correct the pipeline or the record, then replay."
        }
        _ => "A system was out of reach for a while. Replay; it usually succeeds.",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_sets_quotes_as_code_and_escapes_everything() {
        let shown = prose("a <b> has `<i>` and one ` more").to_string();
        assert_eq!(shown, "A &#60;b&#62; has <code>&#60;i&#62;</code> and one ` more");
        assert_eq!(prose("http://host answered").to_string(), "http://host answered");
    }

    #[test]
    fn counts_have_separators_and_plurals() {
        assert_eq!(
            [counted(1, "day"), counted(0, "day"), counted(1_234_567, "day")],
            ["1 day", "0 days", "1,234,567 days"]
        );
    }
}
