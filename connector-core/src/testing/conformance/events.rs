use futures_util::future::{join, join_all};

use super::support::*;
use crate::model::State;
use crate::store::{Commit, EVENT_LOG, LogEntry, LogQuery, arrival_events};

fn after(id: i64, limit: usize) -> LogQuery {
    LogQuery { after: Some(id), ..LogQuery::new(EVENT_LOG, limit) }
}

/// Follows the log until it has given this many.
async fn follow(store: &Subject, count: usize) -> Vec<LogEntry> {
    let mut had = Vec::<LogEntry>::new();
    for _ in 0..10_000 {
        if had.len() >= count {
            break;
        }
        had.extend(store.entries(&after(had.last().map_or(0, |last| last.id), 7)).await.unwrap_or_default());
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
    }
    had
}

pub async fn events_are_read_on_from_an_id_oldest_first(store: Subject) {
    store.append([entry(EVENT_LOG, "1"), entry("other", "x"), entry(EVENT_LOG, "2")]).await;
    store
        .refuses(Commit { entries: vec![entry(EVENT_LOG, "never")], ..moving(&[1], State::Held, to(State::Dead)) })
        .await;
    store.append([LogEntry { pipeline: Some(TWO), at: minute(3), ..entry(EVENT_LOG, "3") }]).await;

    let all = follow(&store, 3).await;
    assert_eq!(Vec::from_iter(all.iter().map(|entry| entry.body.as_str())), ["1", "2", "3"]);
    assert_eq!((all[2].pipeline, all[2].at), (Some(TWO), minute(3)));
    assert_eq!(store.logged(after(all[0].id, 1)).await, ["2"]);
    assert!(store.logged(after(all[2].id, 9)).await.is_empty());
    assert_eq!(store.logged(LogQuery::new(EVENT_LOG, 1)).await, ["3"]);
}

pub async fn a_reader_that_follows_concurrent_commits_misses_no_event(store: Subject) {
    let write = async |writer: usize| {
        for nth in 0..25 {
            store.append([entry(EVENT_LOG, &format!("{writer}-{nth}"))]).await;
        }
    };
    let (had, _) = join(follow(&store, 150), join_all((0..6).map(write))).await;
    assert_eq!(had.len(), 150);
}

pub async fn records_that_start_dead_or_superseded_are_events(store: Subject) {
    store.push([versioned("a", 2), arrival("b", "")]).await;
    store.push([reject("x"), versioned("a", 1), arrival("c", ""), reject("y")]).await;
    let dead = [id(3), id(6)];
    let superseded = [id(4)];
    let expected =
        arrival_events(State::Dead, &dead, minute(0)).chain(arrival_events(State::Superseded, &superseded, minute(0)));
    let bodies = |entries: Vec<LogEntry>| std::collections::BTreeSet::from_iter(entries.into_iter().map(|it| it.body));
    assert_eq!(bodies(follow(&store, 2).await), bodies(expected.collect()));
}
