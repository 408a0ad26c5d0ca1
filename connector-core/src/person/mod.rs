//! Recognising one person in what is stored, for an erasure. It does no I/O.

mod cut;
mod details;
mod texts;

use std::borrow::Cow;

pub(crate) use details::Details;

use crate::encoding::{is_digits, without_bom};

/// What stands in place of a position, an address or a name.
pub(crate) const ERASED: &str = "erased";
/// An id of this length is the same id after a word and `_`, as in the name of a file.
const UNMISTAKABLE: usize = 8;
/// How far back the name of a field is looked for.
const LOOK_BACK: usize = 4096;

/// An id to look for.
#[derive(Clone)]
pub(crate) struct Person {
    pub(crate) id: String,
    /// If the id could as well be an age or an amount: the only fields in which it counts, as [`bare`] names.
    fields: Option<Vec<String>>,
}

/// Whether some content names the person.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Sighting {
    No,
    /// This field has the same value, which may mean something else there.
    LookAlike(String),
    Yes,
}

/// A field's name less its path, its marks and its letter case.
pub(crate) fn bare(field: &str) -> String {
    let last = field.trim_end_matches([']', '\'', '"', '*', '[']).rsplit(['.', '[', '/']).next().unwrap_or_default();
    last.replace(|letter: char| !letter.is_alphanumeric(), "").to_lowercase()
}

fn is_plain_value(id: &str) -> bool {
    let is_number = is_digits(id) && (id.len() <= 2 || !id.starts_with('0'));
    id.chars().count() <= 1 || is_number && (id.len() <= 4 || id.len() <= 7 && id.ends_with("00"))
}

impl Person {
    /// `fields` are those in which an id that looks like a plain value counts.
    pub(crate) fn new(id: &str, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let fields = is_plain_value(id).then(|| fields.into_iter().map(|field| bare(field.as_ref())).collect());
        Self { id: id.to_owned(), fields }
    }

    /// Whether the id could be nothing but an id.
    pub(crate) fn is_distinctive(&self) -> bool {
        self.fields.is_none()
    }

    /// Whether the id could be a piece of a date, a time, an amount or a line number.
    pub(crate) fn is_short(&self) -> bool {
        !self.is_distinctive() || is_digits(&self.id) && self.id.len() <= 4
    }

    pub(crate) fn counts_in(&self, field: &str) -> bool {
        self.fields.as_ref().is_none_or(|fields| fields.contains(&bare(field)))
    }

    /// Looks for the whole id in a record or a body, however that is packed, encoded or escaped.
    pub(crate) fn sighting(&self, content: &[u8]) -> Sighting {
        let mut seen = Sighting::No;
        let is_named = texts::any(content, &mut |text| {
            text.match_indices(&self.id).filter(|(at, _)| self.stands_alone(text, *at)).any(|(at, _)| {
                if self.is_distinctive() {
                    return true;
                }
                let field = field_at(text, at);
                let counts = self.counts_in(&field);
                if seen == Sighting::No {
                    seen = Sighting::LookAlike(field[..field.floor_char_boundary(64)].to_owned());
                }
                counts
            })
        });
        if is_named { Sighting::Yes } else { seen }
    }

    pub(crate) fn is_in(&self, content: &[u8]) -> bool {
        self.sighting(content) == Sighting::Yes
    }

