use bytes::Bytes;
use encoding_rs::Encoding;

use crate::Result;

/// Takes the parts of one body from a [`Splitter`](super::Splitter).
pub struct Items<'r>(pub(crate) &'r mut dyn Sink);

impl Items<'_> {
    /// Says which line or row, from 1, the parts that follow come from. Without it, they are counted.
    pub fn at_row(&mut self, row: u32) {
        self.0.at_row(row);
    }

    /// Takes JSON text that the pipeline's `records_path` opens. With no such path it is one record.
    pub fn envelope(&mut self, json: impl Into<Bytes>) -> Result<()> {
        self.0.envelope(json.into())
    }

    /// Takes the JSON text of one record, to which `records_path` does not apply.
    pub fn record(&mut self, json: impl Into<Bytes>) -> Result<()> {
        self.0.record(json.into())
    }

    /// Keeps a part that cannot be read. A replay gives `body` to the splitter, so it must stand alone.
    pub fn reject(&mut self, body: impl Into<Bytes>, reason: impl Into<String>) -> Result<()> {
        self.0.reject(body.into(), reason.into())
    }
}

/// What is behind [`Items`], with the steps that only the built-in splitters take.
pub(crate) trait Sink {
    fn at_row(&mut self, row: u32);
    fn envelope(&mut self, json: Bytes) -> Result<()>;
    fn record(&mut self, json: Bytes) -> Result<()>;
    fn reject(&mut self, body: Bytes, reason: String) -> Result<()>;
    /// Takes JSON that lies in `owner` and is known to be valid. `is_whole` if it is all of the body.
    fn checked_envelope(&mut self, owner: &Bytes, json: &str, is_whole: bool) -> Result<()>;
    /// The body in UTF-8. `usual` is its encoding, unless it declares one in which it is valid.
    fn text(&self, body: &Bytes, usual: &'static Encoding) -> Result<Bytes>;
    /// Whether the body goes on from an earlier one, which has shown what sort of file they are parts of.
    fn is_later_part(&self) -> bool;
    /// The bytes to which the body may be unpacked. Past them, fail as too large, and it is read again with more.
    #[cfg(feature = "tables")]
    fn room(&self) -> usize;
    #[cfg(feature = "tables")]
    fn is_rejected_row(&self) -> bool;
    /// Says what a table's next row is like.
    #[cfg(feature = "tables")]
    fn describe(&mut self, traits: crate::model::Traits);
}
