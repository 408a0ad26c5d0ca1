use std::fmt::Display;

use bytes::Bytes;
use http::{HeaderMap, Method, Request};
use url::Url;

use crate::Failure;

pub(crate) fn request(method: Method, url: &Url, headers: HeaderMap, body: Bytes) -> Result<Request<Bytes>, Failure> {
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut()) = (method, url.as_str().parse().map_err(unfit_address)?);
    *request.headers_mut() = headers;
    Ok(request)
}

pub(super) fn unfit_address(error: impl Display) -> Failure {
    Failure::configuration(format!("the address to ask cannot be used: {error}"))
}
