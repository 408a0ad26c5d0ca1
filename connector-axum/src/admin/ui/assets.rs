//! The stylesheet, the script and the icon, which are in the binary.

use std::sync::LazyLock;

use axum::Router;
use axum::routing::get;
use connector_core::model::Digest;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/admin.css", "text/css; charset=utf-8", include_str!("../../../assets/admin.css")),
    ("/assets/admin.js", "text/javascript; charset=utf-8", include_str!("../../../assets/admin.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../../../assets/icon.svg")),
];

/// Goes into their addresses, so that a browser can keep them for good.
pub(super) fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| Digest::of(ASSETS.map(|(.., text)| text).concat()).to_string());
    &VERSION[..12]
}

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, media_type, text)| {
        let headers = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, "public, max-age=31536000, immutable")];
        router.route(path, get((headers, text)))
    })
}
