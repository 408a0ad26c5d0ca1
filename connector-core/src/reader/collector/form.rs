//! Bodies that a form sends: URL-encoded fields, or parts that may be files.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use futures_util::FutureExt as _;
use http::HeaderMap;
use serde_json::json;

use crate::encoding::{BOM, charset, essence, parameter, to_utf8, without_bom};
use crate::json::{Case, Node, raw};
use crate::model::{Origin, Stage};
use crate::reader::Collector;
use crate::splitter::Sink;
use crate::{Error, Result};

/// On a reject's part, it says that `records_path` has been followed already.
const OPENED: &str = "connector-opened";
const ATTACHMENTS: &str = "__attachments";

/// Reads the body if it is a form, and says whether it was. Many senders label any body as a form.
pub(crate) fn split(origin: &Origin, body: &Bytes, items: &mut Collector<'_>) -> Result<bool> {
    let Some(kind) = origin.content_type.as_deref() else { return Ok(false) };
    let has_boundary = |it: &&str| memchr::memmem::find(body, format!("--{it}").as_bytes()).is_some();
    let encoding = charset(Some(kind)).unwrap_or(UTF_8);
    match (essence(kind).as_str(), parameter(kind, "boundary").filter(has_boundary)) {
        ("application/x-www-form-urlencoded", _) if is_encoded(body) => split_encoded(encoding, body, items)?,
        ("multipart/form-data", Some(boundary)) => split_parts(boundary, encoding, body, items)?,
        _ => return Ok(false),
    }
    Ok(true)
}

/// Whether it starts with a name and `=`, as no JSON, table or archive does.
fn is_encoded(body: &[u8]) -> bool {
    let body = without_bom(body).trim_ascii();
    let name = &body[..memchr::memchr(b'=', body).unwrap_or(0)];
    let is_odd = |byte: &u8| byte.is_ascii_control() || b"{<\",;|".contains(byte);
    !matches!(name, [] | [b'[', ..] | b"sep") && !name.iter().any(is_odd)
}

fn split_encoded(encoding: &'static Encoding, body: &[u8], items: &mut Collector<'_>) -> Result<()> {
    let decode = |written: &[u8]| {
        let spaced = Vec::from_iter(written.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }));
        text(&Vec::from_iter(percent_encoding::percent_decode(&spaced)).into(), encoding)
    };
    let mut fields = Fields::default();
    for pair in body.trim_ascii().split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        fields.add(decode(halves.next().unwrap_or_default())?, decode(halves.next().unwrap_or_default())?.into());
    }
    items.record(String::from(fields.into_record().to_json()).into())
}

fn split_parts(boundary: &str, encoding: &'static Encoding, body: &Bytes, items: &mut Collector<'_>) -> Result<()> {
    let mut fields = Fields::default();
    let mut files = Vec::new();
    let mut others = Vec::new();
    for part in Part::all_in(boundary, body).now_or_never().unwrap_or_else(|| Err(malformed(())))? {
        let Origin { file_name, content_type, .. } = &part.origin;
        match file_name.as_deref() {
            // A file input in which nothing was chosen.
            Some("") if part.body.is_empty() => continue,
            _ if items.reader.format.reads(&part.origin) => {
                files.push(part);
                continue;
            }
            None => fields
                .add(part.name.clone(), text(&part.body, charset(content_type.as_deref()).unwrap_or(encoding))?.into()),
            Some(name) => {
                let size = part.body.len();
                let base64 = STANDARD.encode(&part.body);
                let file = json!({ "field": part.name, "name": name, "content_type": content_type, "size": size, "base64": base64 });
                fields.add(ATTACHMENTS.to_owned(), (&file).into());
            }
        }
        others.extend([&part.head(boundary)[..], b"\r\n", &part.body, b"\r\n"].concat());
    }
    let record = fields.into_record();
    if files.is_empty() {
        return items.record(String::from(record.to_json()).into());
    }
    let entries =
        record.members().iter().map(|(key, it)| (key.to_string(), format!("{}:{}", json!(key), it.to_json().as_str())));
    let entries = Arc::from_iter(entries);
    let others = Bytes::from(others);
    let traits = items.traits.clone();
    for file in files {
        let head = file.head(boundary);
        let boundary = boundary.to_owned();
        items.form = Some(OuterForm { entries: entries.clone(), others: others.clone(), head, boundary });
        items.from = if file.headers.contains_key(OPENED) { Stage::Item } else { Stage::Body };
        items.traits = traits.clone();
        items.read(&file.origin, &file.body)?;
    }
    items.form = None;
    if items.arrivals + items.childless == 0 && !entries.is_empty() {
        items.traits = traits;
        let reason = "the form's table or JSON holds no records, so its fields belong to none; send it again with some";
        items.reject(body.clone(), reason.into())?;
    }
    Ok(())
}

