//! What is done to a value's text before it is looked up and converted.

use std::borrow::Cow;

use super::casing::Casing;
use super::pattern::{Extract, Replace};

pub(super) struct Cleaning {
    pub(super) trim: bool,
    pub(super) case: Option<Casing>,
    pub(super) replace: Option<Replace>,
    pub(super) extract: Option<Extract>,
}

impl Cleaning {
    pub(super) fn does_anything(&self) -> bool {
        self.trim || self.case.is_some() || self.replace.is_some() || self.extract.is_some()
    }

    /// The clean text, or why there is none. No pattern sees empty text, which stands for no answer.
    pub(super) fn apply<'t>(&self, text: &'t str, most_bytes: usize) -> Result<Cow<'t, str>, &'static str> {
        let mut text = Cow::from(text);
        if self.trim {
            let words = text.split_whitespace().map(|word| word.trim_matches(is_invisible));
            text = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ").into();
        }
        if let Some(case) = self.case {
            text = case.apply(&text).into();
        }
        if let Some(replace) = self.replace.as_ref().filter(|_| !text.is_empty()) {
            text = replace.apply(&text, most_bytes)?.into();
        }
        if let Some(extract) = self.extract.as_ref().filter(|_| !text.is_empty()) {
            text = extract.apply(&text)?.to_owned().into();
        }
        Ok(text)
    }
}

/// Spaces of no width and marks of direction, which come along when text is pasted. The two joiners are part of spelling.
fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
