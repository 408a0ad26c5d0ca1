//! From bytes to text: compression, character sets and byte order marks.

use std::io::Read;
use std::ops::{Index, RangeFrom};

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

use crate::{Error, Result};

/// The byte order mark of UTF-8.
pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// Text, or its bytes, less the mark of UTF-8. Saving a file again may have doubled that.
pub fn without_bom<T: AsRef<[u8]> + Index<RangeFrom<usize>, Output = T> + ?Sized>(text: &T) -> &T {
    &text[text.as_ref().chunks(BOM.len()).take_while(|start| *start == BOM).count() * BOM.len()..]
}

/// Whether it starts as gzip does.
pub fn is_gzip(body: &[u8]) -> bool {
    body.starts_with(&[0x1f, 0x8b])
}

/// Whether it starts as a zip archive does, and so a workbook.
pub(crate) fn is_zip(body: &[u8]) -> bool {
    matches!(body, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..])
}

/// Whether it is one or more of the digits 0 to 9, and nothing else.
pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A media type less its parameters, in lower case.
pub(crate) fn essence(content_type: &str) -> String {
    content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// Senders leave out quotes that the grammar asks for, so the mime crate would refuse their types.
pub(crate) fn parameter<'t>(content_type: &'t str, name: &str) -> Option<&'t str> {
    let mut pairs = content_type.split(';').filter_map(|pair| pair.split_once('='));
    Some(pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?.1.trim().trim_matches('"'))
}

/// The encoding that a media type declares. ASCII is read as UTF-8, of which it is a part.
pub(crate) fn charset(content_type: Option<&str>) -> Option<&'static Encoding> {
    let label = parameter(content_type?, "charset")?.to_ascii_lowercase();
    Encoding::for_label_no_replacement(if label.ends_with("ascii") { b"utf-8" } else { label.as_bytes() })
}

/// The body in UTF-8, without a byte order mark. A mark wins over `encoding`.
///
/// What is already meant as UTF-8 is neither copied nor checked, so that a bad byte can cost only its own line.
pub(crate) fn to_utf8(body: &Bytes, encoding: &'static Encoding) -> Result<Bytes> {
    let (encoding, mark) = Encoding::for_bom(body).unwrap_or((encoding, 0));
    if encoding == UTF_8 {
        return Ok(body.slice(mark..));
    }
    let text = encoding.decode_without_bom_handling_and_without_replacement(&body[mark..]);
    text.map(|text| text.into_owned().into()).ok_or_else(|| not_valid(encoding))
}

pub(crate) fn not_valid(encoding: &'static Encoding) -> Error {
    Error::invalid(format_args!("the text is not valid {}; save it as UTF-8", encoding.name()))
}

/// Refuses, by name, what people send by mistake in place of text.
pub(crate) fn require_text(body: &[u8]) -> Result<()> {
    let start = &body[..body.len().min(16)];
    Err(Error::invalid(match body {
        _ if is_gzip(body) => "the body is gzip; unpack it first, or send it with `Content-Encoding: gzip`",
        _ if is_zip(body) => "the body is a workbook or a zip archive; set `format.kind` to xlsx, or unpack it",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "the body is an .xls or password-protected workbook; save it as plain .xlsx",
        _ if start.contains(&0) => "the body is binary, or UTF-16 or UTF-32 that cannot be told; save it as UTF-8",
        _ => match body.trim_ascii_start() {
            [] => "the body is empty; send at least one record",
            [b'<', b'!' | b'?' | b'h' | b'H', ..] => {
                "the body is HTML or XML, perhaps a login or error page; check the address, and send JSON or a table"
            }
            _ => return Ok(()),
        },
    }))
}

/// The lines of a text, each with its ending: LF, CRLF or a lone CR.
pub(crate) fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = match memchr::memchr2(b'\n', b'\r', text) {
            Some(end) if text[end..].starts_with(b"\r\n") => end + 2,
            Some(end) => end + 1,
            None => text.len(),
        };
        text.split_off(..length).filter(|line| !line.is_empty())
    })
}

/// What most compressed bodies inflate to. Room for the limit is made only for one that is larger.
pub(crate) const USUALLY_INFLATED: usize = 1 << 20;

/// Whether [`inflate`] may have work to do.
pub(crate) fn is_packed(headers: &HeaderMap, body: &[u8]) -> bool {
    headers.contains_key(CONTENT_ENCODING) || is_gzip(body)
}

/// Undoes a body's compression, holding at most `limit` bytes. Gzip is also known without its header.
///
/// Fails with `TooLarge` past the limit, and with `Invalid` for a broken stream or an encoding that we do not have.
pub(crate) fn inflate(headers: &HeaderMap, body: Bytes, limit: usize) -> Result<Bytes> {
    let too_large = || Error::too_large(format!("the body is over {limit} bytes; send it in parts"));
    let encoding = headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().trim_ascii().to_ascii_lowercase());
    let (name, decoder): (_, Box<dyn Read + '_>) = match encoding.as_deref() {
        _ if body.is_empty() => return Ok(body),
        _ if is_gzip(&body) => ("gzip", Box::new(MultiGzDecoder::new(&body[..]))),
        Some(b"deflate") => ("deflate", Box::new(ZlibDecoder::new(&body[..]))),
        Some(b"gzip" | b"x-gzip") => {
            return Err(Error::invalid("Content-Encoding says gzip, but the body is not; drop the header"));
        }
        Some(b"br" | b"zstd" | b"compress") => {
            return Err(Error::invalid("its Content-Encoding is not one that we read; use gzip, or none"));
        }
        // Senders also put `identity`, and even a character set, in that header.
        _ => return if body.len() > limit { Err(too_large()) } else { Ok(body) },
    };
    let mut inflated = Vec::new();
    decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut inflated).map_err(|error| {
        Error::invalid(format!("the body is {name} that is damaged or cut short ({error}); send it again"))
    })?;
    if inflated.len() > limit { Err(too_large()) } else { Ok(inflated.into()) }
}
