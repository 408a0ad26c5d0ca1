//! Breaking a payload into the items that it holds.

mod choice;
mod json;
mod notation;
mod parts;
#[cfg(feature = "tables")]
mod table;
pub(crate) mod text;

use bytes::Bytes;

pub(crate) use choice::Format;
pub(crate) use notation::{Decimal, Notation};
pub use parts::{Part, Parts, parts};

use crate::json::Case;
use crate::plugin::Plugins;
pub use crate::reader::{Items, Twins, twins};
use crate::{Error, ErrorKind, Result};

/// Breaks a body into items. It is what a pipeline's `format` chooses.
///
/// A splitter is pure, and accounts for everything in the body: each part goes to `items`, in order, as a record or
/// as a reject. If the body as a whole cannot be read, return an error. What was handed over so far is then dropped,
/// and the body is kept as one reject. A reason names the cause and the mend, and never quotes the body.
///
/// ```
/// use connector_core::splitter::{Items, Splitter};
/// use connector_core::{Bytes, Result};
///
/// /// One `id=name` pair on each line.
/// struct Pairs;
///
/// impl Splitter for Pairs {
///     fn split(&self, body: &Bytes, items: &mut Items<'_>) -> Result<()> {
///         for line in body.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
///             match str::from_utf8(line).ok().and_then(|line| line.split_once('=')) {
///                 Some((id, name)) => items.record(serde_json::json!({ "id": id, "name": name }).to_string())?,
///                 None => items.reject(body.slice_ref(line), "the line is not a pair; write it as id=name")?,
///             }
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Splitter: Send + Sync + 'static {
    /// Hands each part of the body to `items`. Pass on their errors: they mean that a limit was reached.
    fn split(&self, body: &Bytes, items: &mut Items<'_>) -> Result<()>;
}

pub(crate) fn register(plugins: &mut Plugins) {
    plugins.splitter("json", |_: json::JsonSettings, _| Ok(json::JsonSplitter::DOCUMENT));
    plugins.splitter("jsonl", |_: json::JsonSettings, _| Ok(json::JsonSplitter::LINES));
    #[cfg(feature = "tables")]
    table::register(plugins);
}

/// Why a body as a whole cannot be read.
pub(crate) fn unreadable(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, reason)
}

/// Between a name that a header has several times, and the number of the column: `note (column 4)`.
const COPY: &str = " (column ";

/// Whether the key is that of one of several columns of this name.
pub(crate) fn is_copy_of(name: &str, key: &str) -> bool {
    key.rsplit_once(COPY).is_some_and(|(own, _)| Case::Any.matches(name, own))
}
