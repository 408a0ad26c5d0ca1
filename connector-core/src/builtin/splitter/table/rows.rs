//! Rows that are no records.

use super::Row;

const DASHES: [char; 6] = ['-', '=', '_', '–', '—', '─'];

impl Row<'_> {
    /// A ruled line, the tags of the Humanitarian Exchange Language, or the `sep=` of a file that was joined on.
    pub(super) fn is_layout(&self) -> bool {
        let is_rule = |cell: &str| {
            cell.contains(DASHES) && cell.chars().all(|letter| DASHES.contains(&letter) || "+: ".contains(letter))
        };
        // `#AB` and `#ff0000` have the form of tags too, and `#adm1` is one.
        let is_word = |cell: &str| {
            let word = cell.strip_suffix(char::is_numeric).unwrap_or(cell);
            cell.contains('+')
                || self.cells.len() > 1
                    && word.len() > 2
                    && word[1..].bytes().all(|it| it.is_ascii_lowercase() || it == b'_')
        };
        let is_tags = self.texts().all(is_tag) && self.texts().any(is_word);
        self.fault.is_none() && (is_tags || self.texts().all(is_rule) || self.texts().eq(["sep="]))
    }

    pub(super) fn is_total(&self) -> bool {
        let mut cells = self.texts();
        let label = cells.next().unwrap_or_default().trim_end_matches(':');
        ["total", "totals", "grand total", "subtotal"].iter().any(|word| label.eq_ignore_ascii_case(word))
            && self.cells.len() > 1
            && cells.all(is_figure)
    }
}

/// As `#contact +name`.
fn is_tag(cell: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    cell.strip_prefix('#').is_some_and(|names| names.split('+').map(str::trim).all(is_name))
}

pub(super) fn is_figure(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && !cell.contains(|c: char| c.is_alphabetic() && c != 'T')
        && !cell.starts_with(['T', '_'])
}
