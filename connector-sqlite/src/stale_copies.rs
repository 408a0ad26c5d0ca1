//! Finding the copies of rows that SQLite leaves behind.
//!
//! `secure_delete` zeroes a row when it is deleted. But when rows move to another page, the page that is rebuilt keeps
//! their old bytes in its unused middle. Only `VACUUM` clears those, and it holds up every writer, so we look first.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

/// The header of the database, which stands before that of its first page.
const FILE_HEADER: usize = 100;

pub(crate) struct StaleCopies {
    path: PathBuf,
    /// Never closed, since that would drop every lock that this process has on the database.
    file: Option<ManuallyDrop<File>>,
    /// Those of the people who were erased since the file was last seen to be clean.
    words: HashSet<String>,
}

impl StaleCopies {
    pub(crate) fn of(path: PathBuf) -> Self {
        Self { path, file: None, words: HashSet::new() }
    }

    pub(crate) fn watch_for(&mut self, words: &[String]) {
        // A shorter word would be found by chance.
        self.words.extend(words.iter().filter(|word| word.len() >= 4).cloned());
    }

    /// Whether any of the words is in the unused part of a page. The log must have been emptied into the file.
    ///
    /// The words are kept until the file is seen without them, so a `VACUUM` that fails is tried at the next scrub.
    pub(crate) fn are_left(&mut self) -> io::Result<bool> {
        if self.words.is_empty() {
            return Ok(false);
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(ManuallyDrop::new(File::open(&self.path)?)),
        };
        let mut pages = BufReader::with_capacity(1 << 20, &**file);
        let mut header = [0; FILE_HEADER];
        pages.rewind()?;
        pages.read_exact(&mut header)?;
        let mut page = vec![0; size_at(&header, 16).max(512)];
        // The first page has only the schema.
        pages.seek_relative((page.len() - FILE_HEADER) as i64)?;
        loop {
            match pages.read_exact(&mut page) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
                read => read?,
            }
            let unused = unused_part(&page).filter(|bytes| bytes.iter().any(u8::is_ascii_alphanumeric));
            let text = String::from_utf8_lossy(unused.unwrap_or_default()).to_lowercase();
            if !text.is_empty() && self.words.iter().any(|word| text.contains(word)) {
                return Ok(true);
            }
        }
        self.words.clear();
        Ok(false)
    }
}

/// Two bytes, in which 65,536 is written as 0 or 1.
fn size_at(bytes: &[u8], at: usize) -> usize {
    Some(usize::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]))).filter(|size| *size > 1).unwrap_or(1 << 16)
}

/// What lies between the cell pointers and the cells, if this is a page of a table or an index.
fn unused_part(page: &[u8]) -> Option<&[u8]> {
    let header = match page[0] {
        0x0a | 0x0d => 8,
        0x02 | 0x05 => 12,
        _ => return None,
    };
    page.get(header + 2 * usize::from(u16::from_be_bytes([page[3], page[4]]))..size_at(page, 5))
}
