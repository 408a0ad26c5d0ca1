//! Letter case, by Unicode's rules for no one language.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

/// Marks, joiners, apostrophes and the Catalan dot do not end a word. A modifier, such as the ʻokina, starts none.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{L}\p{N}--\p{Lm}][\p{L}\p{N}\p{M}\u{ad}\u{200c}\u{200d}'’‘`´·]*").expect("the pattern is valid")
});

const APOSTROPHES: [char; 6] = ['\'', '’', '‘', '`', '´', 'ʼ'];
/// Before an apostrophe these are a particle, as in O'Neil and N'Diaye. Elsewhere it is a sound, as in Ng'ang'a.
const PARTICLES: [char; 5] = ['d', 'l', 'm', 'n', 'o'];

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Casing {
    Upper,
    Lower,
    Title,
}

impl Casing {
    pub(super) fn apply(self, text: &str) -> String {
        match self {
            Self::Upper => text.to_uppercase(),
            Self::Lower => lower(text),
            Self::Title => WORD.replace_all(text, |word: &Captures<'_>| title(&word[0])).into_owned(),
        }
    }
}

/// Unicode would give İ a second dot, which no language that has the letter writes.
fn lower(text: &str) -> String {
    text.replace('İ', "i").to_lowercase()
}

fn title(word: &str) -> String {
    // Lowered as a whole, since a sigma's form depends on the letters before it. Each letter gives one.
    let lowered = lower(word);
    let mut letters = lowered.chars();
    let has_particle = letters.next().is_some_and(|first| PARTICLES.contains(&first))
        && letters.next().is_some_and(|second| APOSTROPHES.contains(&second));
    let mut titled = String::with_capacity(word.len());
    for (nth, (written, small)) in word.chars().zip(lowered.chars()).enumerate() {
        if nth == 0 || nth == 2 && has_particle {
            push_initial(&mut titled, written);
        } else {
            titled.push(small);
        }
    }
    titled
}

/// Writes a letter's title case, which std lacks. It is the upper case, but for these.
fn push_initial(word: &mut String, letter: char) {
    match letter {
        'Ǆ'..='ǆ' => word.push('ǅ'),
        'Ǉ'..='ǉ' => word.push('ǈ'),
        'Ǌ'..='ǌ' => word.push('ǋ'),
        'Ǳ'..='ǳ' => word.push('ǲ'),
        'ŉ' => word.extend(letter.to_uppercase()),
        // Georgian has capitals only for whole words.
        '\u{10d0}'..='\u{10ff}' | '\u{1c90}'..='\u{1cbf}' => word.extend(letter.to_lowercase()),
        // A Greek capital keeps its iota underneath.
        '\u{1f80}'..='\u{1faf}' => word.extend(char::from_u32(u32::from(letter) | 8)),
        '\u{1fb3}' | '\u{1fbc}' => word.push('\u{1fbc}'),
        '\u{1fc3}' | '\u{1fcc}' => word.push('\u{1fcc}'),
        '\u{1ff3}' | '\u{1ffc}' => word.push('\u{1ffc}'),
        // Where one letter gives several, as ß and ﬁ do, only the first is a capital.
        _ => {
            let mut capitals = letter.to_uppercase();
            word.extend(capitals.next());
            word.extend(capitals.map(|it| if it == '\u{399}' { '\u{345}' } else { it }).flat_map(char::to_lowercase));
        }
    }
}
