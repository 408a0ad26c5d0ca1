use std::borrow::Cow;

use serde_json::Value;

use crate::model::Traits;

/// A JSON value that borrows from its text where it can. Members keep their order, repeated keys included.
#[derive(Clone, Default, PartialEq)]
pub(crate) enum Node<'a> {
    #[default]
    Null,
    Bool(bool),
    /// Exactly as it was written.
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
}

/// How a name in a path is held against a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Case {
    Exact,
    /// As for columns.
    Any,
}

impl Case {
    pub(crate) fn of(traits: &Traits) -> Self {
        if traits.columns.is_some() { Self::Any } else { Self::Exact }
    }

    /// The same for all names that match. Upper case has one sigma, where lower case has two.
    pub(crate) fn fold(self, name: &str) -> String {
        if self == Self::Any { name.to_uppercase() } else { name.to_owned() }
    }

    pub(crate) fn matches(self, name: &str, key: &str) -> bool {
        name == key
            || self == Self::Any
                && name.chars().flat_map(char::to_uppercase).eq(key.chars().flat_map(char::to_uppercase))
    }
}

/// Most keys differ in their length or their first byte, which spares a call to compare them.
pub(super) fn is_same(key: &str, other: &str) -> bool {
    key.len() == other.len() && key.as_bytes().first() == other.as_bytes().first() && key == other
}

impl<'a> Node<'a> {
    /// The members of an object. Anything else has none.
    pub(crate) fn members(&self) -> &[(Cow<'a, str>, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    /// The items of a list, or the values of an object.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        let items = if let Self::List(items) = self { &items[..] } else { &[] };
        items.iter().chain(self.members().iter().map(|(_, value)| value))
    }

    /// The items of a repeat. Sources born of XML write one item bare, and none as an empty value.
    pub(crate) fn repeats(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Object(members) if !members.is_empty() => std::slice::from_ref(self),
            Self::Text(text) | Self::Number(text) if !text.is_empty() => std::slice::from_ref(self),
            _ => &[],
        }
    }

    /// The value under this very key, or else under the only one that matches it.
    pub(crate) fn member_in(&self, case: Case, name: &str) -> Option<&Self> {
        self.member(name).or_else(|| {
            let mut alike = self.members().iter().filter(|(key, _)| case == Case::Any && case.matches(name, key));
            alike.next().filter(|_| alike.next().is_none()).map(|(_, value)| value)
        })
    }

    /// The value under a key. Of a repeated key the last counts, as in the registry's parser.
    pub(crate) fn member(&self, key: &str) -> Option<&Self> {
        self.members().iter().rev().find(|(name, _)| is_same(name, key)).map(|(_, value)| value)
    }

    /// The key that looks most like these names, whatever stands between them.
    pub(crate) fn nearest_key<'n>(&self, names: impl IntoIterator<Item = &'n str>) -> Option<&str> {
        let bare = |name: &str| name.replace(|letter: char| !letter.is_alphanumeric(), "").to_lowercase();
        let wanted = bare(&String::from_iter(names));
        let scored = self.members().iter().map(|(key, _)| (strsim::jaro_winkler(&wanted, &bare(key)), key.as_ref()));
        scored.max_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, key)| key)
    }

    pub(crate) fn member_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Object(members) = self else { return None };
        members.iter_mut().rev().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// Sets a key of an object, in place of any value that it had. Other values are left alone.
    pub(crate) fn set(&mut self, key: impl Into<Cow<'a, str>>, value: Self) {
        if let Self::Object(members) = self {
            let key = key.into();
            members.retain(|(name, _)| *name != key);
            members.push((key, value));
        }
    }

    /// The text of a string, a number or a boolean.
    pub(crate) fn scalar_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Number(text) => Some(text),
            Self::Bool(value) => Some(if *value { "true" } else { "false" }),
            _ => None,
        }
    }

    /// What it is, for messages that must not quote it.
    pub(crate) fn describe(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
        }
    }
}

prints!(Debug, Node<'_>, |it, f| f.write_str(it.describe()));

impl From<&Value> for Node<'_> {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.to_string().into()),
            Value::String(text) => text.as_str().into(),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(members) => {
                Self::Object(members.iter().map(|(key, value)| (key.clone().into(), value.into())).collect())
            }
        }
    }
}

impl From<&str> for Node<'_> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Node<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}
