//! The zip archive that a workbook is.

use std::io::{self, Cursor, Read as _, Write};

use zip::{CompressionMethod, ZipArchive, ZipReadOptions, ZipWriter};

use crate::{Error, Result};

/// A workbook may unpack to this many times the payload limit. Its sheets are read as a stream.
const GROWTH: u64 = 8;
/// Any other part is held in memory, and may unpack to this many times the limit.
const PART_GROWTH: u64 = 2;
/// A style takes a hundred times more memory than text.
const MOST_STYLE_BYTES: u64 = 4 << 20;

pub(super) struct Archive {
    /// Packed again, with plain names and headers.
    pub(super) bytes: Vec<u8>,
    /// Its writer asks whoever opens it to calculate every formula.
    pub(super) asks_to_calculate: bool,
}

impl Archive {
    /// Unpacks to nowhere first, because the sizes that an archive declares may be false.
    pub(super) fn open(body: &[u8], limit: u64, room: u64) -> Result<Self> {
        let mut archive = ZipArchive::new(Cursor::new(body)).map_err(damaged)?;
        let names =
            Vec::from_iter(archive.file_names_raw().map(|name| String::from_utf8_lossy(name).replace('\\', "/")));
        let root = root_of(&names)?;
        let mut left = limit.saturating_mul(GROWTH).min(room);
        let mut book = Vec::new();
        let mut packed = ZipWriter::new(Cursor::new(Vec::new()));
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.ends_with('/')) {
            let name = name.strip_prefix(root).unwrap_or(name);
            let lowered = name.to_ascii_lowercase();
            let most = left.min(match &lowered {
                name if name.contains("styles") => MOST_STYLE_BYTES,
                name if name.contains("worksheets") && !name.contains("strings") && !is_book(name) => left,
                _ => limit.saturating_mul(PART_GROWTH),
            });
            let sink: &mut dyn Write = if is_book(&lowered) { &mut book } else { &mut io::sink() };
            left -= unpack(&mut archive, index, most, sink)?;
            packed.raw_copy_file_rename(archive.by_index_raw(index).map_err(damaged)?, name).map_err(damaged)?;
        }
        let flag = regex::bytes::Regex::new(r#"fullCalcOnLoad\s*=\s*["'](1|true)"#).expect("the pattern is valid");
        Ok(Self { bytes: packed.finish().map_err(damaged)?.into_inner(), asks_to_calculate: flag.is_match(&book) })
    }
}

/// Returns the part's size.
fn unpack(archive: &mut ZipArchive<Cursor<&[u8]>>, index: usize, most: u64, sink: &mut dyn Write) -> Result<u64> {
    let method = archive.by_index_raw(index).map_err(damaged)?.compression();
    if ![CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&method) {
        return Err(Error::invalid("the workbook is zipped by a method other than deflate; save it again as .xlsx"));
    }
    // Writers that stream do not always say the same in a part's two headers.
    let options = ZipReadOptions::new().enforce_header_consistency(false);
    let part = archive.by_index_with_options(index, options).map_err(damaged)?;
    let size = io::copy(&mut part.take(most.saturating_add(1)), sink).map_err(damaged)?;
    if size > most {
        return Err(Error::too_large("the workbook unpacks to more than the limit; save the sheet as CSV"));
    }
    Ok(size)
}

fn is_book(name: &str) -> bool {
    name.ends_with(".xml") && name.rsplit('/').next().is_some_and(|file| file.starts_with("workbook"))
}

/// What stands before each name, such as a slash or a folder. An archive of another sort is refused by name.
fn root_of(names: &[String]) -> Result<&str> {
    const START: &str = "_rels/.rels";
    let has = |end: &str| names.iter().any(|name| name.to_ascii_lowercase().ends_with(end));
    let roots = names.iter().filter(|name| name.to_ascii_lowercase().ends_with(START));
    let root = roots.map(|name| &name[..name.len() - START.len()]).min_by_key(|root| root.len());
    Err(Error::invalid(match root {
        _ if has("workbook.bin") => "the body is a binary .xlsb workbook; save it as .xlsx or CSV",
        Some(_) if has("word/document.xml") || has("ppt/presentation.xml") => {
            "the body is a Word or PowerPoint document; save its table as .xlsx or CSV"
        }
        Some(root) => return Ok(root),
        None if has("content.xml") => "the body is an OpenDocument file, such as .ods; save it as .xlsx or CSV",
        None => "the body is a zip archive, and no workbook; unpack it, and send each file",
    }))
}

/// The reader's own message is left out, because it may quote a cell.
pub(super) fn damaged<E>(_: E) -> Error {
    Error::invalid("the body is not an xlsx workbook, or is damaged; save it again as .xlsx or CSV")
}
