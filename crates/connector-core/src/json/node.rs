use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use jsonpath_rust::query::queryable::Queryable;
use serde_json::Value;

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

impl<'a> Node<'a> {
    /// The value under a key. Of a repeated key the last counts, as in the registry's parser.
    pub(crate) fn member(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value),
            _ => None,
        }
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

    /// Keeps only the last value of each repeated key, at any depth, so that a path reaches all that is there.
    pub(crate) fn drop_shadowed(&mut self) {
        match self {
            Self::List(items) => items.iter_mut().for_each(Self::drop_shadowed),
            Self::Object(members) => {
                let mut seen = HashSet::with_capacity(members.len());
                let mut is_last: Vec<bool> = members.iter().rev().map(|(key, _)| seen.insert(key.clone())).collect();
                members.retain(|_| is_last.pop() == Some(true));
                members.iter_mut().for_each(|(_, value)| value.drop_shadowed());
            }
            _ => {}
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

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.describe())
    }
}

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

impl From<bool> for Node<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<i64> for Node<'_> {
    fn from(value: i64) -> Self {
        Self::Number(value.to_string().into())
    }
}

impl From<f64> for Node<'_> {
    fn from(value: f64) -> Self {
        (&Value::from(value)).into()
    }
}

impl From<Vec<Self>> for Node<'_> {
    fn from(items: Vec<Self>) -> Self {
        Self::List(items)
    }
}

impl Queryable for Node<'_> {
    fn get(&self, key: &str) -> Option<&Self> {
        self.member(key)
    }

    fn as_array(&self) -> Option<&Vec<Self>> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    fn as_object(&self) -> Option<Vec<(&str, &Self)>> {
        let Self::Object(members) = self else { return None };
        Some(members.iter().map(|(key, value)| (key.as_ref(), value)).collect())
    }

    fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn as_i64(&self) -> Option<i64> {
        if let Self::Number(text) = self { text.parse().ok() } else { None }
    }

    fn as_f64(&self) -> Option<f64> {
        if let Self::Number(text) = self { text.parse().ok() } else { None }
    }

    fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(*value) } else { None }
    }

    fn null() -> Self {
        Self::Null
    }
}
