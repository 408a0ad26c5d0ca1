//! The built-in formats.

mod json;
mod parts;
#[cfg(feature = "tables")]
mod table;

pub use parts::{Part, Parts, parts, twins};

use crate::plugin::Plugins;
pub use crate::reader::Twins;

pub(super) fn register(plugins: &mut Plugins) {
    plugins.splitter("json", |_: json::JsonSettings, _| Ok(json::JsonSplitter::DOCUMENT));
    plugins.splitter("jsonl", |_: json::JsonSettings, _| Ok(json::JsonSplitter::LINES));
    #[cfg(feature = "tables")]
    table::register(plugins);
}
