//! A host's values, as JSON. What can only be a slip is refused: text, bytes, and a `Result` or a tuple as a record.

use std::any::type_name;
use std::io;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::{self, Iter, Stream};
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

use self::form::{Iterated, Streamed, Written};
use crate::{Error, Result};

/// What [`push_stream`](crate::Connector::push_stream) takes: a `Stream` or an iterator, of records, of lists of records,
/// or of `Result`s of either. `Form` is inferred.
pub trait Values<Form> {
    #[doc(hidden)]
    fn into_form(self) -> Form;
}

/// Hosts infer these, and never name them.
mod form {
    use std::marker::PhantomData;
    use std::pin::Pin;

    pub struct Iterated;
    pub struct Streamed;
    pub struct Plain;
    pub struct Fallible;

    pub trait Value<Form> {
        fn into_json(self) -> crate::Result<Vec<u8>>;
    }

    /// The values as JSON. It has no bounds, or the compiler could not tell that a future which holds it is `Send` when
    /// `S` holds a closure over borrowed items.
    pub struct Written<S, Given, Item>(pub Pin<Box<S>>, pub PhantomData<(Given, Item)>);
}

impl<Item, I: IntoIterator<Item: form::Value<Item>>> Values<Written<Iter<I::IntoIter>, Iterated, Item>> for I {
    fn into_form(self) -> Written<Iter<I::IntoIter>, Iterated, Item> {
        Written(Box::pin(stream::iter(self)), PhantomData)
    }
}

impl<Item, S: Stream<Item: form::Value<Item>>> Values<Written<S, Streamed, Item>> for S {
    fn into_form(self) -> Written<S, Streamed, Item> {
        Written(Box::pin(self), PhantomData)
    }
}

impl<S: Stream<Item: form::Value<Item>>, Given: Unpin, Item: Unpin> Stream for Written<S, Given, Item> {
    type Item = Result<Vec<u8>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.as_mut().poll_next(context).map(|value| value.map(form::Value::into_json))
    }
}

impl<T: Serialize> form::Value<form::Plain> for T {
    fn into_json(self) -> Result<Vec<u8>> {
        item_to_json(&self)
    }
}

/// Where the error can be serialized too, both forms fit, so that does not compile. It must not pass for a record.
impl<T: Serialize, E: Into<Box<dyn std::error::Error + Send + Sync>>> form::Value<form::Fallible> for Result<T, E> {
    fn into_json(self) -> Result<Vec<u8>> {
        // Its own words may quote a record.
        item_to_json(&self.map_err(|error| Error::invalid("the stream failed").with_boxed_source(error.into()))?)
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
    if is_result::<T>(&json) {
        return Err(Error::invalid(
            "this is a `Result`, and would be sent as `{\"Ok\": …}`; take the record out of it, or give `push_stream` \
             `Result`s by value whose error is a `std::error::Error`",
        ));
    }
    if seen.unread && !seen.object { Err(no_record()) } else { Ok(json) }
}

/// JSON has a tuple as a list, so a map's key or an index would be taken for a record.
fn item_to_json<T: Serialize>(item: &T) -> Result<Vec<u8>> {
    if type_name::<T>().trim_start_matches('&').starts_with('(') {
        return Err(Error::invalid("these are tuples; give the records alone, as a map's `values()` does"));
    }
    to_json(item)
}

/// Whether serde wrote a `Result` where a record belongs. No bound can rule that out.
fn is_result<T: ?Sized>(json: &[u8]) -> bool {
    let first = &json[json.iter().position(|byte| *byte == b'{').unwrap_or_default()..];
    (first.starts_with(b"{\"Ok\":") || first.starts_with(b"{\"Err\":")) && type_name::<T>().contains("::Result<")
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
