use bytes::Bytes;
use futures_util::future::join_all;

use super::support::*;
use crate::model::{
    Arrival, Category, MappingStamp, Origin, Parents, PayloadId, Receipt, Record, RecordFilter, RecordId, Resend,
    Stage, State, Traits,
};
use crate::rules::{History, IntakePolicy, Redelivery};
use crate::store::{Intake, PayloadQuery, Update};

pub async fn a_payload_and_its_records_read_back_as_they_came(store: Subject) {
    let origin =
        Origin { source: "mis\0".into(), lineage: vec!["a".into()], run: Some("r".into()), ..Origin::default() };
    let arrival = Arrival {
        row: 7,
        version: Some("v\0".into()),
        replay_of: Some(id(99)),
        correction: Some(Bytes::from_static(b"{}")),
        release: Some("decision".into()),
        traits: Traits { repeats: vec!["é".into()], ..Traits::default() },
        ..arrival("é\0'?", "\0")
    };
    let body = Bytes::from_static(b"\xef\xbb\xbf\0\xff");
    let sent = Intake { origin: origin.clone(), body: Some(body.clone()), ..intake(ONE, [arrival.clone()]) };
    let receipt = store.accept(sent.clone()).await;

    let payload = store.payload(1).await;
    assert_eq!((payload.receipt, payload.origin, payload.body), (receipt, origin, Some(body)));
    assert_eq!((payload.received_at, payload.digest, payload.size), (minute(0), sent.digest, 5));
    let expected = Record {
        id: id(1),
        payload: PayloadId::new(ONE, 1),
        row: 7,
        external_id: arrival.external_id,
        version: arrival.version,
        digest: arrival.digest,
        received_at: minute(0),
        updated_at: minute(0),
        release: arrival.release,
        replay_of: arrival.replay_of,
        original: Some(arrival.original),
        correction: arrival.correction,
        traits: arrival.traits,
        ..Record::default()
    };
    assert_eq!(store.record(1).await, expected);
}

pub async fn empty_and_very_long_values_are_kept(store: Subject) {
    let long_id: String = (0..5000).map(|number| format!("{:x}", number * 7919 % 4099)).collect();
    let empty = Arrival { original: Bytes::new(), ..arrival("", "") };
    store.push([empty, arrival(&long_id, &"x".repeat(3 << 20))]).await;
    store.push([]).await;

    let record = store.record(1).await;
    assert_eq!((record.external_id, record.original), (Some(String::new()), Some(Bytes::new())));
    assert_eq!(store.record(2).await.original.unwrap().len(), long_id.len() + 1 + (3 << 20));
    assert_eq!(store.matching(in_one().external_id(long_id)).await, [2]);
    assert_eq!(store.payload(2).await.body, Some(Bytes::new()));
}

pub async fn each_pipeline_numbers_its_own_with_no_gaps(store: Subject) {
    let intakes = [intake(TWO, people(0..2)), intake(ONE, people(0..3)), intake(TWO, people(1..4))];
    let receipts = store.write(accepting(intakes)).await;
    let seen: Vec<_> = receipts.iter().map(|r| (r.payload_id, r.first_record, r.records, r.duplicates)).collect();
    let expected = [(TWO, 1, 1, 2, 0), (ONE, 1, 1, 3, 0), (TWO, 2, 3, 2, 1)]
        .map(|(key, payload, first, new, old)| (PayloadId::new(key, payload), RecordId::new(key, first), new, old));
    assert_eq!(seen, expected);
    assert_eq!((store.ledger(ONE).await.received, store.ledger(TWO).await.received), (3, 5));
}

pub async fn a_repeat_is_a_duplicate_but_an_edit_and_its_undoing_are_new(store: Subject) {
    for (content, new) in [("a", 1), ("a", 0), ("b", 1), ("a", 1), ("a", 0)] {
        let receipt = store.push([arrival("x", content)]).await;
        assert_eq!((receipt.records, receipt.duplicates), (new, 1 - new));
    }
    assert_eq!((store.record(1).await.follows, store.record(2).await.follows), (false, true));
    assert_eq!(store.ledger(ONE).await.duplicates, 2);
}

pub async fn a_payload_tells_which_records_its_duplicates_repeat(store: Subject) {
    store.push(people(1..=3)).await;
    let payload = store.push(people([2, 3, 4, 1, 4])).await.payload_id;
    let query = PayloadQuery { ids: vec![payload], with_duplicates: true, ..PayloadQuery::new(ONE, 1) };
    let found = store.payloads(&query).await.unwrap().remove(0).duplicates;
    let items = Vec::from_iter(found.into_iter().flat_map(|some| some.items()));
    assert_eq!(items, [(0, 2), (1, 3), (3, 1), (4, 4)].map(|(place, record)| (place, Some(id(record)))));

    let later = store.push(people([3, 5])).await.payload_id;
    for (record, expected) in [(2, vec![payload]), (3, vec![payload, later]), (5, vec![])] {
        let query = PayloadQuery { repeating: Some(id(record)), ..PayloadQuery::new(ONE, 10) };
        assert_eq!(
            Vec::from_iter(store.payloads(&query).await.unwrap().iter().map(|it| it.receipt.payload_id)),
            expected
        );
    }
}

