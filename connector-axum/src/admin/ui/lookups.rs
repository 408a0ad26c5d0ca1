//! The files that are chosen in the editor, for a mapping's lookup tables.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use bytes::Bytes;
use connector_core::lookup::{self, StoredRows};
use connector_core::{PipelineSpec, Result};

use super::visit::Visit;

/// The tables of a form: those that are stored, and the files that are to replace them.
pub(super) struct Lookups {
    pub(super) stored: StoredRows,
    chosen: Vec<(String, Bytes)>,
}

impl Lookups {
    pub(super) fn new(visit: &Visit, stored: StoredRows) -> Self {
        let mut chosen = Vec::from_iter(visit.fields.all("tables~kept").iter().filter_map(|kept| {
            let (bytes, name) = kept.split_once(':')?;
            Some((name.to_owned(), BASE64.decode(bytes).ok()?.into()))
        }));
        for file in &visit.files {
            let name = file.file_name.clone().unwrap_or_default();
            chosen.retain(|(earlier, _)| *earlier != name);
            chosen.push((name, file.body.clone()));
        }
        Self { stored, chosen }
    }

    /// Gives each lookup its rows.
    pub(super) fn fill(&self, spec: &mut PipelineSpec) -> Result<()> {
        self.stored.restore(spec);
        let files = Vec::from_iter(self.chosen.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])));
        lookup::read_uploads(spec, &files)
    }

    /// Each chosen file's name, and the field that brings it back. A browser forgets its choice with the page, so
    /// saving after a trial would otherwise keep the old table.
    pub(super) fn kept(&self) -> Vec<(&str, String)> {
        let readable = self.chosen.iter().filter(|(_, bytes)| bytes.len() <= lookup::MOST_BYTES);
        readable.map(|(name, bytes)| (name.as_str(), format!("{}:{name}", BASE64.encode(bytes)))).collect()
    }
}
