//! A browser forgets a chosen file with its page, so a form that comes back carries the file in a field.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use connector_core::engine::Upload;

use crate::admin::fields::Fields;

pub(super) const FIELD: &str = "file~kept";
/// A file of this size is worth a trip there and back. The script keeps a larger one in the browser.
pub(super) const SMALL: usize = 1 << 20;

/// The files that the form carried, and after them those chosen now, which replace any of their name.
pub(super) fn with_kept(fields: &Fields, chosen: Vec<Upload>) -> Vec<Upload> {
    let kept = fields.all(FIELD).into_iter().filter_map(|kept| {
        let (bytes, name) = kept.split_once(':')?;
        Some(Upload::new(BASE64.decode(bytes).ok()?).file_name(name))
    });
    let mut files = Vec::from_iter(kept.filter(|kept| chosen.iter().all(|file| file.file_name != kept.file_name)));
    files.extend(chosen);
    files
}

/// The name of each file of up to so many bytes, and the value that brings it back.
pub(super) fn fields(files: &[Upload], most_bytes: usize) -> Vec<(&str, String)> {
    let named = files
        .iter()
        .filter(|file| file.body.len() <= most_bytes)
        .filter_map(|file| Some((file.file_name.as_deref()?, file)));
    named.map(|(name, file)| (name, format!("{}:{name}", BASE64.encode(&file.body)))).collect()
}