fn text(bytes: &Bytes, encoding: &'static Encoding) -> Result<String> {
    String::from_utf8(to_utf8(bytes, encoding)?.into())
        .map_err(|_| Error::invalid("a field of the form is not UTF-8; send it as that, or declare its `charset`"))
}

/// The parser's own message is left out, because it may quote the body.
fn malformed<E>(_: E) -> Error {
    Error::invalid("the multipart body is cut off or malformed; send it again, with CRLF between its lines")
}

/// The values of each name, in the order sent.
#[derive(Default)]
struct Fields {
    values: Vec<(String, Vec<Node<'static>>)>,
    places: HashMap<String, usize>,
}

impl Fields {
    fn add(&mut self, name: String, value: Node<'static>) {
        let place = *self.places.entry(name.clone()).or_insert(self.values.len());
        if place == self.values.len() {
            self.values.push((name, Vec::new()));
        }
        self.values[place].1.push(value);
    }

    /// A name that comes several times, as those of checkboxes do, has a list.
    fn into_record(self) -> Node<'static> {
        let member = |(name, mut values): (String, Vec<_>)| {
            let is_list = values.len() > 1 || name.ends_with("[]") || name == ATTACHMENTS;
            (name.into(), if is_list { Node::List(values) } else { values.remove(0) })
        };
        Node::Object(self.values.into_iter().map(member).collect())
    }
}

struct Part {
    name: String,
    headers: HeaderMap,
    origin: Origin,
    body: Bytes,
}

impl Part {
    #[cfg(not(feature = "multipart"))]
    async fn all_in(_: &str, _: &Bytes) -> Result<Vec<Self>> {
        Err(Error::invalid("this program cannot read multipart bodies; build it with the feature `multipart`"))
    }

    /// It never waits, since the whole body is there.
    #[cfg(feature = "multipart")]
    async fn all_in(boundary: &str, body: &Bytes) -> Result<Vec<Self>> {
        let whole = futures_util::stream::iter([Ok::<_, Infallible>(body.clone())]);
        let mut form = multer::Multipart::new(whole, boundary);
        let mut parts = Vec::new();
        while let Some(field) = form.next_field().await.map_err(malformed)? {
            let name = field.name().unwrap_or_default().to_owned();
            let headers = field.headers().clone();
            let coding = headers.get("content-transfer-encoding").map(|coding| coding.as_bytes().to_ascii_lowercase());
            if matches!(coding.as_deref(), Some(b"base64" | b"quoted-printable")) {
                let message = "a part of the form has a Content-Transfer-Encoding; send its bytes as they are";
                return Err(Error::invalid(message));
            }
            let content_type =
                headers.get(http::header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).map(str::to_owned);
            let origin = Origin { content_type, file_name: field.file_name().map(str::to_owned), ..Origin::default() };
            parts.push(Self { name, headers, origin, body: field.bytes().await.map_err(malformed)? });
        }
        Ok(parts)
    }

    /// Its boundary and headers.
    fn head(&self, boundary: &str) -> Vec<u8> {
        let lines =
            self.headers.iter().map(|(name, value)| [name.as_ref(), &b": "[..], value.as_ref(), b"\r\n"].concat());
        format!("--{boundary}\r\n").into_bytes().into_iter().chain(lines.flatten()).collect()
    }
}

/// The rest of the form around one of its files.
pub(super) struct OuterForm {
    /// The name of each field, and its text `"name":value`.
    entries: Arc<[(String, String)]>,
    /// The parts that are not read as files.
    others: Bytes,
    head: Vec<u8>,
    boundary: String,
}

impl OuterForm {
    /// The record with the fields that it lacks. `None` if it is no object.
    pub(super) fn annotate(&self, record: &str, case: Case) -> Option<String> {
        let mut text = record.strip_suffix('}')?.trim_ascii_end().to_owned();
        let mut own = HashSet::new();
        let Ok(()) = raw::children(record, |key, _| {
            own.extend(key.map(|key| case.fold(&key)));
            Ok::<(), Infallible>(())
        })
        .ok()?;
        for (_, entry) in self.entries.iter().filter(|(name, _)| !own.contains(&case.fold(name))) {
            text.extend([if text == "{" { "" } else { "," }, entry]);
        }
        Some(text + "}")
    }

    /// The form with this in place of the file, so that a reject has the fields when it is replayed.
    pub(super) fn around(&self, reject: &[u8], stage: Stage) -> Bytes {
        let opened = if stage == Stage::Item { format!("{OPENED}: true\r\n") } else { String::new() };
        // It has been decoded, whatever the part's charset says.
        let mark = if stage == Stage::Envelope { BOM } else { &[] };
        let end = format!("\r\n--{}--\r\n", self.boundary);
        [&self.others[..], &self.head, opened.as_bytes(), b"\r\n", mark, reject, end.as_bytes()].concat().into()
    }
}
