//! Taking a person out of a payload's provenance.

use std::collections::HashSet;

use super::ERASED;
use crate::json::Node;
use crate::model::Origin;

/// The words of a person's records, after any of which a file may be named.
#[derive(Default)]
pub(crate) struct Details(HashSet<String>);

fn words(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|letter: char| !letter.is_alphanumeric());
    runs.filter(|word| (1..=64).contains(&word.len())).map(str::to_lowercase)
}

impl Details {
    pub(crate) fn add_id(&mut self, id: &str) {
        self.0.extend(words(id).max_by_key(String::len));
        self.add_text(id);
    }

    pub(crate) fn add(&mut self, content: &[u8]) {
        let text = String::from_utf8_lossy(content);
        match Node::parse(&text) {
            Ok(record) => self.add_values(&record),
            Err(_) => self.add_text(&text),
        }
    }

    fn add_values(&mut self, node: &Node<'_>) {
        self.add_text(node.scalar_text().unwrap_or_default());
        node.children().for_each(|child| self.add_values(child));
    }

    /// A year or a day in a file's name tells of nobody.
    fn add_text(&mut self, text: &str) {
        self.0.extend(words(text).filter(|word| word.len() >= if word.contains(char::is_alphabetic) { 3 } else { 5 }));
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &String> {
        self.0.iter()
    }

    /// Whether this file is named after the person.
    pub(crate) fn are_in(&self, file_name: &str) -> bool {
        words(file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem)).any(|word| self.0.contains(&word))
    }
}

impl Origin {
    /// Wipes the endpoint and the file's name. Its ending stays, since that chooses the format at a replay.
    pub(crate) fn forget_name(&mut self) {
        ERASED.clone_into(&mut self.endpoint);
        if let Some(name) = &mut self.file_name {
            let is_format = |ending: &&str| ending.len() <= 6 && ending.bytes().all(|byte| byte.is_ascii_alphabetic());
            let ending = name.rsplit_once('.').map(|(_, ending)| ending).filter(is_format);
            *name = ending.map_or_else(|| ERASED.to_owned(), |ending| format!("{ERASED}.{ending}"));
        }
    }
}
