//! Finding records by the key of their external id.
//!
//! PostgreSQL has a plain index for that. On SQLite, each entry of an index on random keys would put a whole page in
//! the commit. So the first record of each id is only appended to a log, which each process mirrors in memory, and the
//! log is filed in one sorted pass when it is full. A search asks the mirror first and then the file, and so misses
//! nothing if the log is filed in between.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use bytes::Bytes;

use connector_core::Result;
use connector_core::model::RecordId;

use crate::db::{Dialect, Insert, Session, lock, row};

const MOST_LOGGED_KEYS: usize = 1 << 16;
/// Bounds what a process has to read when it starts.
const MOST_LOG_ROWS: usize = 1 << 13;

/// `connector_arrivals a`, to be searched by `a.id_key`. It lacks the records that [`IdIndex::logged`] returns.
pub(super) fn filed(dialect: Dialect) -> &'static str {
    dialect.pick(
        "(SELECT k.id_key, k.id, external_id, version, digest, payload, item FROM connector_id_keys k
          CROSS JOIN connector_arrivals WHERE connector_arrivals.id = k.id AND connector_arrivals.id_key = k.id_key) a",
        "connector_arrivals a",
    )
}

/// The key of a record's external id, and the record.
pub(crate) type KeyedRecord = (i64, RecordId);

#[derive(Default)]
pub(crate) struct IdIndex(Mutex<Mirror>);

/// Holds only what has been committed.
#[derive(Default)]
struct Mirror {
    records: HashMap<i64, RecordId>,
    rows: usize,
    last_row: i64,
}

impl IdIndex {
    /// The records under these keys that are not yet filed. Never call it after [`Self::log`] in one transaction.
    pub(super) async fn logged(&self, session: &Session<'_>, keys: &[i64]) -> Result<Vec<RecordId>> {
        if session.dialect() == Dialect::Postgres || keys.is_empty() {
            return Ok(Vec::new());
        }
        self.catch_up(session).await?;
        let mirror = lock(&self.0);
        Ok(keys.iter().filter_map(|key| mirror.records.get(key).copied()).collect())
    }

    async fn catch_up(&self, session: &Session<'_>) -> Result<()> {
        let sql = session.sql("SELECT id, entries FROM connector_id_log WHERE id > ? ORDER BY id");
        let sql = sql.bind(lock(&self.0).last_row);
        let rows: Vec<(i64, Bytes)> = session.all(sql).await?;
        let mut mirror = lock(&self.0);
        for (row, entries) in rows {
            mirror.take_in(row, &entries);
        }
        Ok(())
    }

    /// Files the log and empties it, so that a key can be [forgotten](forget). Nothing else may follow on `self`.
    pub(crate) async fn file_all(&self, session: &Session<'_>) -> Result<()> {
        if session.dialect() == Dialect::Postgres {
            return Ok(());
        }
        self.catch_up(session).await?;
        let logged = lock(&self.0).all().collect();
        file(session, logged).await?;
        session.script("DELETE FROM connector_id_log; INSERT INTO connector_id_log (entries) VALUES (x'')").await
    }

    /// Takes out the records from the one id to the other, which are about to be deleted. Nothing else may follow.
    pub(super) async fn unfile(&self, session: &Session<'_>, [first, last]: [RecordId; 2]) -> Result<()> {
        if session.dialect() == Dialect::Postgres {
            return Ok(());
        }
        self.file_all(session).await?;
        let sql = session.sql(
            "DELETE FROM connector_id_keys
             WHERE (id_key, id) IN (SELECT id_key, id FROM connector_arrivals WHERE id BETWEEN ? AND ?)",
        );
        session.run(sql.bind(first).bind(last)).await.map(drop)
    }

    /// Adds records that are each the first of their id. [`Self::logged`] must have run in this transaction.
    pub(crate) async fn log(&self, session: &Session<'_>, mut firsts: Vec<KeyedRecord>) -> Result<()> {
        if session.dialect() == Dialect::Postgres || firsts.is_empty() {
            return Ok(());
        }
        let (to_file, is_full) = lock(&self.0).overflow(&mut firsts);
        file(session, to_file).await?;
        if is_full {
            session.script("DELETE FROM connector_id_log").await?;
        } else if firsts.is_empty() {
            return Ok(());
        }
        let numbers = firsts.iter().flat_map(|(key, record)| [*key, record.as_i64()]);
        let append = session.sql("INSERT INTO connector_id_log (entries) VALUES (?)");
        session.run(append.bind(numbers.flat_map(i64::to_le_bytes).collect::<Vec<u8>>())).await.map(drop)
    }
}

impl Mirror {
    /// A row with no entries says that all before it have been filed.
    fn take_in(&mut self, row: i64, entries: &[u8]) {
        if row <= self.last_row {
            return;
        }
        if entries.is_empty() {
            self.records.clear();
            self.rows = 0;
        }
        for [key, record] in entries.as_chunks::<8>().0.as_chunks::<2>().0 {
            self.records.insert(i64::from_le_bytes(*key), RecordId::from_i64(i64::from_le_bytes(*record)));
        }
        self.rows += 1;
        self.last_row = row;
    }

    fn all(&self) -> impl Iterator<Item = KeyedRecord> {
        self.records.iter().map(|(&key, &record)| (key, record))
    }

    /// Takes out of `firsts` what the log cannot hold, and says whether that is everything, the log's own included.
    fn overflow(&self, firsts: &mut Vec<KeyedRecord>) -> (Vec<KeyedRecord>, bool) {
        if self.records.len() + firsts.len() > MOST_LOGGED_KEYS || self.rows >= MOST_LOG_ROWS {
            return (firsts.drain(..).chain(self.all()).collect(), true);
        }
        // Two ids may share a key.
        let mut seen = HashSet::with_capacity(firsts.len());
        let is_taken = |(key, _): &mut KeyedRecord| self.records.contains_key(key) || !seen.insert(*key);
        (firsts.extract_if(.., is_taken).collect(), false)
    }
}

/// Adds records to the file itself.
pub(crate) async fn file(session: &Session<'_>, mut records: Vec<KeyedRecord>) -> Result<()> {
    if session.dialect() == Dialect::Postgres {
        return Ok(());
    }
    records.sort_unstable();
    for some in records.chunks(4096) {
        let rows = some.iter().map(|&(key, record)| row![key, record]);
        Insert::into("connector_id_keys (id_key, id)").with(rows).flush(session, "ON CONFLICT DO NOTHING").await?;
    }
    Ok(())
}

/// Takes these keys out of the file, since each is a part of an id's plain digest.
pub(crate) async fn forget(session: &Session<'_>, keys: impl Iterator<Item = i64>) -> Result<()> {
    if session.dialect() == Dialect::Postgres {
        return Ok(());
    }
    session.run(session.sql("DELETE FROM connector_id_keys WHERE id_key").one_of(keys)).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_two_ids_share_is_logged_once_and_filed_otherwise() {
        let keyed = |key, record| (key, RecordId::from_i64(record));
        let mut mirror = Mirror::default();
        mirror.take_in(1, [7i64.to_le_bytes(), 1i64.to_le_bytes()].as_flattened());
        let mut firsts = vec![keyed(7, 2), keyed(8, 3), keyed(8, 4)];
        assert!(mirror.overflow(&mut firsts) == (vec![keyed(7, 2), keyed(8, 4)], false));
        assert!(firsts == [keyed(8, 3)]);
    }
}
