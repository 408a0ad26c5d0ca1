//! Large trees of JSON take turns. That of a record with two million tiny values is over 100 MiB, and nothing tells
//! of it before the record is read.
//!
//! A job waits for the turn when it first needs it, and keeps it to its end. It takes no room after that, so the wait
//! always ends.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A tree takes up to 56 bytes for each value.
const FEW_VALUES: usize = 1 << 16;

static TURN: Mutex<()> = Mutex::new(());

enum Job {
    /// An async thread, which must not wait.
    None,
    Running,
    HasTurn(#[expect(dead_code, reason = "it is held to be dropped")] MutexGuard<'static, ()>),
}

thread_local! {
    static JOB: RefCell<Job> = const { RefCell::new(Job::None) };
}

/// At least as many as the values in this JSON text, but for its outermost.
pub(crate) fn values_in(text: &[u8]) -> usize {
    memchr::memchr3_iter(b',', b'[', b'{', text).count()
}

pub(crate) fn is_large(text: &[u8]) -> bool {
    text.len() > 2 * FEW_VALUES && values_in(text) > FEW_VALUES
}

/// Runs a job on a thread that may block.
pub(crate) fn in_turns<T>(job: impl FnOnce() -> T) -> T {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            JOB.set(Job::None);
        }
    }
    JOB.set(Job::Running);
    let _end = End;
    job()
}

/// To be called before this text's tree is built.
#[inline]
pub(crate) fn await_turn(text: &[u8]) {
    if is_large(text) && JOB.with_borrow(|job| matches!(job, Job::Running)) {
        JOB.set(Job::HasTurn(TURN.lock().unwrap_or_else(PoisonError::into_inner)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_keeps_the_turn_from_its_first_large_tree_to_its_end_even_if_it_panics() {
        let has_turn = || JOB.with_borrow(|job| matches!(job, Job::HasTurn(_)));
        let (dense, plain) = ("0,".repeat(2 * FEW_VALUES), "a".repeat(4 * FEW_VALUES));
        let after = |text: &str| {
            await_turn(text.as_bytes());
            has_turn()
        };
        assert!(!after(&dense));
        std::panic::catch_unwind(|| in_turns(|| assert!(!after(&dense)))).unwrap_err();
        assert_eq!(in_turns(|| [&plain, &dense, &dense, &plain].map(|text| after(text))), [false, true, true, true]);
        assert!(!has_turn());
    }
}
