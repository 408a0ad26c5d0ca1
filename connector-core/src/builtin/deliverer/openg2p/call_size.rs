//! How many records a list may hold. The registry's work grows with the square of that, and it stores a call that
//! outlasts our time-out all the same.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const FIRST: usize = 200;

pub(super) struct CallSize(AtomicUsize);

impl CallSize {
    pub(super) fn new() -> Self {
        Self(AtomicUsize::new(FIRST))
    }

    pub(super) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// Aims at calls that take at most half of the time-out. Only a call that was `stored` shows what storing costs.
    pub(super) fn note(&self, records: usize, stored: bool, took: Duration, timeout: Duration) {
        if took > timeout / 2 {
            self.0.fetch_min(if stored { FIRST.max(records / 2) } else { FIRST }, Ordering::Relaxed);
        } else if stored && took < timeout / 8 {
            self.0.fetch_max(records * 2, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_while_four_times_the_cost_would_fit_in_half_the_time_out_and_falls_back_when_slow() {
        let size = CallSize::new();
        let after = |records, stored, seconds| {
            size.note(records, stored, Duration::from_secs(seconds), Duration::from_secs(32));
            size.get()
        };
        assert_eq!([after(200, false, 0), after(50, true, 0), after(200, true, 4)], [200; 3]);
        assert_eq!([after(200, true, 1), after(400, true, 3), after(800, true, 12)], [400, 800, 800]);
        assert_eq!([after(800, true, 17), after(400, false, 32)], [400, 200]);
    }
}