pub async fn arrivals_with_no_id_are_never_duplicates(store: Subject) {
    let event = Arrival { external_id: None, ..arrival("", "a") };
    store.push([event.clone(), event.clone()]).await;
    assert_eq!(store.push([event]).await.records, 1);
    assert_eq!(store.record(3).await.external_id, None);
}

pub async fn a_large_payload_is_stored_and_recognised_whole(store: Subject) {
    for version in 1..=3 {
        let arrivals: Vec<_> = (0..2500).map(|number| versioned(&number.to_string(), version)).collect();
        assert_eq!(store.push(arrivals).await.records, 2500);
    }
    let oldest: Vec<_> = (0..2501).map(|number| versioned(&number.to_string(), 1)).collect();
    let receipt = store.push(oldest).await;
    assert_eq!((receipt.records, receipt.duplicates), (1, 2500));
    assert_eq!(store.ledger(ONE).await.of(State::Waiting), 7501);
}

pub async fn the_standing_version_is_found_behind_any_number_of_older_arrivals(store: Subject) {
    let many = 3 * History::DEPTH;
    store.push([versioned("x", many + 1), versioned("y", 1)]).await;
    store.push((1..=many).map(|version| versioned("x", version)).collect::<Vec<_>>()).await;
    assert_eq!(store.ledger(ONE).await.of(State::Superseded), many as u64);

    let receipt = store.push([versioned("x", many + 1), versioned("y", 1), versioned("x", 0)]).await;
    assert_eq!((receipt.records, receipt.duplicates), (1, 2));
    assert_eq!(store.record(receipt.first_record.number()).await.state, State::Superseded);
}

pub async fn a_reject_is_a_dead_record_with_its_reason(store: Subject) {
    let receipt = store.push([arrival("x", "a"), reject("?")]).await;
    assert_eq!((receipt.records, receipt.rejects), (1, 1));
    let record = store.record(2).await;
    assert_eq!((record.state, record.reject), (State::Dead, Some(Stage::Item)));
    assert_eq!(record.category, Some(Category::Permanent));
    assert_eq!(record.error.as_deref(), Some("it has no id"));
}

pub async fn the_intake_policy_sees_stored_states_and_routes(store: Subject) {
    store.push(people(0..2)).await;
    for (number, route) in [(1, -5), (2, 6)] {
        let mapping = Some(MappingStamp { route, ..MappingStamp::default() });
        store.move_all(&[number], Update { mapping, ..to(State::Delivered) }).await;
    }
    let policy =
        IntakePolicy { hold: true, redelivery: Some(Redelivery::new(id(2), Some(-5))), ..IntakePolicy::default() };
    assert_eq!(store.accept(Intake { policy, ..intake(ONE, people(0..2)) }).await.records, 1);
    let again = store.record(3).await;
    assert_eq!((again.external_id.as_deref(), again.state), (Some("p1"), State::Held));
}

pub async fn a_replay_keeps_its_place_in_time_and_a_repeat_moves_a_record_on(store: Subject) {
    for arrival in [arrival("x", "a"), arrival("y", "a"), reject("1"), reject("2"), reject("3"), arrival("y", "a")] {
        store.push([arrival]).await;
    }
    let fix = async |number, arrival| store.push([Arrival { replay_of: Some(id(number)), ..arrival }]).await.outdated;
    assert_eq!(fix(3, arrival("y", "b")).await, 1, "`y` was said again after that reject");
    assert_eq!(fix(4, arrival("x", "b")).await, 0);
    assert_eq!(fix(3, arrival("x", "c")).await, 1);
    assert_eq!(fix(5, arrival("x", "d")).await, 0, "the record before it is the later to be stored, and the older");
    assert_eq!(store.matching(RecordFilter { replay_of: vec![id(3)], ..in_one() }).await, [6, 8]);
    assert_eq!(store.matching(in_one().state(State::Superseded)).await, [6, 8]);

    let policy = IntakePolicy { repeat: true, force: true, ..IntakePolicy::default() };
    store.accept(Intake { policy, ..intake(ONE, [Arrival { replay_of: Some(id(1)), ..arrival("x", "a") }]) }).await;
    let forced = store.record(10).await;
    assert_eq!((forced.state, forced.resend), (State::Waiting, Some(Resend::Force)));

    let versioned = |content, version: &str| Arrival { version: Some(version.into()), ..arrival("z", content) };
    for version in ["5", "8", "6"] {
        store.push([versioned("a", version)]).await;
    }
    assert_eq!(store.record(11).await.version.as_deref(), Some("8"));
    assert_eq!(store.push([versioned("b", "7")]).await.outdated, 1, "`z` was said again under a newer version");
}

