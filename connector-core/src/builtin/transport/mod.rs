//! The built-in sources.

mod folder;
#[cfg(feature = "http")]
mod odk;
mod pushed;
#[cfg(feature = "http")]
mod rest;
#[cfg(feature = "http")]
mod web;

use crate::plugin::Plugins;

pub(super) fn register(plugins: &mut Plugins) {
    pushed::register(plugins);
    plugins.transport("folder", folder::Folder::new);
    #[cfg(feature = "http")]
    {
        plugins.transport("rest", rest::Rest::new);
        plugins.transport("odk_central", odk::OdkCentral::new);
    }
}
