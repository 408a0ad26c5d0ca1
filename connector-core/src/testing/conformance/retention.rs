use bytes::Bytes;

use super::support::*;
use crate::model::{RecordFilter, State};
use crate::store::{LogEntry, LogQuery, RecordQuery, Sweep, Update};

/// Sweeps in steps of two until nothing is left.
async fn sweep_before(store: &Subject, minutes: u64) {
    let sweep = Sweep { pipeline: ONE, before: minute(minutes), logs: vec!["trimmed".into()], limit: 2 };
    loop {
        match store.sweep(&sweep).await.unwrap() {
            0 => return,
            wiped => assert!(wiped <= 6, "a step takes at most two records, two bodies and two entries"),
        }
    }
}

/// Whether each record of every pipeline still has content.
async fn kept(store: &Subject) -> Vec<bool> {
    let query = RecordQuery::new(RecordFilter::all(), PLENTY).with_content(usize::MAX);
    store.records(&query).await.unwrap().iter().map(|record| record.content().is_some()).collect()
}

pub async fn retention_wipes_only_what_was_settled_long_enough_ago(store: Subject) {
    store.push(people(0..9)).await;
    store.accept(intake(TWO, people(0..1))).await;
    store.move_all(&[1], to(State::Dead)).await;
    store.move_all(&[6], Update { updated_at: minute(10), ..to(State::Delivered) }).await;
    store.move_all(&[7, 8], to(State::Delivered)).await;
    store.move_all(&[9], Update { correction: Some(Bytes::from_static(b"{}")), ..to(State::Discarded) }).await;
    let counts = store.ledger(ONE).await;

    sweep_before(&store, 10).await;
    assert_eq!(kept(&store).await, [true, true, true, true, true, true, false, false, false, true]);
    assert_eq!(store.ledger(ONE).await, counts);

    store.move_all(&[2], to(State::Superseded)).await;
    sweep_before(&store, 11).await;
    assert_eq!(kept(&store).await, [true, false, true, true, true, false, false, false, false, true]);
    assert_eq!(store.push(people(5..8)).await.duplicates, 3);
}

pub async fn only_an_unsettled_reject_keeps_an_old_body(store: Subject) {
    store.accept(intake_at(0, [arrival("x", "a"), reject("?")])).await;
    for (nth, minutes) in [0, 500, 0, 0, 10].into_iter().enumerate() {
        store.accept(intake_at(minutes, people([nth]))).await;
    }
    sweep_before(&store, 10).await;
    assert_eq!(store.bodies().await, [1, 3, 6]);
    store.write(moving(&[2], State::Dead, to(State::Discarded))).await;
    sweep_before(&store, 10).await;
    assert_eq!(store.bodies().await, [3, 6]);
}

pub async fn retention_trims_named_logs_but_not_the_story_of_an_unsettled_record(store: Subject) {
    store.push(people(0..2)).await;
    store.move_all(&[1], to(State::Delivered)).await;
    let about = |number, body| LogEntry { subject: Some(id(number).to_string()), ..entry("trimmed", body) };
    store.append([about(2, "unsettled"), about(1, "settled"), entry("trimmed", "a"), entry("trimmed", "b")]).await;
    let young = LogEntry { at: minute(10), ..entry("trimmed", "young") };
    store.append([young, LogEntry { pipeline: Some(TWO), ..entry("trimmed", "two") }, entry("audit", "act")]).await;

    sweep_before(&store, 10).await;
    assert_eq!(store.logged(LogQuery::new("trimmed", 9)).await, ["two", "young", "unsettled"]);
    assert_eq!(store.logged(LogQuery::new("audit", 9)).await, ["act"]);
}
