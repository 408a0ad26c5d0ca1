//! The life of one record.

use std::time::Duration;

use super::doubled;
use crate::model::{Category, DeliverySpec, Record, State};

/// All of a record that the machine reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) state: State,
    pub(crate) attempts: u32,
    pub(crate) in_doubt: bool,
    pub(crate) unproven: bool,
    pub(crate) retrials: u32,
    pub(crate) maybe_stored: bool,
    pub(crate) overtaken: u32,
    pub(crate) withdraws: bool,
}

impl From<&Record> for Standing {
    fn from(record: &Record) -> Self {
        let &Record { state, attempts, in_doubt, unproven, retrials, maybe_stored, overtaken, .. } = record;
        let withdraws = record.traits.withdrawal.is_some();
        Self { state, attempts, in_doubt, unproven, retrials, maybe_stored, overtaken, withdraws }
    }
}

/// Whose fault a failure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    Record,
    /// The record's, and no further attempt could go better.
    ForGood,
    /// Of some record in its call, so none of them dies of it.
    OneOfCall,
    /// It may be the receiver's.
    Unproven,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Event {
    /// What it was held for has come.
    Release,
    /// It lacks a decision for its present content, a mapping for withdrawals, or its parent.
    Hold,
    /// Its call is about to begin.
    Claim,
    /// It maps to what was last delivered for its id.
    Unchanged,
    /// It is a withdrawal, and there is nothing to take back.
    Needless,
    /// Its mapping or its schema failed, before any call.
    TransformFailed(Category),
    Delivered,
    /// Its call did not arrive, or was turned down for another record's sake.
    NotTaken,
    /// It was turned away, and must not hold up others. That spends no attempt, and it waits twice as long as it last did.
    PutOff {
        last_wait: Duration,
    },
    /// Its call may or may not have taken effect. With `repeat`, the same call is to go again.
    Unknown {
        blame: Blame,
        repeat: bool,
    },
    /// We dropped its call, which may have taken effect. That is no failure, and the same call is to go again.
    CutShort,
    Refused(Category, Blame),
    /// Something has got through since it failed. With `refund`, others failed too.
    Retrial {
        refund: bool,
    },
    /// An older version of its id was sent after it, so a receiver must not take its next call for a repeat.
    /// If that one was taken `for_certain`, the receiver no longer holds this one.
    Overtake {
        for_certain: bool,
    },
    /// An operator puts it back in the queue; `hold` if it needs a decision first.
    Replay {
        hold: bool,
    },
    /// An operator makes a new record of it.
    Copy,
    /// A reject's replay fails again, perhaps for another reason.
    Amend,
    /// Something else is written about it, and it stands as it did.
    Annotate,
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
    /// It is due when it was, and its state is as old as it was.
    pub(crate) keeps_times: bool,
}

