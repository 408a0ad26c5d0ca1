//! PEM as it survives forms and environment variables: indented, on one line, or with `\n` spelled out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use p256::pkcs8::der::pem::{LineEnding, encode_string};

/// The label and content of the first block that is not just curve parameters, which OpenSSL writes before a key.
pub(crate) fn decode(text: &str) -> Option<(&str, Vec<u8>)> {
    let mut blocks = text.split("-----BEGIN ").skip(1).filter_map(|block| block.split_once("-----"));
    let (label, rest) = blocks.find(|(label, _)| *label != "EC PARAMETERS")?;
    let (content, _) = rest.split_once("-----END ")?;
    let content: String = content.replace("\\n", "").replace("\\r", "").split_whitespace().collect();
    Some((label, STANDARD.decode(content).ok()?))
}

pub(crate) fn encode(label: &'static str, der: &[u8]) -> String {
    encode_string(label, LineEnding::LF, der).expect("our labels are valid, and keys are small")
}
