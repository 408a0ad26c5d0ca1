//! The kinds of plugin that come with the library, a folder for each trait. They register as a host's do.

#[cfg(feature = "http")]
mod authenticator;
mod deliverer;
mod function;
pub mod lookup;
mod mapper;
mod none;
pub(crate) mod notifier;
mod settings;
pub(crate) mod splitter;
mod transport;
#[cfg(feature = "schema")]
mod validator;
mod verifier;

pub(crate) use function::{FnDeliverer, FnMapper};

use crate::plugin::{NoSettings, Plugins};

pub(crate) fn plugins() -> Plugins {
    let mut plugins = Plugins::default();
    plugins.verifier("none", |_: NoSettings, _| Ok(none::Anonymous));
    plugins.authenticator("none", |_: NoSettings, _| Ok(none::Anonymous));
    transport::register(&mut plugins);
    verifier::register(&mut plugins);
    #[cfg(feature = "http")]
    authenticator::register(&mut plugins);
    splitter::register(&mut plugins);
    mapper::register(&mut plugins);
    #[cfg(feature = "schema")]
    validator::register(&mut plugins);
    deliverer::register(&mut plugins);
    plugins
}
