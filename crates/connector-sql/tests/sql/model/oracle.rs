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
    /// When a failed record is due is not modelled, so `Waiting` stands for `Failed` too.
    pub(super) state: State,
    pub(super) attempts: u32,
    /// It has been in a call since it was last queued.
    tried: bool,
}

#[derive(Default)]
pub(super) struct Oracle {
    /// In the order received.
    pub(super) items: Vec<Item>,
    pub(super) duplicates: u64,
    pub(super) max_attempts: u32,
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
        let state = if person.is_some() { State::Waiting } else { State::Dead };
        self.items.push(Item { person, content, state, attempts: 0, tried: false });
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
            if self.items[at].tried {
                continue;
            }
            // One that has relatives may have to wait for them, and then others pass it.
            let passed = (0..at).find(|&earlier| {
                let item = &self.items[earlier];
                let has_turn = item.person == self.items[at].person || in_order && self.relatives(earlier).count() == 0;
                item.state == State::Waiting && !item.tried && !members.contains(&earlier) && has_turn
            });
            assert_eq!(passed, None, "record {} goes out of turn", at + 1);
        }
    }

    pub(super) fn answer(&mut self, members: &[usize], answer: Answer) {
        let alone = members.len() == 1;
        for (nth, &at) in members.iter().enumerate() {
            self.items[at].tried = true;
            match answer {
                Answer::Names { place, .. } if place == nth => self.spend(at, true),
                Answer::Takes | Answer::Names { takes_others: true, .. } => self.deliver(at),
                Answer::RefusesSome if alone => self.spend(at, true),
                Answer::RefusesUs => self.spend(at, true),
                Answer::Silent => self.spend(at, alone),
                Answer::Names { .. } | Answer::RefusesSome | Answer::Away => {}
            }
        }
    }

    fn spend(&mut self, at: usize, may_die: bool) {
        let item = &mut self.items[at];
        item.attempts += 1;
        item.state = if may_die && item.attempts >= self.max_attempts { State::Dead } else { State::Waiting };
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
        if matches!(self.items[at].state, State::Waiting | State::Dead) {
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
            (item.state, item.attempts, item.tried) = (State::Waiting, 0, false);
        }
    }
}