/// What an event does to a record, or `None` if it cannot happen in that state.
pub(crate) fn next(from: Standing, event: Event, policy: RetryPolicy) -> Option<Change> {
    use State::{Dead, Delivered, Discarded, Failed, Held, Sending, Superseded, Waiting};

    let change = |to| Change { to, category: None, delay: None, keeps_times: false };
    let to = |state| change(Standing { state, in_doubt: false, unproven: false, ..from });
    // They may change the receiver by hand, so it cannot be taken to hold what it last got.
    let left_to_a_person =
        |state| change(Standing { maybe_stored: from.maybe_stored || from.withdraws, ..to(state).to });
    let stays = |to| Change { keeps_times: true, ..change(to) };
    let spend = |category, blame, repeat: bool| {
        let attempts = from.attempts.saturating_add(1);
        let dies = blame == Blame::ForGood || attempts >= policy.max_attempts && blame != Blame::OneOfCall;
        let unproven = matches!(blame, Blame::OneOfCall | Blame::Unproven);
        let (state, in_doubt) = if dies { (Dead, repeat && unproven) } else { (Failed, repeat) };
        // A repeat is held back by the pipeline's back-off alone, so that it goes before anything newer.
        let delay = if repeat { Duration::ZERO } else { doubled(policy.retry_delay, from.attempts) };
        let spent = change(Standing { state, attempts, in_doubt, unproven, ..from });
        Change { category: Some(category), delay: (!dies).then_some(delay), ..spent }
    };
    let retry = |attempts| {
        let state = if from.state == Waiting { Waiting } else { Failed };
        let cleared = Standing { state, attempts, unproven: false, retrials: from.retrials.saturating_add(1), ..from };
        Change { delay: (state == Failed).then_some(Duration::ZERO), ..change(cleared) }
    };
    Some(match (from.state, event) {
        (Held, Event::Release) => to(Waiting),
        (Waiting | Failed, Event::Hold) => left_to_a_person(Held),
        (Waiting | Failed, Event::Needless) => to(Discarded),
        (Waiting | Failed, Event::Claim) => change(Standing { state: Sending, ..from }),
        (Waiting | Failed, Event::Unchanged) | (Sending, Event::Delivered) => to(Delivered),
        (Waiting | Failed, Event::TransformFailed(category)) => spend(category, Blame::Record, false),
        (Sending, Event::Refused(category, blame)) => spend(category, blame, false),
        (Sending, Event::NotTaken) => change(Standing { state: Waiting, ..from }),
        (Sending, Event::PutOff { last_wait }) => {
            let delay = doubled(last_wait, 1).clamp(policy.retry_delay, doubled(policy.retry_delay, u32::MAX));
            Change { delay: Some(delay), ..to(Failed) }
        }
        (Sending, Event::CutShort) => change(Standing { state: Waiting, in_doubt: true, maybe_stored: true, ..from }),
        (Sending, Event::Unknown { blame, repeat }) => {
            let spent = spend(Category::Transient, blame, repeat);
            Change { to: Standing { maybe_stored: true, ..spent.to }, ..spent }
        }
        (Held | Waiting | Failed | Dead, Event::Overtake { for_certain }) => {
            let maybe_stored = from.maybe_stored && !for_certain;
            stays(Standing { overtaken: from.overtaken.saturating_add(1), maybe_stored, ..from })
        }
        // Only once, or bad records that fail in a row would give each other their attempts back for ever.
        (Waiting | Failed | Dead, Event::Retrial { refund: true }) if from.retrials == 0 => retry(0),
        (Dead, Event::Retrial { .. }) => retry(from.attempts.min(policy.max_attempts.saturating_sub(1))),
        (Waiting | Failed, Event::Retrial { .. }) => stays(Standing { unproven: false, ..from }),
        (Held | Failed | Dead, Event::Replay { hold }) if from.state != Held || from.withdraws => {
            let Standing { maybe_stored, overtaken, withdraws, .. } = from;
            change(Standing {
                state: if hold { Held } else { Waiting },
                maybe_stored,
                overtaken,
                withdraws,
                ..Standing::default()
            })
        }
        (Delivered | Superseded | Discarded, Event::Copy) | (_, Event::Annotate) => stays(from),
        (Dead, Event::Amend) => change(from),
        (Held | Waiting | Failed | Dead, Event::Supersede) => to(Superseded),
        (Held | Waiting | Failed | Dead, Event::Discard) => left_to_a_person(Discarded),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICY: RetryPolicy = RetryPolicy { max_attempts: 3, retry_delay: Duration::from_secs(5) };

    fn after(state: State, attempts: u32, event: Event) -> Change {
        next(Standing { state, attempts, ..Standing::default() }, event, POLICY).unwrap()
    }

    fn unknown(blame: Blame, repeat: bool) -> Event {
        Event::Unknown { blame, repeat }
    }

    #[test]
    fn every_pair_of_state_and_event_leads_where_the_table_says() {
        // A column for each state, in the order of `State::ALL`; `-` cannot happen.
        let table = [
            (Event::Release, "waiting - - - - - - -"),
            (Event::Hold, "- held - held - - - -"),
            (Event::Needless, "- discarded - discarded - - - -"),
            (Event::Claim, "- sending - sending - - - -"),
            (Event::Unchanged, "- delivered - delivered - - - -"),
            (Event::TransformFailed(Category::Validation), "- failed - failed - - - -"),
            (Event::Delivered, "- - delivered - - - - -"),
            (Event::NotTaken, "- - waiting - - - - -"),
            (Event::PutOff { last_wait: Duration::ZERO }, "- - failed - - - - -"),
            (Event::CutShort, "- - waiting - - - - -"),
            (unknown(Blame::Unproven, true), "- - failed - - - - -"),
            (Event::Refused(Category::Permanent, Blame::Record), "- - failed - - - - -"),
            (Event::Refused(Category::Permanent, Blame::ForGood), "- - dead - - - - -"),
            (Event::Retrial { refund: true }, "- waiting - failed failed - - -"),
            (Event::Retrial { refund: false }, "- waiting - failed failed - - -"),
            (Event::Overtake { for_certain: true }, "held waiting - failed dead - - -"),
            (Event::Copy, "- - - - - delivered superseded discarded"),
            (Event::Annotate, "held waiting sending failed dead delivered superseded discarded"),
            (Event::Replay { hold: false }, "- - - waiting waiting - - -"),
            (Event::Replay { hold: true }, "- - - held held - - -"),
            (Event::Amend, "- - - - dead - - -"),
            (Event::Supersede, "superseded superseded - superseded superseded - - -"),
            (Event::Discard, "discarded discarded - discarded discarded - - -"),
        ];
        for (event, expected) in table {
            let outcome = |&state| next(Standing { state, attempts: 1, ..Standing::default() }, event, POLICY);
            let row: Vec<_> =
                State::ALL.iter().map(outcome).map(|to| to.map_or("-", |it| it.to.state.as_str())).collect();
            assert_eq!(row.join(" "), expected, "{event:?}");
        }
    }

    #[test]
    fn the_last_attempt_ends_in_the_dead_letter_queue() {
        let refused = Event::Refused(Category::Permanent, Blame::Record);
        assert_eq!(after(State::Sending, 0, refused).delay, Some(Duration::from_secs(5)));
        assert_eq!(after(State::Sending, 1, refused).delay, Some(Duration::from_secs(10)));
        let last = after(State::Sending, 2, refused);
        assert_eq!((last.to.state, last.to.attempts, last.delay), (State::Dead, 3, None));
    }

    #[test]
    fn a_record_that_is_put_off_waits_longer_each_time_and_spends_nothing() {
        let put_off = |seconds| after(State::Sending, 2, Event::PutOff { last_wait: Duration::from_secs(seconds) });
        let waits = [0, 5, 100].map(put_off).map(|change| (change.delay.unwrap().as_secs(), change.to.attempts));
        assert_eq!(waits, [(5, 2), (10, 2), (160, 2)]);
    }

    #[test]
    fn a_death_is_final_only_if_the_record_is_to_blame() {
        let last = |blame| after(State::Sending, 2, unknown(blame, false)).to;
        let ends = [Blame::Record, Blame::Unproven, Blame::OneOfCall].map(last).map(|to| (to.state, to.unproven));
        assert_eq!(ends, [(State::Dead, false), (State::Dead, true), (State::Failed, true)]);
    }

    #[test]
    fn attempts_are_given_back_whole_once_and_then_one_at_a_time() {
        let dead = after(State::Sending, 2, unknown(Blame::Unproven, true)).to;
        let retried = |from, refund| next(from, Event::Retrial { refund }, POLICY).unwrap().to;
        assert_eq!([retried(dead, true).attempts, retried(dead, false).attempts], [0, 2]);
        assert_eq!(retried(Standing { retrials: 1, ..dead }, true).attempts, 2);
        assert!(retried(dead, true).in_doubt, "it goes again as the call that it died in");
    }

    #[test]
    fn a_repeat_is_due_at_once_and_its_doubt_outlasts_an_outage() {
        let first = after(State::Sending, 0, unknown(Blame::Unproven, true));
        assert_eq!((first.to.in_doubt, first.delay), (true, Some(Duration::ZERO)));
        let claimed = next(first.to, Event::Claim, POLICY).unwrap().to;
        assert!(next(claimed, Event::NotTaken, POLICY).unwrap().to.in_doubt);
        assert!(!next(claimed, unknown(Blame::Unproven, false), POLICY).unwrap().to.in_doubt);
    }

    #[test]
    fn a_call_that_was_not_taken_spends_no_attempt_and_a_replay_gives_them_back() {
        assert_eq!(after(State::Sending, 2, Event::NotTaken).to.attempts, 2);
        assert_eq!(after(State::Dead, 3, Event::Replay { hold: false }).to.attempts, 0);
    }
}
