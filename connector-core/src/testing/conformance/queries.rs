use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;

use super::support::*;
use crate::model::{AsOf, Category, MappingStamp, Origin, PayloadId, PipelineKey, Record, RecordFilter, State};
use crate::store::{Commit, Intake, Move, Order, Patch, PayloadQuery, RecordQuery, Update};

const PIPELINES: [PipelineKey; 3] = [ONE, TWO, PipelineKey::MAX];

pub async fn records_and_tallies_agree_with_a_plain_search(store: Subject) {
    let mut random = Rng::with_seed(1);
    let all = scatter(&store, &mut random).await;
    let mut pages_with_records = 0;
    for round in 0..400 {
        let query = random_query(&mut random, &all);
        let in_filter = || all.iter().filter(|record| matches(&query.filter, record));

        let mut expected: Vec<_> = in_filter().filter(|record| is_asked(&query, record)).cloned().collect();
        match (query.due_by, query.order) {
            (Some(_), _) => expected.sort_by_key(|record| record.due_at),
            (None, Order::NewestFirst) => expected.reverse(),
            (None, Order::OldestFirst) => {}
        }
        expected.truncate(query.limit);
        assert_eq!(store.records(&query).await.unwrap(), expected, "round {round}");
        pages_with_records += usize::from(!expected.is_empty());

        let mut groups = BTreeMap::new();
        in_filter().for_each(|r| *groups.entry((r.state, r.category, r.error.clone())).or_default() += 1);
        let tallies = store.tally(&query.filter).await.unwrap();
        assert!(tallies.is_sorted_by_key(|tally| Reverse(tally.count)));
        let found: BTreeMap<_, _> = tallies.into_iter().map(|t| ((t.state, t.category, t.error), t.count)).collect();
        assert_eq!(found, groups, "round {round}");
    }
    assert!(pages_with_records > 100);
}

/// Records of every sort, whose times are not in the order of their ids.
async fn scatter(store: &Subject, random: &mut Rng) -> Vec<Record> {
    for nth in 0..30 {
        let arrivals: Vec<_> =
            (0..6).map(|item| arrival(&format!("p{}", item + random.usize(..2) * 6), &nth.to_string())).collect();
        let sent = Intake { received_at: minute(random.u64(..300)), ..intake(PIPELINES[nth % 3], arrivals) };
        let mut moves = Vec::new();
        for id in store.accept(sent).await.record_ids() {
            let update = Update {
                in_doubt: random.bool(),
                unproven: random.bool(),
                maybe_stored: random.bool(),
                due_at: Some(minute(random.u64(..4))),
                category: random.choice(Category::ALL).copied().map_or(Patch::Keep, Patch::Set),
                error: if random.bool() { Patch::Set(random.u8(..2).to_string()) } else { Patch::Keep },
                correlation_id: Some(random.u8(..3).to_string()),
                mapping: Some(MappingStamp { version: random.u32(..2), ..MappingStamp::default() }),
                ..to(State::ALL[random.usize(..State::ALL.len())])
            };
            moves.push(Move::new(vec![id], State::Waiting, update));
        }
        store.write(Commit { moves, ..Commit::default() }).await;
    }
    let all = store.records(&RecordQuery::new(RecordFilter::all(), PLENTY)).await.unwrap();
    assert!(all.len() == 180 && all.is_sorted_by_key(|record| record.id));
    all
}

