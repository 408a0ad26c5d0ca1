//! Rows that are no records.

use super::Row;

impl Row<'_> {
    /// A ruled line, or the tags of the Humanitarian Exchange Language.
    pub(super) fn is_layout(&self) -> bool {
        let is_rule = |cell: &str| cell.contains(['-', '=']) && cell.bytes().all(|byte| b"-=+: ".contains(&byte));
        // `#A12` and `#ff0000` have the form of tags too.
        let is_word = |cell: &str| cell.contains('+') || self.cells.len() > 1 && !cell.contains(char::is_numeric);
        self.fault.is_none() && (self.texts().all(is_rule) || self.texts().all(is_tag) && self.texts().any(is_word))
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
            && name.trim_end().bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    cell.strip_prefix('#').is_some_and(|names| names.split('+').all(is_name))
}

pub(super) fn is_figure(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
        && !cell.contains(|c: char| c.is_alphabetic() && c != 'T')
        && !cell.starts_with(['T', '_'])
}
