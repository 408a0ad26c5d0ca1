//! The built-in receivers.

mod file;
#[cfg(feature = "http")]
mod json_http;
#[cfg(feature = "http")]
mod openg2p;
#[cfg(feature = "http")]
mod web;

use crate::plugin::Plugins;

pub(super) fn register(plugins: &mut Plugins) {
    plugins.deliverer("file", file::JsonLines::new);
    #[cfg(feature = "http")]
    {
        plugins.deliverer("http", json_http::JsonHttp::new);
        plugins.deliverer("openg2p", openg2p::OpenG2p::new);
    }
}
