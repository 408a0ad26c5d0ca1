//! Writes the requests of a `rest` source.

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Request};
use serde_json::{Map, Value};
use url::Url;

use super::settings::{ParamsIn, RestSettings, Verb};
use crate::net::{self, Credentials};
use crate::transport::web::{self, Reply};
use crate::{Error, Failure, Result};

/// One request, which starts as the settings give it and gains the cursor and the place.
#[derive(Clone)]
pub(super) struct Question {
    url: Url,
    headers: HeaderMap,
    /// A POST has one.
    body: Option<Map<String, Value>>,
    params_in: ParamsIn,
}

impl Question {
    pub(super) fn new(settings: &RestSettings) -> Result<Self> {
        let mut url = net::parse_url("url", &settings.url)?;
        settings.query.iter().for_each(|(name, value)| web::set_parameter(&mut url, name, &value.0));
        if settings.method == Verb::Get && (settings.body.is_some() || settings.params_in == ParamsIn::Body) {
            return Err(Error::setting("method", "a GET has no body; set this to POST"));
        }
        let body = (settings.method == Verb::Post).then(|| settings.body.clone().unwrap_or_default());
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, */*;q=0.1"))]);
        headers.extend(body.as_ref().map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))));
        for (name, value) in &settings.headers {
            let wrong = |message| Error::setting(format!("headers.{name}"), message);
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(&value.0)) else {
                return Err(wrong("this cannot be a header; use a name with no spaces, and one line of text"));
            };
            if name == AUTHORIZATION || name == COOKIE {
                return Err(wrong("headers are stored and shown in the clear; give this as `authentication`"));
            }
            headers.insert(name, value);
        }
        Ok(Self { url, headers, body, params_in: settings.params_in })
    }

    /// The address without its query, where a careless credential would be.
    pub(super) fn endpoint(&self) -> &str {
        &self.url[..url::Position::AfterPath]
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<Value>) {
        match (&mut self.body, value.into()) {
            (Some(body), value) if self.params_in == ParamsIn::Body => set_within(body, name, value),
            (_, Value::String(text)) => web::set_parameter(&mut self.url, name, &text),
            (_, value) => web::set_parameter(&mut self.url, name, &value.to_string()),
        }
    }

    /// Goes to the path and query of a link, but stays at the source's own origin.
    ///
    /// Sources behind a proxy often give links with an inner host, and our credentials must go to no other.
    pub(super) fn follow(&mut self, link: &str) -> Result<(), Failure> {
        let target = self.resolve(link)?;
        self.url.set_path(target.path());
        self.url.set_query(target.query());
        Ok(())
    }

    /// A link in the reply to this question, made whole and fit to be saved.
    pub(super) fn keep_link(&self, link: &str, reply: &Reply) -> Result<String, Failure> {
        let mut target = self.resolve(link)?;
        Credentials::of(&reply.response).strip(&mut target);
        Ok(format!("{}{}", self.url.origin().ascii_serialization(), &target[url::Position::BeforePath..]))
    }

    fn resolve(&self, link: &str) -> Result<Url, Failure> {
        self.url.join(link).ok().filter(|target| matches!(target.scheme(), "http" | "https")).ok_or_else(|| {
            Failure::configuration("the source's link is not a web address; check the `path` that finds it")
        })
    }

    pub(super) fn to_request(&self) -> Result<Request<Bytes>, Failure> {
        let (method, body) = match &self.body {
            Some(body) => (Method::POST, Value::Object(body.clone()).to_string().into()),
            None => (Method::GET, Bytes::new()),
        };
        web::request(method, &self.url, self.headers.clone(), body)
    }
}

fn set_within(object: &mut Map<String, Value>, name: &str, value: Value) {
    let Some((outer, rest)) = name.split_once('.') else {
        object.insert(name.to_owned(), value);
        return;
    };
    let mut inner = if let Some(Value::Object(inner)) = object.remove(outer) { inner } else { Map::new() };
    set_within(&mut inner, rest, value);
    object.insert(outer.to_owned(), inner.into());
}
