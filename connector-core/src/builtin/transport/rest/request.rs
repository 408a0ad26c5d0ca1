//! Writes the requests of a `rest` source.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Request};
use serde_json::Value;
use url::Url;

use super::links;
use super::settings::{ParamsIn, RestSettings, Verb};
use crate::json::Node;
use crate::net::{self, Credentials};
use crate::secret::{Parameter, SecretParameter};
use crate::{Error, Failure, Result};

/// One request, which starts as the settings give it and gains the cursor and the place.
#[derive(Clone)]
pub(super) struct RestRequest {
    pub(super) url: Url,
    headers: HeaderMap,
    /// A POST has one.
    body: Option<Node<'static>>,
    /// Those in the body. A POST follows no redirect, and so never leaves its origin.
    secrets: Vec<SecretParameter>,
    params_in: ParamsIn,
}

impl RestRequest {
    pub(super) fn new(settings: &RestSettings) -> Result<Self> {
        let mut url = net::parse_url("url", &settings.url)?;
        Parameter::plain(&settings.query).for_each(|(name, value)| net::set_parameter(&mut url, name, value));
        if settings.method == Verb::Get && (settings.body.is_some() || settings.params_in == ParamsIn::Body) {
            return Err(Error::setting("method", "a GET has no body; set this to POST"));
        }
        let mut body = Value::Object(settings.body.clone().unwrap_or_default());
        let mut secrets = Vec::new();
        body.as_object_mut().into_iter().flatten().for_each(|(_, value)| unmark(value, &mut secrets));
        let body = (settings.method == Verb::Post).then(|| Node::from(&body));
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.1"))]);
        headers.extend(body.as_ref().map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))));
        for (name, value) in Parameter::plain(&settings.headers) {
            let wrong = |message| Error::setting(format!("headers.{name}"), message);
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return Err(wrong("this cannot be a header; use a name with no spaces, and one line of text"));
            };
            headers.insert(name, value);
        }
        Ok(Self { url, headers, body, secrets, params_in: settings.params_in })
    }

    /// The address without its query, where a careless credential would be.
    pub(super) fn endpoint(&self) -> &str {
        &self.url[..url::Position::AfterPath]
    }

    /// Whether setting this parameter would replace a value. A null or an empty one only keeps its place.
    pub(super) fn has(&self, name: &str) -> bool {
        let Some(mut node) = self.body.as_ref().filter(|_| self.params_in == ParamsIn::Body) else {
            return has_parameter(&self.url, name);
        };
        for key in name.split('.') {
            match node.member(key) {
                Some(inner) => node = inner,
                None if matches!(node, Node::Object(_)) => return false,
                None => break,
            }
        }
        *node != Node::Null && node.scalar_text() != Some("")
    }

    pub(super) fn set(&mut self, name: &str, text: &str, is_number: bool) {
        match &mut self.body {
            Some(body) if self.params_in == ParamsIn::Body => {
                set_within(body, name, if is_number { Node::Number(text.to_owned().into()) } else { text.into() });
            }
            _ => net::set_parameter(&mut self.url, name, text),
        }
    }

    /// Goes to the path and query of a link, but stays at the source's own origin.
    pub(super) fn follow(&mut self, link: &str) -> Result<(), Failure> {
        let target = links::resolve(&self.url, link)?;
        self.url.set_path(target.path());
        self.url.set_query(target.query());
        Ok(())
    }

    /// Goes to a link that [`links::keep`] made. As in a redirect, another origin gets none of our headers.
    pub(super) fn go_to(&mut self, kept: &str) -> Result<(), Failure> {
        let target = links::resolve(&self.url, kept)?;
        if target.origin() != self.url.origin() {
            self.headers = self.headers.remove(ACCEPT).map(|accept| (ACCEPT, accept)).into_iter().collect();
        }
        self.url = target;
        Ok(())
    }

    pub(super) fn to_request(&self) -> Result<Request<Bytes>, Failure> {
        let (method, body) = match &self.body {
            Some(body) => (Method::POST, String::from(body.to_json()).into()),
            None => (Method::GET, Bytes::new()),
        };
        let (mut head, body) = net::request(method, &self.url, self.headers.clone(), body)?.into_parts();
        self.secrets.iter().for_each(|secret| Credentials::note_parameter(&mut head, secret));
        Ok(Request::from_parts(head, body))
    }
}

/// Puts its text in place of each `{ secret: … }` and `{ plain: … }` in a body.
fn unmark(value: &mut Value, secrets: &mut Vec<SecretParameter>) {
    match (Parameter::marked(value), value) {
        (Some(Parameter::Secret(secret)), value) => {
            *value = secret.text.expose().into();
            secrets.push(secret);
        }
        (Some(Parameter::Plain(_)), value) => *value = value["plain"].take(),
        (None, Value::Object(members)) => members.values_mut().for_each(|member| unmark(member, secrets)),
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| unmark(item, secrets)),
        (None, _) => {}
    }
}

pub(super) fn has_parameter(url: &Url, name: &str) -> bool {
    url.query_pairs().any(|(key, value)| key == name && !value.is_empty())
}

fn set_within(object: &mut Node<'static>, name: &str, value: Node<'static>) {
    let Some((outer, rest)) = name.split_once('.') else { return object.set(name.to_owned(), value) };
    let inner = object.member(outer).filter(|inner| matches!(inner, Node::Object(_)));
    let mut inner = inner.cloned().unwrap_or(Node::Object(Vec::new()));
    set_within(&mut inner, rest, value);
    object.set(outer.to_owned(), inner);
}
