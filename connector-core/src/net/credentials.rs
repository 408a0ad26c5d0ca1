//! Keeps the credentials that were on a request out of what the peer says back.

use std::cmp::Reverse;

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Url, form_urlencoded};

use crate::secret::SecretParameter;

const MASK: &str = "REDACTED";
/// A shorter credential could be an honest part of a record, which must not be altered.
const UNMISTAKABLE: usize = 16;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The credentials that a call carried. Every response of a [`Client`](super::Client) has them as an extension.
///
/// A request that has any is kept from plain HTTP to a public address.
#[derive(Clone, Default)]
pub(crate) struct Credentials {
    values: Vec<String>,
    /// The query parameters that carried one, and their values.
    parameters: Vec<(String, String)>,
    /// Those that may be no credential after all, and so an honest part of a record.
    doubtful: Vec<String>,
}

impl Credentials {
    /// Those of the call that got this response.
    pub(crate) fn of<B>(response: &Response<B>) -> Self {
        response.extensions().get().cloned().unwrap_or_default()
    }

    /// Notes a secret that the peer knows, but that cannot be seen in the request's headers or address.
    pub(crate) fn note(request: &mut Parts, secret: &str) {
        request.extensions.get_or_insert_default::<Self>().add(secret);
    }

    pub(crate) fn note_parameter(request: &mut Parts, secret: &SecretParameter) {
        let noted = request.extensions.get_or_insert_default::<Self>();
        noted.add(secret.text.expose());
        noted.doubtful.extend(secret.was_plain.then(|| secret.text.expose().to_owned()));
    }

    pub(crate) fn add(&mut self, secret: &str) {
        if !secret.is_empty() && !self.values.iter().any(|known| known == secret) {
            self.values.push(secret.to_owned());
        }
    }

    /// Takes whatever an authenticator changed for a credential, so that a host's own kinds are covered too.
    pub(super) fn learn(&mut self, before: &Parts, after: &Parts) {
        if let Some(noted) = after.extensions.get::<Self>() {
            noted.values.iter().for_each(|value| self.add(value));
            self.doubtful.clone_from(&noted.doubtful);
        }
        for (_, value) in after.headers.iter().filter(|(name, value)| before.headers.get(*name) != Some(value)) {
            let value = String::from_utf8_lossy(value.as_bytes());
            self.add(value.split_once(' ').map_or(&value, |(_scheme, credential)| credential));
        }
        let pairs = |request: &Parts| -> Vec<(String, String)> {
            form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
        };
        let unchanged = pairs(before);
        for (name, value) in pairs(after) {
            let noted = self.values.contains(&value);
            if !value.is_empty() && (noted || !unchanged.contains(&(name.clone(), value.clone()))) {
                self.add(&value);
                self.parameters.push((name, value));
            }
        }
    }

    /// Masks every credential in text that is bound for a reason or a log. Scrub first, and shorten afterwards.
    pub(crate) fn scrub(&self, text: &str) -> String {
        let mut spellings: Vec<String> = self.values.iter().flat_map(|value| spellings(value)).collect();
        spellings.sort_by_key(|spelling| Reverse(spelling.len()));
        spellings.iter().fold(text.to_owned(), |text, spelling| text.replace(spelling, MASK))
    }

    /// Masks credentials in a page that will be stored, where they cannot be a record's own value: long ones anywhere,
    /// and short ones in an echoed query. Any other page comes back as the same bytes.
    pub(crate) fn scrub_page(&self, page: Bytes) -> Bytes {
        let is_sure =
            |value: &&String| value.len() >= UNMISTAKABLE && !self.doubtful.iter().any(|it| it.ends_with(*value));
        let long = self.values.iter().filter(is_sure).flat_map(|value| spellings(value));
        let in_query = self.parameters.iter().flat_map(|(name, value)| {
            spellings(value).into_iter().map(move |value| (format!("{name}={value}"), format!("{name}={MASK}")))
        });
        long.map(|spelling| (spelling, MASK.to_owned())).chain(in_query).fold(page, |page, (spelling, mask)| {
            if !page.utf8_chunks().any(|chunk| chunk.valid().contains(&spelling)) {
                return page;
            }
            let mut masked = Vec::with_capacity(page.len());
            for chunk in page.utf8_chunks() {
                masked.extend(chunk.valid().replace(&spelling, &mask).bytes());
                masked.extend(chunk.invalid());
            }
            masked.into()
        })
    }

    /// Drops the query parameters that carry a credential from an address that the peer gave us.
    pub(crate) fn strip(&self, url: &mut Url) {
        let carries = |pair: &&str| {
            form_urlencoded::parse(pair.as_bytes()).any(|(name, value)| {
                self.parameters.iter().any(|(ours, _)| *ours == name)
                    || self.values.iter().any(|ours| ours.len() >= UNMISTAKABLE && value.contains(ours))
            })
        };
        let Some(query) = url.query() else { return };
        let kept = query.split('&').filter(|pair| !carries(pair)).collect::<Vec<_>>().join("&");
        url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
    }
}

/// The ways in which a peer may write a value back: plain, in an address, in JSON and in HTML.
fn spellings(value: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let mut all = vec![
        value.to_owned(),
        form_urlencoded::byte_serialize(value.as_bytes()).collect(),
        utf8_percent_encode(value, RESERVED).to_string(),
        json.to_owned(),
        json.replace('/', "\\/"),
        value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
    ];
    all.sort();
    all.dedup();
    all
}