pub async fn a_repeated_request_gets_its_first_receipt(store: Subject) {
    let keyed =
        |pipeline, key: &str, count| Intake { idempotency_key: Some(key.into()), ..intake(pipeline, people(0..count)) };
    let together = store.write(accepting([keyed(ONE, "k\0", 2), keyed(ONE, "k\0", 2)])).await;
    let again = Receipt { repeat: true, ..together[0].clone() };
    assert!(!together[0].repeat && together[1] == again);
    assert_eq!(store.accept(keyed(ONE, "k\0", 2)).await, again);
    assert_eq!(store.ledger(ONE).await.received, 2);

    assert_eq!(store.accept(keyed(ONE, "k\0", 3)).await.payload_id.number(), 2);
    assert_eq!(store.accept(keyed(ONE, "other", 2)).await.payload_id.number(), 3);
    assert_eq!(store.accept(keyed(TWO, "k\0", 2)).await.payload_id, PayloadId::new(TWO, 1));
}

pub async fn a_fetched_page_with_nothing_new_keeps_its_counts_but_no_body(store: Subject) {
    let fetched = Intake { origin: Origin { run: Some("r".into()), ..Origin::default() }, ..intake(ONE, people(0..2)) };
    store.write(accepting([fetched.clone(), fetched, intake(ONE, people(0..2))])).await;
    assert_eq!(store.bodies().await, [1, 3]);
    assert_eq!(store.payload(2).await.receipt.duplicates, 2);
}

pub async fn a_reread_counts_no_duplicates_and_with_nothing_new_leaves_no_payload(store: Subject) {
    let policy = IntakePolicy { fetched: true, reread: true, ..IntakePolicy::default() };
    let reread = |count| Intake { policy, ..intake(ONE, people(0..count)) };
    let receipts = store.write(accepting([reread(2), reread(2), reread(3)])).await;
    let counts = receipts.iter().map(|it| (it.payload_id.number(), it.records, it.duplicates));
    assert_eq!(Vec::from_iter(counts), [(1, 2, 0), (2, 0, 0), (3, 1, 0)]);
    assert_eq!((store.bodies().await, store.ledger(ONE).await.received), (vec![1, 3], 3));
}

pub async fn parents_without_members_are_counted_once(store: Subject) {
    let parents = |pipeline, childless: &[i64], matched| Intake {
        parents: Parents { childless: childless.to_vec(), matched, rosters: Vec::new() },
        ..intake(pipeline, [])
    };
    for (childless, matched, new, sums) in
        [([1, -2, 1], false, 2, (2, 2)), ([1, 3, 3], true, 1, (3, 0)), ([3, 4, 5], false, 2, (5, 2))]
    {
        assert_eq!(store.accept(parents(ONE, &childless, matched)).await.childless, new);
        let counts = store.ledger(ONE).await;
        assert_eq!((counts.childless, counts.unmatched), sums);
    }
    assert_eq!(store.payload(1).await.receipt.childless, 2);
    assert_eq!(store.accept(parents(TWO, &[1], false)).await.childless, 1);
}

pub async fn concurrent_commits_store_each_record_once(store: Subject) {
    let commit = |nth: usize| {
        let order = if nth.is_multiple_of(2) { [ONE, TWO] } else { [TWO, ONE] };
        store.write(accepting(order.map(|pipeline| intake(pipeline, people(nth..nth + 10)))))
    };
    join_all((0..16).map(commit)).await;
    for pipeline in [ONE, TWO] {
        let counts = store.ledger(pipeline).await;
        assert_eq!((counts.received, counts.of(State::Waiting)), (160, 25));
    }
    assert_eq!(store.matching(in_one()).await, (1..=25).collect::<Vec<_>>());
}

pub async fn a_body_whose_records_are_cut_from_it_reads_back_whole(store: Subject) {
    let mut backwards = cut_from_its_body(intake(ONE, people(7..9)));
    backwards.arrivals.reverse();
    let with_reject = [arrival("x", "a"), reject("?"), arrival("y", "a")];
    let sent = [people(0..3), people([0, 3, 1, 4, 2]), people(0..2), with_reject.into()];
    let sent = Vec::from_iter(sent.map(|some| cut_from_its_body(intake(ONE, some))).into_iter().chain([backwards]));
    store.write(accepting(sent.clone())).await;
    let stored = store.payloads(&PayloadQuery { with_body: true, ..PayloadQuery::new(ONE, 9) }).await.unwrap();
    assert!(stored.into_iter().map(|payload| payload.body).eq(sent.into_iter().map(|intake| intake.body)));
    assert_eq!(store.record(4).await.original.unwrap(), "p3=a");
}

pub async fn a_dropped_commit_is_all_or_nothing_and_blocks_nobody(store: Subject) {
    for polls in 1.. {
        let commit = accepting([intake(ONE, people(polls * 3..polls * 3 + 3))]);
        let mut future = store.commit(&commit);
        let mut left = polls;
        let finished = std::future::poll_fn(|context| {
            left -= 1;
            match future.as_mut().poll(context) {
                std::task::Poll::Pending if left > 0 => std::task::Poll::Pending,
                outcome => std::task::Poll::Ready(outcome.map(Result::unwrap).is_ready()),
            }
        })
        .await;
        drop(future);
        store.push([]).await;
        assert_eq!(store.counts(&[ONE]).await.unwrap()[0].received % 3, 0);
        if finished {
            break;
        }
    }
    assert!(store.ledger(ONE).await.received >= 3);
}
