//! A host's values, as JSON. Text and bytes are refused, as they could only become rejects.

use std::io;

use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

use crate::{Error, Result};

/// What [`push_stream`](crate::Connector::push_stream) takes: a `Stream` or an iterator, of records or of `Result`s of
/// records. `Form` is inferred.
pub trait Values<Form> {
    #[doc(hidden)]
    fn into_json(self) -> impl Stream<Item = Result<Vec<u8>>>;
}

/// Hosts infer these, and never name them.
mod form {
    pub struct Iterated;
    pub struct Streamed;
    pub struct Plain;
    pub struct Fallible;

    pub trait Value<Form> {
        fn into_json(self) -> crate::Result<Vec<u8>>;
    }
}

impl<Form, I: IntoIterator<Item: form::Value<Form>>> Values<(form::Iterated, Form)> for I {
    fn into_json(self) -> impl Stream<Item = Result<Vec<u8>>> {
        stream::iter(self).map(form::Value::into_json)
    }
}

impl<Form, S: Stream<Item: form::Value<Form>>> Values<(form::Streamed, Form)> for S {
    fn into_json(self) -> impl Stream<Item = Result<Vec<u8>>> {
        self.map(form::Value::into_json)
    }
}

impl<T: Serialize> form::Value<form::Plain> for T {
    fn into_json(self) -> Result<Vec<u8>> {
        to_json(&self)
    }
}

/// Where the error can be serialized too, both forms fit, so that does not compile. It must not pass for a record.
impl<T: Serialize, E: Into<Box<dyn std::error::Error + Send + Sync>>> form::Value<form::Fallible> for Result<T, E> {
    fn into_json(self) -> Result<Vec<u8>> {
        // Its own words may quote a record.
        to_json(&self.map_err(|error| Error::invalid("the stream failed").with_boxed_source(error.into()))?)
    }
}

/// What the values were, which their JSON no longer shows.
#[derive(Default)]
struct Seen {
    object: bool,
    /// A byte, or text that starts as JSON does.
    unread: bool,
}

impl Formatter for &mut Seen {
    fn begin_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.object = true;
        CompactFormatter.begin_object(writer)
    }

    fn write_u8<W: ?Sized + io::Write>(&mut self, writer: &mut W, byte: u8) -> io::Result<()> {
        self.unread = true;
        CompactFormatter.write_u8(writer, byte)
    }

    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, writer: &mut W, text: &str) -> io::Result<()> {
        self.unread |= !self.object && text.trim_start().starts_with(['{', '[']);
        CompactFormatter.write_string_fragment(writer, text)
    }
}

pub(super) fn to_json<T: Serialize + ?Sized>(values: &T) -> Result<Vec<u8>> {
    let (mut json, mut seen) = (Vec::with_capacity(128), Seen::default());
    let unwritable = |error| Error::invalid("the values cannot be written as JSON").with_source(error);
    values.serialize(&mut Serializer::with_formatter(&mut json, &mut seen)).map_err(unwritable)?;
    if seen.unread && !seen.object { Err(no_record()) } else { Ok(json) }
}

pub(super) fn refuse_text(json: &[u8]) -> Result<()> {
    if json.starts_with(b"\"") { Err(no_record()) } else { Ok(()) }
}

fn no_record() -> Error {
    Error::invalid(
        "this is text or bytes, and a record is a struct or a map; if it holds JSON, wrap it with `Json::from_text`, \
         or hand it to `push_bytes` as an `Upload`",
    )
}
