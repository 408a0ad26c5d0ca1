//! The options that take a regular expression: `replace` and `extract`.

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::plugin::read_settings;
use crate::{Error, Result};

/// For a compiled pattern. The time that a byte takes grows with it.
const MOST_PATTERN_BYTES: usize = 4 << 20;
/// One search is linear, but may read to the end of the text, and each match starts another. This bounds their sum.
const MOST_SEARCHED_BYTES: usize = 1 << 27;

fn compile(key: &str, pattern: &str) -> Result<Regex> {
    if pattern.is_empty() {
        return Err(Error::setting(key, "the pattern is empty; give a regular expression, such as '[^0-9]'"));
    }
    RegexBuilder::new(pattern).size_limit(MOST_PATTERN_BYTES).build().map_err(|error| match error {
        regex::Error::Syntax(report) => {
            // The lines above the last draw the pattern.
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let hint = "correct it, and put a backslash before a mark that stands for itself";
            Error::setting(key, format!("this is not a regular expression: {cause}; {hint}"))
        }
        _ => Error::setting(key, "the pattern is too large; repeat less, or write [0-9A-Za-z] in place of \\w"),
    })
}

pub(super) struct Extract(Regex);

impl Extract {
    pub(super) fn parse(pattern: &str) -> Result<Self> {
        let pattern = compile("extract", pattern)?;
        if pattern.captures_len() < 2 {
            return Err(Error::setting("extract", "the pattern has no group; put ( ) around the part to keep"));
        }
        Ok(Self(pattern))
    }

    pub(super) fn apply<'t>(&self, text: &'t str) -> Result<&'t str, &'static str> {
        let found = self.0.captures(text).ok_or("does not match `extract`; correct it, or the pattern")?;
        let group = found.get(1).ok_or("does not match `extract` with its first group; correct it, or the pattern")?;
        Ok(group.as_str())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReplaceSettings {
    pattern: String,
    with: String,
}

pub(super) struct Replace {
    pattern: Regex,
    with: Vec<Part>,
}

enum Part {
    Text(String),
    Group(usize),
}

impl Replace {
    pub(super) fn parse(settings: &Value) -> Result<Self> {
        if !settings.is_object() {
            let shape = "give a pattern and the text to put in its place, such as { pattern: '[^0-9]', with: '' }";
            return Err(Error::setting("replace", shape));
        }
        let ReplaceSettings { pattern, with } = read_settings(settings, &[]).map_err(|it| it.under("replace"))?;
        let pattern = compile("replace.pattern", &pattern)?;
        let with = parts(&with, &pattern).map_err(|message| Error::setting("replace.with", message))?;
        Ok(Self { pattern, with })
    }

    pub(super) fn apply(&self, text: &str, most_bytes: usize) -> Result<String, &'static str> {
        let mut replaced = String::with_capacity(text.len());
        let mut push = |piece: &str| {
            if replaced.len() + piece.len() > most_bytes {
                return Err("grows past the limit for a record under `replace`; narrow its pattern, or shorten `with`");
            }
            replaced.push_str(piece);
            Ok(())
        };
        let mut end = 0;
        let mut searched = 0;
        for found in self.pattern.captures_iter(text) {
            searched += text.len() - end;
            if searched > MOST_SEARCHED_BYTES {
                return Err("is too long for `replace` to find so many matches in; shorten it, or narrow the pattern");
            }
            let whole = found.get(0).expect("a match is its own group 0");
            push(&text[end..whole.start()])?;
            for part in &self.with {
                push(match part {
                    Part::Text(text) => text,
                    Part::Group(number) => found.get(*number).map_or("", |group| group.as_str()),
                })?;
            }
            end = whole.end();
        }
        push(&text[end..])?;
        Ok(replaced)
    }
}

/// Reads `with`. The regex crate's own reading would put nothing for a group that the pattern lacks, such as `$1st`.
fn parts(with: &str, pattern: &Regex) -> Result<Vec<Part>, String> {
    let is_digit = |letter: char| letter.is_ascii_digit();
    if pattern.captures_len() > 1 && with.split('\\').skip(1).any(|after| after.starts_with(is_digit)) {
        return Err("a backslash names no group here; write $1 for the first".into());
    }
    let mut parts = Vec::new();
    let mut rest = with;
    while let Some((before, after)) = rest.split_once('$') {
        parts.push(Part::Text(before.to_owned()));
        if let Some(after) = after.strip_prefix('$') {
            parts.push(Part::Text("$".to_owned()));
            rest = after;
            continue;
        }
        let name;
        (name, rest) = (after.strip_prefix('{').and_then(|braced| braced.split_once('}')))
            .unwrap_or_else(|| after.split_at(after.len() - after.trim_start_matches(is_digit).len()));
        let by_number = name.parse().ok().filter(|number| *number < pattern.captures_len());
        let group = by_number.or_else(|| pattern.capture_names().position(|known| known == Some(name)));
        parts.push(Part::Group(group.ok_or_else(|| {
            format!("`${name}` is no group of the pattern; write $1 or ${{name}} for a group, and $$ for a dollar sign")
        })?));
    }
    parts.push(Part::Text(rest.to_owned()));
    Ok(parts)
}
