//! Finding the copies of rows that SQLite leaves behind.
//!
//! `secure_delete` zeroes a row when it is deleted. But when rows move to another page, the page that is rebuilt keeps
//! their old bytes in its unused middle. `VACUUM` would clear those, but it holds up every writer while it copies the
//! whole database. So we find the pages, and zero their unused middles in the file, while nobody else can write to it.

use std::collections::HashSet;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use tokio::sync::Mutex as AsyncMutex;

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::{BlockingConnection, Connections, lock};

use crate::driver::number;
use crate::file::DatabaseFile;
use crate::log::{self, LogFile};

/// With more pages, one that goes on from a long row could start as a table's page does.
const MOST_PAGES: i64 = 1 << 25;
const PAGES_A_PAUSE: usize = 2000;
/// A round fails if another process writes at the wrong moment.
const MOST_ROUNDS: usize = 20;
/// The header of the database, which stands before that of its first page.
const FILE_HEADER: usize = 100;

/// Where a page starts in the file, and its size.
type Page = (u64, usize);

pub(crate) struct StaleCopies {
    file: Arc<DatabaseFile>,
    clearing: AsyncMutex<()>,
    /// Those of the people who were erased since the file was last seen to be clean.
    words: Mutex<HashSet<String>>,
}

impl StaleCopies {
    pub(crate) fn of(file: Arc<DatabaseFile>) -> Self {
        Self { file, clearing: AsyncMutex::default(), words: Mutex::default() }
    }

    pub(crate) fn watch_for(&self, words: &[String]) {
        // A shorter word would be found by chance.
        lock(&self.words).extend(words.iter().filter(|word| word.len() >= 4).cloned());
    }

    /// The words are kept until the file is seen without them, so what fails is tried again at the next scrub.
    pub(crate) async fn clear(&self, connections: &Connections, log: &LogFile) -> Result<()> {
        let _alone = self.clearing.lock().await;
        let words = Arc::new(lock(&self.words).clone());
        for _ in 0..MOST_ROUNDS {
            log::empty(connections).await?;
            if words.is_empty() {
                return Ok(());
            }
            let (file, wanted) = (self.file.clone(), words.clone());
            let looked = tokio::task::spawn_blocking(move || find(&file, &wanted)).await;
            let found = looked.unwrap_or_else(|stopped| Err(stopped.into())).map_err(unreachable_file)?;
            if found.is_empty() {
                lock(&self.words).retain(|word| !words.contains(word));
                return Ok(());
            }
            for pages in found.chunks(PAGES_A_PAUSE) {
                let (pages, log, file) = (pages.to_vec(), log.clone(), self.file.clone());
                connections.on_writer(move |writer| zero_unseen(writer, &log, &file, &pages)).await?;
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "the database is too busy for wiped data to be cleared; try again"))
    }
}

/// Does nothing unless the file has the newest form of every page.
fn zero_unseen(writer: &dyn BlockingConnection, log: &LogFile, file: &DatabaseFile, pages: &[Page]) -> Result<()> {
    // `auto_vacuum` adds pages of a sort that cannot be told by their start.
    if number(writer, "PRAGMA auto_vacuum")? != Some(0) || number(writer, "PRAGMA page_count")? >= Some(MOST_PAGES) {
        // The copy that it makes could be too large for memory.
        return writer.script("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY");
    }
    log::try_to_empty_on(writer)?;
    writer.script("BEGIN IMMEDIATE")?;
    if log.size() > 0 {
        return writer.script("ROLLBACK");
    }
    zero(file, pages).map_err(unreachable_file)?;
    // A cached page would bring its old bytes back. Other connections drop theirs when they see a commit.
    let version = number(writer, "PRAGMA user_version")?.unwrap_or(0);
    writer.script(&format!("PRAGMA shrink_memory; PRAGMA user_version = {version}; COMMIT"))
}

fn unreachable_file(error: io::Error) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the database's file cannot be searched and cleared: {error}"))
}

/// The pages that have one of the words in their unused part.
fn find(file: &DatabaseFile, words: &HashSet<String>) -> io::Result<Vec<Page>> {
    let (file, _position) = file.take()?;
    let mut pages = BufReader::with_capacity(1 << 20, file);
    let mut header = [0; FILE_HEADER];
    pages.rewind()?;
    pages.read_exact(&mut header)?;
    let size = size_at(&header, 16).max(512);
    let mut page = vec![0; size];
    let mut found = Vec::new();
    // The first page has only the schema.
    pages.seek_relative((size - FILE_HEADER) as i64)?;
    for start in (size as u64..).step_by(size) {
        match pages.read_exact(&mut page) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            read => read?,
        }
        let unused = Some(&page[unused_part(&page)]).filter(|bytes| bytes.iter().any(u8::is_ascii_alphanumeric));
        let text = String::from_utf8_lossy(unused.unwrap_or_default()).to_lowercase();
        found.extend((!text.is_empty() && words.iter().any(|word| text.contains(word))).then_some((start, size)));
    }
    Ok(found)
}

/// Reads each page again, since it may have changed.
fn zero(file: &DatabaseFile, pages: &[Page]) -> io::Result<()> {
    let (mut file, _position) = file.take()?;
    for &(start, size) in pages {
        let mut page = vec![0; size];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut page)?;
        let unused = unused_part(&page);
        file.seek(SeekFrom::Start(start + unused.start as u64))?;
        file.write_all(&vec![0; unused.len()])?;
    }
    file.sync_data()
}

/// Two bytes, in which 65,536 is written as 0 or 1.
fn size_at(bytes: &[u8], at: usize) -> usize {
    Some(usize::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]))).filter(|size| *size > 1).unwrap_or(1 << 16)
}

/// What lies between the cell pointers and the cells. It is empty unless this is a page of a table or an index.
fn unused_part(page: &[u8]) -> Range<usize> {
    let header = match page[0] {
        0x0a | 0x0d => 8,
        0x02 | 0x05 => 12,
        _ => return 0..0,
    };
    let unused = header + 2 * usize::from(u16::from_be_bytes([page[3], page[4]]))..size_at(page, 5);
    if page.get(unused.clone()).is_some() { unused } else { 0..0 }
}
