//! Telling that a key is new without a look at the file, where each look costs a page once the index is large.

/// 4 MiB. It passes about one new key in a hundred at two million ids, and one in five at ten million.
const WORDS: usize = 1 << 19;

/// A Bloom filter, which is filled from the file a part at a time. It is never stored, so an erasure leaves no trace.
pub(super) struct Filter {
    words: Vec<u64>,
    /// It has every key of the file that is below this.
    pub(super) read_until: i64,
}

impl Default for Filter {
    fn default() -> Self {
        Self { words: vec![0; WORDS], read_until: i64::MIN }
    }
}

impl Filter {
    pub(super) fn add(&mut self, key: i64) {
        let (word, bits) = place(key);
        self.words[word] |= bits;
    }

    pub(super) fn may_have(&self, key: i64) -> bool {
        let (word, bits) = place(key);
        key >= self.read_until || self.words[word] & bits == bits
    }
}

/// A key is a part of a digest, so its own bits serve as hashes.
fn place(key: i64) -> (usize, u64) {
    (key as usize % WORDS, [24, 30, 36].into_iter().fold(0, |bits, from| bits | 1 << (key >> from & 63)))
}
