//! Builds the tree in one pass. serde_json gives a number's text only by reading each level again, which would be a
//! fifth of a record's cost. It still undoes escapes, and says what is wrong with a text.

use std::borrow::Cow;

use serde::de::{Error as _, IgnoredAny};
use serde_json::Error;

use super::write::plain_length;
use super::{Node, raw};
use crate::model::Limits;
use crate::trees::await_turn;

impl<'a> Node<'a> {
    pub(crate) const MOST_VALUES: usize = 2_000_000;

    /// Whether the tree of a text that is larger than a record is small enough to build.
    pub(crate) fn can_hold(text: &str) -> bool {
        memchr::memchr2_iter(b',', b'[', text.as_bytes()).count() <= Self::MOST_VALUES
    }

    /// Parses text that is nested no deeper than anything that we accept.
    pub(crate) fn parse(text: &'a str) -> Result<Self, Error> {
        Self::parse_within(text, Limits::DEEPEST)
    }

    /// `None` if it is not JSON, as a reject's may not be.
    pub(crate) fn of_content(content: &'a [u8]) -> Option<Self> {
        Self::parse(str::from_utf8(content).ok()?).ok()
    }

    /// Parses text that is nested at most `depth` deep. The error never quotes the text.
    pub(crate) fn parse_within(text: &'a str, depth: usize) -> Result<Self, Error> {
        await_turn(text.as_bytes());
        Parser { text, at: 0, deepest: depth, level: 0, fault: None, unread: &[] }.whole()
    }

    /// Parses all but these items of its lists, which are parts of `text` in their order and known to be JSON.
    ///
    /// Each stands as a number, so it is written back as it was. [`Self::unread`] tells it from a real one.
    #[cfg(feature = "http")]
    pub(crate) fn parse_around(text: &'a str, unread: &[&'a str]) -> Result<Self, Error> {
        Parser { text, at: 0, deepest: Limits::DEEPEST, level: 0, fault: None, unread }.whole()
    }

    /// The text of an object that [`Self::parse_around`] left.
    #[cfg(feature = "http")]
    pub(crate) fn unread(&self) -> Option<&str> {
        if let Self::Number(text) = self { text.starts_with('{').then_some(text) } else { None }
    }
}

/// Doubles from one, where a `Vec` starts at four: most lists of a dense record are that short.
fn push<T>(all: &mut Vec<T>, one: T) {
    if all.len() == all.capacity() {
        all.reserve_exact(all.len().max(1));
    }
    all.push(one);
}

fn syntax_error(text: &str) -> Error {
    let found = match text.trim_ascii_start().starts_with(['{', '[']) {
        true => raw::children(text, |_, _| Ok::<_, ()>(())).err(),
        false => serde_json::from_str::<IgnoredAny>(text).err(),
    };
    found.unwrap_or_else(|| Error::custom("it is not JSON"))
}

/// Each method gives `None` where the text goes wrong.
struct Parser<'a, 'u> {
    text: &'a str,
    at: usize,
    deepest: usize,
    level: usize,
    /// What is wrong, if that is not the syntax.
    fault: Option<Error>,
    unread: &'u [&'a str],
}

