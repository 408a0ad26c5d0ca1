use std::io::Read;

use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use crate::{Error, ErrorKind, Result};

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// Undoes a body's compression, holding at most `limit` bytes. Gzip is also known without its header.
///
/// Fails with `TooLarge` past the limit, and with `Invalid` for a broken stream or an encoding that we do not have.
pub(crate) fn inflate(headers: &HeaderMap, body: Bytes, limit: usize) -> Result<Bytes> {
    let too_large = || Error::new(ErrorKind::TooLarge, format!("the body is over {limit} bytes; send it in parts"));
    let invalid = |message: String| Error::new(ErrorKind::Invalid, message);
    let encoding = headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().trim_ascii().to_ascii_lowercase());
    let (name, decoder): (_, Box<dyn Read + '_>) = match encoding.as_deref() {
        _ if body.is_empty() => return Ok(body),
        _ if body.starts_with(GZIP_MAGIC) => ("gzip", Box::new(MultiGzDecoder::new(&body[..]))),
        Some(b"deflate") => ("deflate", Box::new(ZlibDecoder::new(&body[..]))),
        Some(b"gzip" | b"x-gzip") => {
            return Err(invalid("Content-Encoding says gzip, but the body is not; drop the header".into()));
        }
        Some(b"br" | b"zstd" | b"compress") => {
            return Err(invalid("its Content-Encoding is not one that we read; use gzip, or none".into()));
        }
        // Senders also put `identity`, and even a character set, in that header.
        _ => return if body.len() > limit { Err(too_large()) } else { Ok(body) },
    };
    let mut inflated = Vec::new();
    decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut inflated).map_err(|error| {
        invalid(format!("the body is {name} that is damaged or cut short ({error}); send it again"))
    })?;
    if inflated.len() > limit { Err(too_large()) } else { Ok(inflated.into()) }
}
