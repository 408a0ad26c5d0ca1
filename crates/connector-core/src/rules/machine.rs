//! The life of one record.

use std::time::Duration;

use super::doubled;
use crate::model::{Category, DeliverySpec, Record, State};

/// All of a record that the machine reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) state: State,
    pub(crate) attempts: u32,
    pub(crate) in_doubt: bool,
}

impl From<&Record> for Standing {
    fn from(record: &Record) -> Self {
        Self { state: record.state, attempts: record.attempts, in_doubt: record.in_doubt }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Event {
    /// A decision lets an export leave.
    Release,
    /// An export has no decision for its present content.
    Hold,
    /// It is put in a call, or in one half of a refused call.
    Claim,
    /// It maps to what was last delivered for its id.
    Unchanged,
    /// Its mapping or its schema failed, before any call.
    Unfit(Category),
    Delivered,
    /// Its call did not arrive, was never begun, or was turned down for another record's sake.
    NotTaken,
    /// Its call may or may not have taken effect.
    Unknown {
        alone: bool,
    },
    Refused(Category),
    /// An operator puts it back in the queue; `hold` if it needs a decision first.
    Replay {
        hold: bool,
    },
    /// A reject's replay fails again, perhaps for another reason.
    Amend,
    Supersede,
    Discard,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct RetryPolicy {
    pub(crate) max_attempts: u32,
    pub(crate) retry_delay: Duration,
}

impl From<&DeliverySpec> for RetryPolicy {
    fn from(delivery: &DeliverySpec) -> Self {
        Self { max_attempts: delivery.max_attempts, retry_delay: delivery.retry_delay.0 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Change {
    pub(crate) to: Standing,
    /// Set when an attempt is spent.
    pub(crate) category: Option<Category>,
    /// Set when it becomes `failed`: how long until it is due, before jitter.
    pub(crate) delay: Option<Duration>,
}

/// What an event does to a record, or `None` if it cannot happen in that state.
pub(crate) fn next(from: Standing, event: Event, policy: RetryPolicy) -> Option<Change> {
    use State::{Dead, Delivered, Discarded, Failed, Held, Sending, Superseded, Waiting};

    let change = |to| Change { to, category: None, delay: None };
    let to = |state| change(Standing { state, in_doubt: false, ..from });
    let spend = |category, may_die: bool| {
        let attempts = from.attempts.saturating_add(1);
        let dies = may_die && attempts >= policy.max_attempts;
        Change {
            to: Standing { state: if dies { Dead } else { Failed }, attempts, in_doubt: false },
            category: Some(category),
            delay: (!dies).then(|| doubled(policy.retry_delay, from.attempts)),
        }
    };
    Some(match (from.state, event) {
        (Held, Event::Release) => to(Waiting),
        (Waiting | Failed, Event::Hold) => to(Held),
        (Waiting | Failed | Sending, Event::Claim) => change(Standing { state: Sending, ..from }),
        (Waiting | Failed, Event::Unchanged) | (Sending, Event::Delivered) => to(Delivered),
        (Waiting | Failed, Event::Unfit(category)) | (Sending, Event::Refused(category)) => spend(category, true),
        (Sending, Event::NotTaken) => change(Standing { state: Waiting, ..from }),
        (Sending, Event::Unknown { alone }) => {
            let mut spent = spend(Category::Transient, alone);
            if from.attempts == 0 && spent.to.state == Failed {
                spent.to.in_doubt = true;
                spent.delay = Some(Duration::ZERO);
            }
            spent
        }
        (Failed | Dead, Event::Replay { hold }) => {
            change(Standing { state: if hold { Held } else { Waiting }, attempts: 0, in_doubt: false })
        }
        (Dead, Event::Amend) => change(from),
        (Held | Waiting | Failed | Dead, Event::Supersede) => to(Superseded),
        (Held | Waiting | Failed | Dead, Event::Discard) => to(Discarded),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: RetryPolicy = RetryPolicy { max_attempts: 3, retry_delay: Duration::from_secs(5) };

    fn after(state: State, attempts: u32, event: Event) -> Change {
        next(Standing { state, attempts, in_doubt: false }, event, POLICY).unwrap()
    }

    #[test]
    fn every_pair_of_state_and_event_leads_where_the_table_says() {
        // A column for each state, in the order of `State::ALL`; `-` cannot happen.
        let table = [
            (Event::Release, "waiting - - - - - - -"),
            (Event::Hold, "- held - held - - - -"),
            (Event::Claim, "- sending sending sending - - - -"),
            (Event::Unchanged, "- delivered - delivered - - - -"),
            (Event::Unfit(Category::Validation), "- failed - failed - - - -"),
            (Event::Delivered, "- - delivered - - - - -"),
            (Event::NotTaken, "- - waiting - - - - -"),
            (Event::Unknown { alone: true }, "- - failed - - - - -"),
            (Event::Unknown { alone: false }, "- - failed - - - - -"),
            (Event::Refused(Category::Permanent), "- - failed - - - - -"),
            (Event::Replay { hold: false }, "- - - waiting waiting - - -"),
            (Event::Replay { hold: true }, "- - - held held - - -"),
            (Event::Amend, "- - - - dead - - -"),
            (Event::Supersede, "superseded superseded - superseded superseded - - -"),
            (Event::Discard, "discarded discarded - discarded discarded - - -"),
        ];
        for (event, expected) in table {
            let outcome = |&state| next(Standing { state, attempts: 1, in_doubt: false }, event, POLICY);
            let row: Vec<_> =
                State::ALL.iter().map(outcome).map(|to| to.map_or("-", |it| it.to.state.as_str())).collect();
            assert_eq!(row.join(" "), expected, "{event:?}");
        }
    }

    #[test]
    fn the_last_attempt_ends_in_the_dead_letter_queue() {
        let refused = Event::Refused(Category::Permanent);
        assert_eq!(after(State::Sending, 0, refused).delay, Some(Duration::from_secs(5)));
        assert_eq!(after(State::Sending, 1, refused).delay, Some(Duration::from_secs(10)));
        let last = after(State::Sending, 2, refused);
        assert_eq!((last.to.state, last.to.attempts, last.delay), (State::Dead, 3, None));
    }

    #[test]
    fn no_record_dies_of_an_unknown_outcome_until_it_has_failed_alone() {
        assert_eq!(after(State::Sending, 9, Event::Unknown { alone: false }).to.state, State::Failed);
        assert_eq!(after(State::Sending, 9, Event::Unknown { alone: true }).to.state, State::Dead);
    }

    #[test]
    fn only_the_first_unknown_outcome_repeats_the_call_and_the_doubt_outlasts_an_outage() {
        let first = after(State::Sending, 0, Event::Unknown { alone: false });
        assert_eq!((first.to.in_doubt, first.delay), (true, Some(Duration::ZERO)));
        let claimed = next(first.to, Event::Claim, POLICY).unwrap().to;
        assert!(next(claimed, Event::NotTaken, POLICY).unwrap().to.in_doubt);
        assert!(!next(claimed, Event::Unknown { alone: false }, POLICY).unwrap().to.in_doubt);
    }

    #[test]
    fn a_call_that_was_not_taken_spends_no_attempt_and_a_replay_gives_them_back() {
        assert_eq!(after(State::Sending, 2, Event::NotTaken).to.attempts, 2);
        assert_eq!(after(State::Dead, 3, Event::Replay { hold: false }).to.attempts, 0);
    }
}