    /// `007` is neither `1007`, `H-007` nor `1,007`, but it is in `Patient/007` and `007.jpg`.
    fn stands_alone(&self, text: &str, at: usize) -> bool {
        let before = &text[..at];
        let after = &text[at + self.id.len()..];
        let goes_on = |side: &mut dyn Iterator<Item = char>, own: Option<char>| match (side.next(), side.next()) {
            (Some(next), _) if next.is_alphanumeric() => true,
            (Some('_'), Some(beyond)) if self.id.len() >= UNMISTAKABLE => beyond.is_numeric(),
            (Some('-' | '_'), Some(beyond)) => beyond.is_alphanumeric(),
            (Some('.'), Some(beyond)) => beyond.is_numeric() && own.is_some_and(char::is_numeric),
            (Some('/' | ':' | ' '), Some(beyond)) => self.is_short() && beyond.is_numeric(),
            // In JSON, digits that start with a zero are within a text. Elsewhere a comma ends a cell.
            (Some(','), Some(beyond)) => {
                self.is_short() && beyond.is_numeric() && self.id.starts_with('0') && is_json(text)
            }
            _ => false,
        };
        // Some objects are keyed by id, but a word with no digit is the name of a field.
        let is_field = after.starts_with("\":") && !self.id.contains(char::is_numeric);
        !is_field
            && !goes_on(&mut before.chars().rev(), self.id.chars().next())
            && !goes_on(&mut after.chars(), self.id.chars().last())
    }

    /// Whether an error, a position, a name or a token may hold the id. Wiping one of those costs no record, so
    /// Base64 is looked into and, unless the id is short, any mark ends it and letter case is ignored.
    pub(crate) fn may_be_in(&self, remark: &str) -> bool {
        if !self.is_distinctive() {
            return remark.trim() == self.id;
        }
        let id = self.id.to_lowercase();
        let mut holds = |text: &str| {
            if self.is_short() { self.is_in(text.as_bytes()) } else { has_word(&text.to_lowercase(), &id) }
        };
        texts::any(remark.as_bytes(), &mut holds) || texts::in_base64(remark).any(|text| holds(&text))
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let ends = |letter: Option<char>| !letter.is_some_and(char::is_alphanumeric);
    text.match_indices(word)
        .any(|(at, _)| ends(text[..at].chars().last()) && ends(text[at + word.len()..].chars().next()))
}

fn is_json(text: &str) -> bool {
    without_bom(text).trim_start().starts_with(['{', '['])
}

/// The last key in this JSON. An `id` is named after the object that has it, as in `village_id`.
fn key_at_end(json: &str) -> String {
    let last_key = |json: &'_ str| {
        let mut ends = json.rmatch_indices(':').filter_map(|(colon, _)| json[..colon].trim_end().strip_suffix('"'));
        ends.next().and_then(|end| end.rsplit('"').next()).unwrap_or_default().to_owned()
    };
    let key = last_key(json);
    if key != "id" {
        return key;
    }
    let mut depth = 0;
    let opening = json.rmatch_indices(['{', '}']).find(|(_, brace)| {
        depth += if *brace == "}" { 1 } else { -1 };
        depth < 0
    });
    match opening.map(|(at, _)| json[..at].trim_end()).filter(|outside| outside.ends_with(':')) {
        Some(outside) => format!("{}_id", last_key(outside)),
        None => key,
    }
}

/// The key or the column of the value at this place. The text need not be well formed, as rejects are not.
fn field_at(text: &str, at: usize) -> String {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(LOOK_BACK))..at];
    if let Some(pair) = before.strip_suffix('=') {
        return pair.rsplit(['&', '?']).next().unwrap_or_default().to_owned();
    }
    if is_json(text) {
        return key_at_end(before);
    }
    let start = &text[..text.floor_char_boundary(LOOK_BACK)];
    let header = start.split(['\r', '\n']).next().unwrap_or_default();
    let separator = [',', ';', '\t', '|'].into_iter().max_by_key(|it| header.matches(*it).count()).unwrap_or(',');
    let line = before.rsplit(['\r', '\n']).next().unwrap_or_default();
    let column = line.split('"').step_by(2).map(|unquoted| unquoted.matches(separator).count()).sum();
    without_bom(header).split(separator).nth(column).unwrap_or_default().trim_matches(['"', ' ']).to_owned()
}