impl<'a> Parser<'a, '_> {
    fn whole(mut self) -> Result<Node<'a>, Error> {
        let tree = self.value().filter(|_| self.peek().is_none());
        tree.ok_or_else(|| self.fault.unwrap_or_else(|| syntax_error(self.text)))
    }

    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte that is no space.
    fn peek(&mut self) -> Option<u8> {
        while matches!(self.byte()?, b' ' | b'\t' | b'\r' | b'\n') {
            self.at += 1;
        }
        self.byte()
    }

    /// Passes a mark, if that comes next.
    fn mark(&mut self, mark: u8) -> Option<()> {
        (self.peek()? == mark).then(|| self.at += 1)
    }

    /// Passes the very next byte, if it is one of these.
    fn one_of(&mut self, bytes: &[u8]) -> Option<()> {
        bytes.contains(&self.byte()?).then(|| self.at += 1)
    }

    fn value(&mut self) -> Option<Node<'a>> {
        match self.peek()? {
            b'"' => self.string().map(Node::Text),
            b'{' => {
                // A guess from the length saves a record most of the regrowing.
                let mut members = Vec::with_capacity(if self.level == 0 { (self.text.len() / 24).min(32) } else { 0 });
                self.each_until(b'}', |parser| {
                    let key = parser.string()?;
                    parser.mark(b':')?;
                    parser.value().map(|value| push(&mut members, (key, value)))
                })?;
                Some(Node::Object(members))
            }
            b'[' => {
                let mut items = Vec::new();
                self.each_until(b']', |parser| parser.item().map(|item| push(&mut items, item)))?;
                Some(Node::List(items))
            }
            b't' => self.word("true", Node::Bool(true)),
            b'f' => self.word("false", Node::Bool(false)),
            b'n' => self.word("null", Node::Null),
            _ => self.number(),
        }
    }

    fn item(&mut self) -> Option<Node<'a>> {
        self.peek()?;
        let here = self.text[self.at..].as_ptr();
        self.unread = &self.unread[self.unread.iter().take_while(|it| it.as_ptr() < here).count()..];
        let Some(&unread) = self.unread.first().filter(|it| it.as_ptr() == here) else { return self.value() };
        self.at += unread.len();
        Some(Node::Number(unread.into()))
    }

    /// From an opening bracket to this one.
    fn each_until(&mut self, close: u8, mut read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.level == self.deepest {
            self.fault = Some(Error::custom(format_args!("it is nested more than {} deep", self.deepest)));
            return None;
        }
        self.level += 1;
        self.at += 1;
        let mut has_more = self.peek()? != close;
        while has_more {
            read(self)?;
            has_more = self.mark(b',').is_some();
        }
        self.level -= 1;
        self.mark(close)
    }

    fn word(&mut self, word: &str, value: Node<'a>) -> Option<Node<'a>> {
        self.text[self.at..].starts_with(word).then(|| self.at += word.len()).map(|()| value)
    }

    fn number(&mut self) -> Option<Node<'a>> {
        let start = self.at;
        self.one_of(b"-");
        self.one_of(b"0").or_else(|| self.digits())?;
        if self.one_of(b".").is_some() {
            self.digits()?;
        }
        if self.one_of(b"eE").is_some() {
            self.one_of(b"+-");
            self.digits()?;
        }
        Some(Node::Number(self.text[start..self.at].into()))
    }

    fn digits(&mut self) -> Option<()> {
        let count = self.text.as_bytes()[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| self.at += count)
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Cow<'a, str>> {
        self.mark(b'"')?;
        let start = self.at;
        self.at += plain_length(&self.text.as_bytes()[start..]);
        match self.one_of(b"\"") {
            Some(()) => Some(self.text[start..self.at - 1].into()),
            None => self.escaped(start - 1).map(Cow::Owned),
        }
    }

    /// The string whose opening quote is here.
    fn escaped(&mut self, start: usize) -> Option<String> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[start..]).into_iter();
        let string = strings.next()?;
        self.at = start + strings.byte_offset();
        string.map_err(|error| self.fault = Some(error)).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn it_takes_what_serde_json_takes_and_reads_the_same() {
        let pieces = Vec::from_iter(
            r#"{ } [ ] , : "k": "a" "a-longer-téxt" "\n\"" "\ud83d\ude00" "\ud83d" "\x" " \ 0 12 - . e E + true nul null é"#
                .split(' ')
                .chain([" ", "\n", "\u{c}", "\"\t\""]),
        );
        let mut random = fastrand::Rng::with_seed(1);
        let mut valid = 0;
        for _ in 0..60_000 {
            let inside = String::from_iter((0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]));
            for text in [format!("[{inside}]"), format!(r#"{{"k":{inside}}}"#), format!("{{{inside}}}"), inside] {
                let ours = Node::parse(&text).map(|tree| tree.to_json().parse::<Value>().ok());
                match serde_json::from_str::<Value>(&text) {
                    Ok(value) => assert_eq!(ours.inspect(|_| valid += 1).ok(), Some(Some(value)), "{text}"),
                    Err(error) if error.to_string().contains("out of range") => {}
                    Err(_) => assert!(ours.is_err(), "{text}"),
                }
            }
        }
        assert!(valid > 10_000);
    }
}
