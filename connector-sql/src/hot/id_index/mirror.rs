//! A process's copy of the log of keys.
//!
//! A row of the log is one of three things: keys, each with its record; one byte, which says that this slice of the
//! keys has been filed; or nothing, which says that the rows before it no longer count.

use std::cmp::Reverse;
use std::collections::HashMap;

use connector_core::model::RecordId;

use super::KeyedRecord;
use super::filter::Filter;

const SLICES: usize = 64;
/// One slice is filed for each so many keys, which is then about what it holds.
const KEYS_A_SLICE: usize = 3000;
/// Or for each so many rows, which bounds what a process has to read when it starts.
const ROWS_A_SLICE: usize = 128;

/// Holds only what has been committed.
pub(super) struct Mirror {
    slices: [Slice; SLICES],
    pub(super) filter: Filter,
    pub(super) last_row: i64,
    /// These have come since a slice was filed.
    new_keys: usize,
    new_rows: usize,
}

/// The records whose keys start with the same bits, and so lie together in the file.
#[derive(Default)]
struct Slice {
    records: HashMap<i64, RecordId>,
    /// The rows before this one have nothing that it needs.
    filed_at: i64,
}

/// What a commit is to file.
pub(super) struct Due {
    pub(super) slices: Vec<u8>,
    pub(super) records: Vec<KeyedRecord>,
    /// The rows before this one can then go.
    pub(super) first_needed: i64,
}

impl Default for Mirror {
    fn default() -> Self {
        let slices = std::array::from_fn(|_| Slice::default());
        Self { slices, filter: Filter::default(), last_row: 0, new_keys: 0, new_rows: 0 }
    }
}

impl Mirror {
    pub(super) fn take_in(&mut self, row: i64, entries: &[u8]) {
        if row <= self.last_row {
            return;
        }
        // Either way, the file may have keys that we never saw in the log.
        if entries.is_empty() || row != self.last_row + 1 {
            self.filter.read_until = i64::MIN;
        }
        let emptied = || Slice { filed_at: row, ..Slice::default() };
        match entries {
            [] => self.slices.fill_with(emptied),
            [slice] => {
                self.slices[usize::from(*slice) % SLICES] = emptied();
                (self.new_keys, self.new_rows) = (0, 0);
            }
            _ => self.new_rows += 1,
        }
        for [key, record] in entries.as_chunks::<8>().0.as_chunks::<2>().0 {
            let key = i64::from_le_bytes(*key);
            self.slices[slice_of(key)].records.insert(key, RecordId::from_i64(i64::from_le_bytes(*record)));
            self.filter.add(key);
            self.new_keys += 1;
        }
        self.last_row = row;
    }

    pub(super) fn get(&self, key: i64) -> Option<RecordId> {
        self.filter.may_have(key).then(|| self.slices[slice_of(key)].records.get(&key).copied())?
    }

    pub(super) fn all(&self) -> impl Iterator<Item = KeyedRecord> {
        self.slices.iter().flat_map(Slice::all)
    }

    /// Takes out of `firsts` those that the log cannot hold, because two ids share a key.
    pub(super) fn take_shared(&self, firsts: &mut Vec<KeyedRecord>) -> Vec<KeyedRecord> {
        firsts.sort_unstable();
        let mut last = None;
        firsts.extract_if(.., |(key, _)| last.replace(*key) == Some(*key) || self.get(*key).is_some()).collect()
    }

    /// The slices that have waited longest, if it is time, before so many more keys are logged.
    pub(super) fn due(&self, more: usize) -> Option<Due> {
        if self.new_keys + more < KEYS_A_SLICE && self.new_rows < ROWS_A_SLICE {
            return None;
        }
        let slice = |nth: &u8| &self.slices[usize::from(*nth)];
        let mut slices = Vec::from_iter(0..SLICES as u8);
        slices.sort_unstable_by_key(|nth| (slice(nth).filed_at, Reverse(slice(nth).records.len())));
        let later = slices.split_off((more / KEYS_A_SLICE).clamp(1, SLICES - 1));
        let records = slices.iter().map(slice).flat_map(Slice::all).collect();
        Some(Due { slices, records, first_needed: slice(&later[0]).filed_at })
    }
}

impl Slice {
    fn all(&self) -> impl Iterator<Item = KeyedRecord> {
        self.records.iter().map(|(&key, &record)| (key, record))
    }
}

fn slice_of(key: i64) -> usize {
    (key.cast_unsigned() >> (i64::BITS - SLICES.ilog2())) as usize
}

/// The row that holds these.
pub(super) fn entries(records: &[KeyedRecord]) -> Vec<u8> {
    records.iter().flat_map(|(key, record)| [*key, record.as_i64()]).flat_map(i64::to_le_bytes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keyed(key: i64, record: i64) -> KeyedRecord {
        (key, RecordId::from_i64(record))
    }

    #[test]
    fn a_key_that_two_ids_share_is_logged_once_and_filed_otherwise() {
        let mut mirror = Mirror::default();
        mirror.take_in(1, &entries(&[keyed(7, 1)]));
        let mut firsts = vec![keyed(8, 3), keyed(7, 2), keyed(8, 4)];
        assert!(mirror.take_shared(&mut firsts) == [keyed(7, 2), keyed(8, 4)]);
        assert!(firsts == [keyed(8, 3)]);
    }

    #[test]
    fn every_key_is_filed_or_in_the_rows_that_are_kept_and_neither_a_filing_nor_the_log_grows() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut mirror, mut log) = (Mirror::default(), Vec::<(i64, Vec<u8>)>::new());
        let (mut given, mut filed) = (Vec::new(), Vec::new());
        for _ in 0..400 {
            let count = [1, 100, 800, 4000][random.usize(..4)];
            let firsts = Vec::from_iter((0..count).map(|_| keyed(random.i64(..), 1)));
            let mut rows = Vec::new();
            if let Some(due) = mirror.due(count) {
                assert!(due.records.len() < 3 * KEYS_A_SLICE);
                filed.extend(due.records);
                log.retain(|(row, _)| *row >= due.first_needed);
                rows.extend(due.slices.into_iter().map(|slice| vec![slice]));
            }
            for row in rows.into_iter().chain([entries(&firsts)]) {
                mirror.take_in(mirror.last_row + 1, &row);
                log.push((mirror.last_row, row));
            }
            given.extend(firsts);
        }
        let mut started_later = Mirror::default();
        log.iter().for_each(|(row, entries)| started_later.take_in(*row, entries));
        assert!(log.len() < 300 && started_later.all().count() == mirror.all().count());
        filed.extend(started_later.all());
        filed.sort_unstable();
        given.sort_unstable();
        assert!(filed == given);
    }
}
