//! What one pipeline should hold, as a plain list. It shares no code with the product.

use connector_core::State;

/// How the receiver answers a call.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Takes,
    /// It refuses the record at this place, and takes the others or leaves them.
    Names {
        place: usize,
        takes_others: bool,
    },
    RefusesSome,
    RefusesUs,
    Away,
    Silent,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Item {
    /// `None` is a reject.
    pub(super) person: Option<u8>,
    pub(super) content: u8,
    /// When a record is retried or given up is the simulation's concern, so `Waiting` stands for `Failed` and `Dead` too.
    pub(super) state: State,
    /// The calls with it that did not deliver it, since it was last queued.
    pub(super) failures: u32,
}

#[derive(Default)]
pub(super) struct Oracle {
    /// In the order received.
    pub(super) items: Vec<Item>,
    pub(super) duplicates: u64,
    /// The calls that a dead or stalled worker has left on disk.
    pub(super) abandoned: Vec<Vec<usize>>,
}

impl Oracle {
    pub(super) fn push(&mut self, person: Option<u8>, content: u8) {
        let stands = |item: &&Item| item.person == person && item.state != State::Superseded;
        if person.is_some() && self.items.iter().rfind(stands).is_some_and(|latest| latest.content == content) {
            self.duplicates += 1;
        } else {
            self.add(person, content);
        }
    }

    fn add(&mut self, person: Option<u8>, content: u8) {
        self.items.push(Item { person, content, state: State::Waiting, failures: 0 });
    }

    fn relatives(&self, at: usize) -> impl Iterator<Item = usize> {
        (0..self.items.len()).filter(move |&other| other != at && self.items[other].person == self.items[at].person)
    }

    /// Panics unless the product may make a call with these records now.
    pub(super) fn check_call(&self, members: &[usize], in_order: bool) {
        assert!(members.is_sorted(), "a call is in the order received");
        for &at in members {
            assert_eq!(self.items[at].state, State::Waiting, "record {} is sent", at + 1);
            assert!(!self.relatives(at).any(|other| members.contains(&other)), "a call holds an id once");
            if self.items[at].failures > 0 {
                continue;
            }
            // One that has relatives may have to wait for them, and then others pass it.
            let passed = (0..at).find(|&earlier| {
                let item = &self.items[earlier];
                let has_turn = item.person == self.items[at].person || in_order && self.relatives(earlier).count() == 0;
                item.state == State::Waiting
                    && item.person.is_some()
                    && item.failures == 0
                    && !members.contains(&earlier)
                    && has_turn
            });
            assert_eq!(passed, None, "record {} goes out of turn", at + 1);
        }
    }

    pub(super) fn answer(&mut self, members: &[usize], answer: Answer) {
        for (nth, &at) in members.iter().enumerate() {
            match answer {
                Answer::Takes => self.deliver(at),
                Answer::Names { place, takes_others: true } if place != nth => self.deliver(at),
                _ => (self.items[at].state, self.items[at].failures) = (State::Waiting, self.items[at].failures + 1),
            }
        }
    }

    fn deliver(&mut self, at: usize) {
        self.items[at].state = State::Delivered;
        for earlier in self.relatives(at).filter(|&other| other < at).collect::<Vec<_>>() {
            if !self.items[earlier].state.is_settled() {
                self.items[earlier].state = State::Superseded;
            }
        }
    }

    pub(super) fn abandon(&mut self, members: Vec<usize>) {
        for &at in &members {
            assert_eq!(self.items[at].state, State::Waiting, "record {} is claimed", at + 1);
            self.items[at].state = State::Sending;
        }
        self.abandoned.push(members);
    }

    /// The next holder of the lease cannot know what became of abandoned calls.
    pub(super) fn recover(&mut self) {
        for members in std::mem::take(&mut self.abandoned) {
            self.answer(&members, Answer::Silent);
        }
    }

    pub(super) fn discard(&mut self, at: usize) {
        if self.items[at].state == State::Waiting {
            self.items[at].state = State::Discarded;
        }
    }

    /// Only an id's latest record is sent again.
    pub(super) fn replay(&mut self, at: usize) {
        let stands = |other: usize| !matches!(self.items[other].state, State::Discarded | State::Superseded);
        if self.relatives(at).any(|other| other > at && stands(other)) {
            return;
        }
        let item = &mut self.items[at];
        if item.state.is_settled() {
            let (person, content) = (item.person, item.content);
            self.add(person, content);
        } else {
            item.failures = 0;
        }
    }
}
