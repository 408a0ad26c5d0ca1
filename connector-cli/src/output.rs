//! Printing. Results go to standard output, and remarks to standard error.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

#[derive(Clone, Copy)]
pub(crate) struct Output {
    pub(crate) json: bool,
}

impl Output {
    /// Prints a result: as one line of JSON, or else in these words.
    pub(crate) fn result(self, value: &impl Serialize, words: impl Display) {
        if self.json { json(value) } else { say(words) }
    }

    /// Prints a result: as one line of JSON, or else through `describe`.
    pub(crate) fn result_with<T: Serialize>(self, value: &T, describe: impl FnOnce(&T)) {
        if self.json { json(value) } else { describe(value) }
    }
}

/// Results that are printed each as one line of JSON, or else as a row.
pub(crate) struct Table<'a, T> {
    values: &'a [T],
    /// The headings, then a line for each value.
    lines: Vec<String>,
}

impl<'a, T: Serialize> Table<'a, T> {
    pub(crate) fn of(values: &'a [T]) -> Self {
        Self { values, lines: vec![String::new(); values.len() + 1] }
    }

    pub(crate) fn column<Cell: Display>(mut self, heading: &str, cell: impl Fn(&'a T) -> Cell) -> Self {
        let mut cells = vec![heading.to_uppercase()];
        cells.extend(self.values.iter().map(|value| printable(&cell(value).to_string())));
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(80);
        self.lines.iter_mut().zip(cells).for_each(|(line, cell)| line.push_str(&format!("{cell:width$}  ")));
        self
    }

    pub(crate) fn print(self, out: Output) {
        if out.json {
            return self.values.iter().for_each(json);
        }
        self.lines.iter().for_each(|line| say(line.trim_end()));
    }
}

pub(crate) fn json(value: &impl Serialize) {
    write(serde_json::to_string(value).expect("results have only text for keys") + "\n");
}

/// One line of results.
pub(crate) fn say(line: impl Display) {
    write(printable(&line.to_string()) + "\n");
}

/// One line of remarks.
pub(crate) fn note(line: impl Display) {
    writeln!(io::stderr(), "{}", printable(&line.to_string())).ok();
}

/// Bytes of results, as they are.
pub(crate) fn write(bytes: impl AsRef<[u8]>) {
    if let Err(error) = io::stdout().write_all(bytes.as_ref()) {
        if error.kind() != io::ErrorKind::BrokenPipe {
            note(format_args!("error: the output cannot be written: {error}"));
        }
        std::process::exit(1);
    }
}

/// A cell that may be empty.
pub(crate) fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// `1 record`, `2 records`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A partner's text must not steer the terminal, or pass for a line of ours.
fn printable(text: &str) -> String {
    text.chars()
        .flat_map(|c| c.escape_default().filter(move |_| c.is_control()).chain((!c.is_control()).then_some(c)))
        .collect()
}
