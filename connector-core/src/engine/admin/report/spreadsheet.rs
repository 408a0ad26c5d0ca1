//! A report's lines as CSV that a spreadsheet neither computes nor alters.

use super::Line;
use crate::encoding::BOM;
use crate::{Error, Result};

/// Longer numbers are shown with an exponent, and then saved so.
const MOST_DIGITS: usize = 11;
/// The words that a spreadsheet reads as part of a number, a date or a time, by their first three letters.
const FIGURE_WORDS: [&str; 15] =
    ["e", "am", "pm", "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

pub(crate) fn rows(lines: Vec<Line>, first: bool) -> Result<Vec<u8>> {
    let start = if first { header()? } else { Vec::new() };
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(start);
    for mut line in lines {
        let Line { run, external_id, error, correlation_id, mapping_profile, decision, endpoint, .. } = &mut line;
        let optional = [run, external_id, error, correlation_id, mapping_profile, decision];
        for cell in optional.into_iter().flatten().chain([endpoint]).filter(|cell| would_change(cell)) {
            cell.insert(0, '\'');
        }
        writer.serialize(line).map_err(unwritable)?;
    }
    writer.into_inner().map_err(unwritable)
}

/// The writer makes a header only above a line, and a report may have none.
fn header() -> Result<Vec<u8>> {
    // Without the mark, spreadsheets read the file in the local code page.
    let mut writer = csv::Writer::from_writer(BOM.to_vec());
    writer.serialize(Line::default()).map_err(unwritable)?;
    let text = writer.into_inner().map_err(unwritable)?;
    Ok(text.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default().to_vec())
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::internal(error)
}

fn would_change(cell: &str) -> bool {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r', '\'']);
    let is_truth = ["true", "false"].iter().any(|word| cell.trim().eq_ignore_ascii_case(word));
    let mut words = cell.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_figure = cell.contains(|c: char| c.is_ascii_digit())
        && words.all(|word| FIGURE_WORDS.iter().any(|it| word.get(..3).unwrap_or(word).eq_ignore_ascii_case(it)));
    let survives = cell.len() <= MOST_DIGITS && !cell.starts_with('0') && cell.bytes().all(|it| it.is_ascii_digit());
    is_formula || is_truth || is_figure && !survives
}
