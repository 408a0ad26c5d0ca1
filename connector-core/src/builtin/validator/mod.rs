//! Validation against a JSON Schema.

#[cfg(feature = "jsonschema")]
mod all_drafts;
#[cfg(any(test, not(feature = "jsonschema")))]
mod draft7;
mod schema;
mod survey;
#[cfg(all(test, feature = "jsonschema"))]
mod tests;

use crate::plugin::Plugins;

pub(super) fn register(plugins: &mut Plugins) {
    // Where it is present, jsonschema takes every schema: it is several times faster than valico, and needs no lock.
    #[cfg(feature = "jsonschema")]
    use all_drafts::AllDrafts as Chosen;
    #[cfg(not(feature = "jsonschema"))]
    use draft7::Draft7 as Chosen;
    plugins.schemas = Some(schema::validator::<Chosen>);
}
