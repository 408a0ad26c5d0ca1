//! Breaking a payload into the items that it holds.

mod items;
mod notation;

use bytes::Bytes;

pub use items::Items;
pub(crate) use items::Sink;
pub(crate) use notation::{Decimal, Notation};

use crate::Result;
pub use crate::builtin::splitter::{Part, Parts, Twins, parts, twins};
use crate::json::Case;

/// Breaks a body into items. It is what a pipeline's `format` chooses.
///
/// A splitter is pure, and accounts for everything in the body: each part goes to `items`, in order, as a record or
/// as a reject. If the body as a whole cannot be read, return an error. What was handed over so far is then dropped,
/// and the body is kept as one reject. A reason names the cause and the fix, and never quotes the body.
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

/// Between a name that a header has several times, and the number of the column: `note (column 4)`.
pub(crate) const COPY: &str = " (column ";

/// Whether the key is that of one of several columns of this name.
pub(crate) fn is_copy_of(name: &str, key: &str) -> bool {
    key.rsplit_once(COPY).is_some_and(|(own, _)| Case::Any.matches(name, own))
}