/// The parts of a composite id, as they were before they were escaped and joined.
pub(crate) fn parts_of(id: &str) -> Vec<Cow<'_, str>> {
    if !id.contains('\\') {
        return id.split('|').map(Cow::from).collect();
    }
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut letters = id.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '|' => parts.push(std::mem::take(&mut part).into()),
            '\\' => part.extend(letters.next()),
            _ => part.push(letter),
        }
    }
    parts.push(part.into());
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sighting(id: &str, content: impl AsRef<[u8]>) -> Sighting {
        Person::new(id, ["$.household_id"]).sighting(content.as_ref())
    }

    #[test]
    fn an_id_matches_whole() {
        for text in ["1007", "0071", "H-007", "007_2", "007.5", "é007", "1,007", "12 007", "10:007"] {
            assert_eq!(sighting("007", format!(r#"{{"a":"{text}"}}"#)), Sighting::No, "{text}");
        }
        for text in ["007", "Patient/007", "007.jpg", "see 007.", r"a\n007", r"\u003007", "a%2C007"] {
            assert_eq!(sighting("007", format!(r#"{{"a":"{text}"}}"#)), Sighting::Yes, "{text}");
        }
    }

    #[test]
    fn a_day_of_the_month_and_the_name_of_a_field_are_nobody() {
        assert_eq!(sighting("07", "id,born,month\n08,07/03/1984,07"), Sighting::LookAlike("month".into()));
        assert_eq!(sighting("name", r#"{"name":"x"}"#), Sighting::No);
        assert_eq!(sighting("NID-4417", r#"{"NID-4417":{}}"#), sighting("NID-4417", "scan_NID-4417.pdf"));
        assert!(!Person::new("007", [""; 0]).may_be_in("H-007.json"));
    }

    #[test]
    fn an_id_is_found_in_any_encoding() {
        let text = "id,name\nNÉ/7,x";
        let wide = Vec::from_iter("\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes));
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        std::io::Write::write_all(&mut packed, text.as_bytes()).unwrap();
        let packed = packed.finish().unwrap();
        let cut_off = &packed[..packed.len() - 6];
        for body in [&wide, &packed, cut_off, b"N\xc9/7,x", b"\xff N\xc3\x89/7", br#""N\u00c9\/7""#, b"id=N%C3%89%2F7"]
        {
            assert_eq!(sighting("NÉ/7", body), Sighting::Yes, "{body:?}");
        }
    }

    #[test]
    fn a_small_number_counts_only_in_the_fields_that_hold_ids() {
        let age = || Sighting::LookAlike("age".into());
        for (content, expected) in [
            (r#"{"age": 42, "HouseholdId": 42}"#, Sighting::Yes),
            (r#"{"household_id": [7, 42"#, Sighting::Yes),
            (r#"{"age": 42, "household_id": 142, "at": "10:42"}"#, age()),
            ("name;household_id;age\n\"a;b\";42;7;x", Sighting::Yes),
            ("name;household_id;age\nb;7;42;x", age()),
            ("age=42&household_id=7", age()),
            (r#"{"household": {"a": {}, "id": 42}}"#, Sighting::Yes),
            (r#"{"village": {"id": 42}, "born": "42/1"}"#, Sighting::LookAlike("village_id".into())),
        ] {
            assert_eq!(sighting("42", content), expected, "{content}");
        }
    }

    #[test]
    fn a_remark_may_hold_the_id_after_any_mark_or_in_base64() {
        let person = Person::new("NID-7", [""; 0]);
        for remark in
            ["REGP-DUPLICATE-NID-7", "scan_nid-7.csv", "after=aWQ6TklELTc%3D", "e30.eyJzdWIiOiJOSUQtNyJ9.c2ln"]
        {
            assert!(person.may_be_in(remark), "{remark}");
        }
        assert!(!person.may_be_in("NID-70") && !Person::new("500", [""; 0]).may_be_in("HTTP 500"));
    }

    #[test]
    fn a_composite_id_comes_apart_as_it_was_joined() {
        assert_eq!(parts_of(r"a\|b|c\\|"), ["a|b", r"c\", ""]);
    }
}
