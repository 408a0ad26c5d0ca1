//! Finding records by the key of their external id.
//!
//! PostgreSQL has a plain index for that. On SQLite, each entry of an index on random keys would put a whole page in
//! the commit. So the first record of each id is only appended to a log, which each process mirrors in memory, and the
//! log is filed a slice of the keys at a time. A search asks the mirror first and then the file, and so misses nothing
//! if a slice is filed in between.

mod filter;
mod mirror;

use std::sync::Mutex;

use bytes::Bytes;

use connector_core::Result;
use connector_core::model::RecordId;

use self::mirror::{Due, Mirror, entries};
use crate::db::{Dialect, Insert, Session, lock, row};

/// For each key that is asked about, the filter reads so many more from the file, until it has them all.
const READ_A_KEY: usize = 64;
const MOST_READ: usize = 1 << 16;

/// `connector_arrivals a`, to be searched by `a.id_key`. It lacks the records that [`IdIndex::logged`] returns.
pub(super) fn filed(dialect: Dialect) -> &'static str {
    dialect.pick(
        "(SELECT k.id_key, k.id, external_id, version, digest, payload, item, traits FROM connector_id_keys k
          CROSS JOIN connector_arrivals WHERE connector_arrivals.id = k.id AND connector_arrivals.id_key = k.id_key) a",
        "connector_arrivals a",
    )
}

/// The key of a record's external id, and the record.
pub(crate) type KeyedRecord = (i64, RecordId);

#[derive(Default)]
pub(crate) struct IdIndex(Mutex<Mirror>);

impl IdIndex {
    /// The records under these keys that are not yet filed. Never call it after [`Self::log`] in one transaction.
    pub(super) async fn logged(&self, session: &Session<'_>, keys: &[i64]) -> Result<Vec<RecordId>> {
        if session.dialect() == Dialect::Postgres || keys.is_empty() {
            return Ok(Vec::new());
        }
        self.catch_up(session).await?;
        let mirror = lock(&self.0);
        Ok(keys.iter().filter_map(|key| mirror.get(*key)).collect())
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

    /// Leaves out keys that are not in the file. [`Self::logged`] must have run in this transaction, which writes.
    pub(super) async fn keep_filed(&self, session: &Session<'_>, keys: &mut Vec<i64>) -> Result<()> {
        if session.dialect() == Dialect::Postgres || keys.is_empty() {
            return Ok(());
        }
        let from = lock(&self.0).filter.read_until;
        if from < i64::MAX {
            let most = (keys.len() * READ_A_KEY).min(MOST_READ);
            let sql = session.sql("SELECT id_key FROM connector_id_keys WHERE id_key >= ? ORDER BY id_key LIMIT ?");
            let read: Vec<i64> = session.all(sql.bind(from).bind(most)).await?;
            let filter = &mut lock(&self.0).filter;
            read.iter().for_each(|key| filter.add(*key));
            filter.read_until = read.get(most - 1).map_or(i64::MAX, |last| last.saturating_add(1));
        }
        let mirror = lock(&self.0);
        keys.retain(|key| mirror.filter.may_have(*key));
        Ok(())
    }

    /// Writes the log afresh without these records. Nothing else may follow on `self`.
    ///
    /// Only a transaction that calls this may [file](file) a record whose key has never been logged.
    pub(crate) async fn unlog(&self, session: &Session<'_>, goes: impl Fn(KeyedRecord) -> bool) -> Result<()> {
        if session.dialect() == Dialect::Postgres {
            return Ok(());
        }
        self.catch_up(session).await?;
        let kept = Vec::from_iter(lock(&self.0).all().filter(|logged| !goes(*logged)));
        session.script("DELETE FROM connector_id_log").await?;
        append(session, [Vec::new(), entries(&kept)]).await
    }

    /// Takes out the records from the one id to the other, which are about to be deleted. Nothing else may follow.
    pub(super) async fn unfile(&self, session: &Session<'_>, [first, last]: [RecordId; 2]) -> Result<()> {
        if session.dialect() == Dialect::Postgres {
            return Ok(());
        }
        self.unlog(session, |(_, record)| (first..=last).contains(&record)).await?;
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
        let shared = lock(&self.0).take_shared(&mut firsts);
        file(session, shared).await?;
        let due = lock(&self.0).due(firsts.len());
        if let Some(Due { slices, records, first_needed }) = due {
            file(session, records).await?;
            session.run(session.sql("DELETE FROM connector_id_log WHERE id < ?").bind(first_needed)).await?;
            append(session, slices.into_iter().map(|slice| vec![slice])).await?;
        }
        append(session, (!firsts.is_empty()).then(|| entries(&firsts))).await
    }
}

async fn append(session: &Session<'_>, rows: impl IntoIterator<Item = Vec<u8>>) -> Result<()> {
    for row in rows {
        session.run(session.sql("INSERT INTO connector_id_log (entries) VALUES (?)").bind(row)).await?;
    }
    Ok(())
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

/// Takes these keys out of the file, since each is a part of an id's plain digest. See [`IdIndex::unlog`] too.
pub(crate) async fn forget(session: &Session<'_>, keys: impl Iterator<Item = i64>) -> Result<()> {
    if session.dialect() == Dialect::Postgres {
        return Ok(());
    }
    session.run(session.sql("DELETE FROM connector_id_keys WHERE id_key").one_of(keys)).await.map(drop)
}