fn random_query(random: &mut Rng, all: &[Record]) -> RecordQuery {
    // Each condition is copied from some record, so that many queries match something.
    let like = &all[random.usize(..all.len())];
    let order = if random.bool() { Order::OldestFirst } else { Order::NewestFirst };
    let limit = random.usize(1..40);
    let mut some = |one_in: u8| -> Vec<&Record> {
        let others = random.usize(..3);
        let chosen = random.u8(..one_in) == 0;
        std::iter::once(like).chain((0..others).map(|_| &all[random.usize(..all.len())])).filter(|_| chosen).collect()
    };
    let filter = RecordFilter {
        pipelines: some(2).iter().map(|record| record.id.pipeline()).collect(),
        ids: some(8).iter().map(|record| record.id).collect(),
        external_ids: some(6).iter().filter_map(|record| record.external_id.clone()).collect(),
        payload: some(8).pop().map(|record| record.payload),
        correlation_id: some(6).pop().and_then(|record| record.correlation_id.clone()),
        states: some(2).iter().map(|record| record.state).collect(),
        category: some(8).pop().and_then(|record| record.category),
        error: some(8).pop().and_then(|record| record.error.clone()),
        mapping_version: some(8).pop().and_then(|record| Some(record.mapping.as_ref()?.version)),
        since: some(5).pop().map(|record| record.received_at),
        until: some(5).pop().map(|record| record.received_at),
        replay_of: Vec::new(),
        as_of: some(6).pop().map(|record| AsOf { records: record.id.number(), changes: record.changed }),
    };
    let in_doubt = !some(5).is_empty();
    let due_by = some(6).pop().and_then(|record| record.due_at);
    let after = some(4).pop().map(|record| record.id).filter(|_| due_by.is_none());
    let unproven = !some(6).is_empty();
    let maybe_stored = !some(6).is_empty();
    RecordQuery { in_doubt, unproven, maybe_stored, due_by, order, after, ..RecordQuery::new(filter, limit) }
}

fn matches(filter: &RecordFilter, record: &Record) -> bool {
    fn among<T: PartialEq>(list: &[T], value: Option<&T>) -> bool {
        list.is_empty() || value.is_some_and(|value| list.contains(value))
    }
    filter.as_of.is_none_or(|moment| moment.covers(record))
        && among(&filter.pipelines, Some(&record.id.pipeline()))
        && among(&filter.ids, Some(&record.id))
        && among(&filter.external_ids, record.external_id.as_ref())
        && among(filter.payload.as_slice(), Some(&record.payload))
        && among(filter.correlation_id.as_slice(), record.correlation_id.as_ref())
        && among(&filter.states, Some(&record.state))
        && among(filter.category.as_slice(), record.category.as_ref())
        && among(filter.error.as_slice(), record.error.as_ref())
        && among(filter.mapping_version.as_slice(), record.mapping.as_ref().map(|stamp| &stamp.version))
        && filter.since.is_none_or(|since| record.received_at >= since)
        && filter.until.is_none_or(|until| record.received_at < until)
}

fn is_asked(query: &RecordQuery, record: &Record) -> bool {
    let is_past = |seen| if query.order == Order::OldestFirst { record.id > seen } else { record.id < seen };
    (!query.in_doubt || record.in_doubt)
        && (!query.unproven || record.unproven)
        && (!query.maybe_stored || record.maybe_stored)
        && query.due_by.is_none_or(|moment| record.state == State::Failed && record.due_at <= Some(moment))
        && query.after.is_none_or(is_past)
}

