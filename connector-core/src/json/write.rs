use std::io;

use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use super::Node;
use crate::model::{Digest, Json};

impl Json {
    /// The text with one member a line, and every digit as it was.
    pub fn pretty(&self) -> String {
        Node::parse(self.as_str()).map_or_else(|_| self.as_str().to_owned(), |it| it.text_with(PrettyFormatter::new()))
    }
}

impl Node<'_> {
    /// Compact text, with members in their order and numbers as written.
    pub(crate) fn to_json(&self) -> Json {
        Json::from_valid(self.text_with(CompactFormatter))
    }

    /// The digest of the content without key order and spacing. Stored digests depend on this staying as it is.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of(self.bytes_with(CompactFormatter, true))
    }

    fn text_with(&self, format: impl Formatter) -> String {
        String::from_utf8(self.bytes_with(format, false)).expect("JSON made of strings is UTF-8")
    }

    fn bytes_with(&self, mut format: impl Formatter, sorted: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(640);
        self.write(&mut out, &mut format, sorted).expect("writing to memory cannot fail");
        out
    }

    fn write(&self, out: &mut Vec<u8>, format: &mut impl Formatter, sorted: bool) -> io::Result<()> {
        match self {
            Self::Null => format.write_null(out),
            Self::Bool(value) => format.write_bool(out, *value),
            Self::Number(text) => format.write_number_str(out, text),
            Self::Text(text) => {
                write_string(out, text);
                Ok(())
            }
            Self::List(items) => {
                format.begin_array(out)?;
                for (nth, item) in items.iter().enumerate() {
                    format.begin_array_value(out, nth == 0)?;
                    item.write(out, format, sorted)?;
                    format.end_array_value(out)?;
                }
                format.end_array(out)
            }
            Self::Object(members) => {
                let members = if sorted { self.sorted() } else { members.iter().collect() };
                format.begin_object(out)?;
                for (nth, (key, value)) in members.into_iter().enumerate() {
                    format.begin_object_key(out, nth == 0)?;
                    write_string(out, key);
                    format.begin_object_value(out)?;
                    value.write(out, format, sorted)?;
                    format.end_object_value(out)?;
                }
                format.end_object(out)
            }
        }
    }
}

/// Appends text as a JSON string.
#[inline]
pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    if plain_length(text.as_bytes()) < text.len() {
        return serde_json::to_writer(out, text).expect("writing to memory cannot fail");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}

/// How many bytes come before the first that a JSON string must escape. It looks at eight at a time.
#[inline]
pub(super) fn plain_length(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, rest) = text.as_chunks();
    for (nth, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Subtracting sets the top bit of the first byte that is below what is subtracted.
        let below = |word: u64, byte: u8| word.wrapping_sub(ONES * u64::from(byte));
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = (below(word, b' ') | equal(b'"') | equal(b'\\')) & !word & (ONES << 7);
        if found != 0 {
            return 8 * nth + found.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_character_is_spelt_as_serde_json_spells_it() {
        for character in ('\0'..='\u{ff}').chain(['\u{2028}', '😀']) {
            for before in 0..20 {
                let text = format!("{}{character}z", "a".repeat(before));
                let mut out = Vec::new();
                super::write_string(&mut out, &text);
                assert_eq!(out, serde_json::to_vec(&text).unwrap());
            }
        }
    }
}
