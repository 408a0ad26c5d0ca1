//! Every text that some stored bytes may stand for. A reject is what no reader could take, so nothing is refused here.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use encoding_rs::WINDOWS_1252;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use percent_encoding::percent_decode_str;

use crate::encoding::is_gzip;

/// As far as any payload may unpack under the default limits.
const MOST_UNPACKED: u64 = 256 << 20;

type Test<'a> = &'a mut dyn FnMut(&str) -> bool;

/// Whether the test holds for any of them.
pub(super) fn any(bytes: &[u8], test: Test<'_>) -> bool {
    let unpacked = match bytes {
        _ if is_gzip(bytes) => unpack(MultiGzDecoder::new(bytes), MOST_UNPACKED),
        [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => unpack(ZlibDecoder::new(bytes), MOST_UNPACKED),
        _ => Vec::new(),
    };
    [bytes, &unpacked].into_iter().any(|bytes| any_decoded(bytes, test) || any_zipped(bytes, test))
}

/// As much as comes out before any damage.
fn unpack(packed: impl Read, most: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    packed.take(most).read_to_end(&mut bytes).ok();
    bytes
}

#[cfg(feature = "tables")]
fn any_zipped(bytes: &[u8], test: Test<'_>) -> bool {
    // An archive may lie within a form, so it is known by its end.
    let archive = str::from_utf8(bytes).is_err().then(|| zip::ZipArchive::new(std::io::Cursor::new(bytes)));
    let (Some(Ok(mut archive)), mut left) = (archive, MOST_UNPACKED) else { return false };
    (0..archive.len()).any(|nth| {
        let part = archive.by_index(nth).map(|part| unpack(part, left)).unwrap_or_default();
        left -= part.len() as u64;
        any_decoded(&part, test)
    })
}

#[cfg(not(feature = "tables"))]
fn any_zipped(_: &[u8], _: Test<'_>) -> bool {
    false
}

fn any_decoded(bytes: &[u8], test: Test<'_>) -> bool {
    match str::from_utf8(bytes) {
        Ok(text) => any_unescaped(text, test),
        Err(_) => {
            any_unescaped(&String::from_utf8_lossy(bytes), test) || any_unescaped(&WINDOWS_1252.decode(bytes).0, test)
        }
    }
}

fn any_unescaped(text: &str, test: Test<'_>) -> bool {
    test(text)
        || text.contains('\\') && test(&json_unescaped(text))
        || text.contains(['%', '+']) && test(&percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy())
        // UTF-16 with no byte order mark.
        || text.contains('\0') && test(&text.replace('\0', ""))
}

fn json_unescaped(mut rest: &str) -> String {
    let mut plain = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        plain.push_str(&rest[..at]);
        rest = &rest[at..];
        let read = |length| Some((serde_json::from_str::<char>(&format!("\"{}\"", rest.get(..length)?)).ok()?, length));
        let (letter, length) = [2, 6, 12].into_iter().find_map(read).unwrap_or(('\\', 1));
        plain.push(letter);
        rest = &rest[length..];
    }
    plain + rest
}

/// What its runs of Base64 stand for, as in a token or an opaque position.
pub(super) fn in_base64(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/-_".contains(letter));
    runs.filter_map(|run| String::from_utf8(URL_SAFE_NO_PAD.decode(run.replace('+', "-").replace('/', "_")).ok()?).ok())
}