pub async fn the_versions_of_a_busy_id_are_found_in_any_state(store: Subject) {
    let mut random = Rng::with_seed(2);
    for nth in 0..12 {
        let versions = (0..30).map(|item| arrival(["x", "x", "y"][item % 3], &format!("{nth} {item}")));
        let receipt = store.push(Vec::from_iter(versions.chain(people([nth])))).await;
        let scattered = |id| {
            let state = State::ALL[random.usize(..State::ALL.len())];
            Move::new(vec![id], State::Waiting, Update { maybe_stored: random.u8(..4) == 0, ..to(state) })
        };
        store.write(Commit { moves: receipt.record_ids().map(scattered).collect(), ..Commit::default() }).await;
    }
    let all = store.records(&RecordQuery::new(in_one(), PLENTY)).await.unwrap();
    let ids = ["x", "y", "p3"];
    for round in 0..150 {
        let mut query = RecordQuery::new(RecordFilter { external_ids: ids.map(Into::into).into(), ..in_one() }, PLENTY);
        query.filter.states = State::ALL.iter().copied().filter(|_| random.u8(..5) == 0).collect();
        query.maybe_stored = random.bool();
        query.order = if random.bool() { Order::OldestFirst } else { Order::NewestFirst };
        query.after = random.bool().then(|| all[random.usize(..all.len())].id);
        let each = random.usize(1..50);
        query.per_id = Some(each);

        let mut asked = Vec::from_iter(all.iter().filter(|it| matches(&query.filter, it) && is_asked(&query, it)));
        if query.order == Order::NewestFirst {
            asked.reverse();
        }
        let found = store.records(&query).await.unwrap();
        for id in ids {
            let has_it = |record: &&Record| record.external_id.as_deref() == Some(id);
            let expected = asked.iter().copied().filter(has_it).take(each);
            assert!(found.iter().filter(has_it).take(each).eq(expected), "round {round}");
        }
    }
}

pub async fn a_page_ends_with_the_record_that_fills_its_content_budget(store: Subject) {
    let sized = |(nth, bytes): (usize, usize)| arrival(&nth.to_string(), &"x".repeat(bytes - 2));
    store.push([10, 500, 10, 500, 10].into_iter().enumerate().map(sized).collect::<Vec<_>>()).await;
    for (budget, expected) in [(1, &[10][..]), (520, &[10, 500, 10]), (521, &[10, 500, 10, 500])] {
        let page = store.records(&RecordQuery::new(in_one(), 5).with_content(budget)).await.unwrap();
        assert_eq!(page.iter().map(|record| record.original.as_ref().unwrap().len()).collect::<Vec<_>>(), expected);
    }
    assert_eq!(store.records(&RecordQuery::new(in_one(), 1)).await.unwrap()[0].original, None);
    assert!(store.page(RecordQuery::new(in_one(), 0)).await.is_empty());
    assert_eq!(store.page(RecordQuery::new(in_one(), usize::MAX)).await.len(), 5);
}

pub async fn payloads_are_picked_and_paged(store: Subject) {
    store.accept(intake(TWO, [])).await;
    for (minutes, run) in [(10, None), (200, Some("r")), (70, Some("r")), (71, Some("s"))] {
        let origin = Origin { run: run.map(Into::into), ..Origin::default() };
        store.accept(Intake { origin, ..intake_at(minutes, people([minutes as usize])) }).await;
    }
    let numbers = async |query: PayloadQuery| -> Vec<u64> {
        let payloads = store.payloads(&query).await.unwrap();
        assert!(payloads.iter().all(|payload| payload.body.is_none()));
        payloads.iter().map(|payload| payload.receipt.payload_id.number()).collect()
    };
    let all = || PayloadQuery::new(ONE, 9);
    let third = PayloadId::new(ONE, 3);
    assert_eq!(numbers(PayloadQuery::new(ONE, 2)).await, [1, 2]);
    assert_eq!(numbers(PayloadQuery { after: Some(third), ..all() }).await, [4]);
    assert_eq!(numbers(PayloadQuery { after: Some(third), order: Order::NewestFirst, ..all() }).await, [2, 1]);
    assert_eq!(numbers(PayloadQuery { ids: vec![PayloadId::new(TWO, 1), third], ..all() }).await, [3]);
    assert_eq!(numbers(PayloadQuery { run: Some("r".into()), ..all() }).await, [2, 3]);
    assert_eq!(numbers(PayloadQuery { since: Some(minute(71)), ..all() }).await, [2, 4]);
    assert_eq!(numbers(PayloadQuery { until: Some(minute(71)), ..all() }).await, [1, 3]);
    assert!(numbers(PayloadQuery { since: Some(minute(999)), ..all() }).await.is_empty());
}
