use std::pin::pin;
use std::time::Duration;

use super::support::*;
use crate::ErrorKind;
use crate::model::{Arrival, Counts, Parents, State};
use crate::store::{Installment, Intake, Lease, LeaseKind, PayloadQuery};

/// The payload, in commits of two arrivals under a new lease.
async fn in_installments(store: &Subject, whole: &Intake) -> (Lease, Vec<Intake>) {
    let lease = store.acquire(ONE, LeaseKind::Intake, LONG).await.unwrap().unwrap();
    let count = whole.arrivals.len().div_ceil(2);
    let installment = |(nth, arrivals): (usize, &[Arrival])| Intake {
        installment: Some(Installment { lease, is_first: nth == 0, is_last: nth + 1 == count }),
        arrivals: arrivals.into(),
        ..whole.clone()
    };
    (lease, whole.arrivals.chunks(2).enumerate().map(installment).collect())
}

pub async fn a_payload_counts_only_with_its_last_installment(store: Subject) {
    store.push(people(0..1)).await;
    let before = Counts { has_unfinished: true, ..store.ledger(ONE).await };
    let whole = cut_from_its_body(intake(ONE, people([1, 0, 2, 1, 3])));
    let (_, mut ahead) = in_installments(&store, &whole).await;
    let last = ahead.pop().unwrap();
    for installment in ahead {
        store.accept(installment).await;
        assert_eq!(store.ledger(ONE).await, before);
        assert_eq!(store.payloads(&PayloadQuery::new(ONE, 9)).await.unwrap().len(), 1);
        for filter in [in_one().state(State::Waiting), in_one().external_id("p1").external_id("p0"), in_one()] {
            assert_eq!(store.matching(filter).await, [1]);
        }
    }
    let receipt = store.accept(last).await;
    assert_eq!((receipt.first_record, receipt.records, receipt.duplicates), (id(2), 3, 2));
    assert!(matches!(store.ledger(ONE).await, Counts { received: 6, has_unfinished: false, .. }));
    let payload = store.payload(2).await;
    assert_eq!((payload.receipt, payload.body), (receipt, whole.body));
}

pub async fn another_payload_waits_for_the_last_installment(store: Subject) {
    let (_, installments) = in_installments(&store, &intake(ONE, people(0..4))).await;
    store.accept(installments[0].clone()).await;
    let mut other = pin!(store.push(people(3..5)));
    assert!(tokio::time::timeout(Duration::from_millis(100), &mut other).await.is_err());
    let rest = async {
        assert_eq!(store.accept(intake(TWO, people(0..1))).await.records, 1);
        store.accept(installments[1].clone()).await
    };
    let (other, large) = tokio::join!(other, rest);
    assert_eq!((large.records, other.first_record, other.records, other.duplicates), (4, id(5), 1, 1));
}

pub async fn installments_whose_lease_has_lapsed_are_undone(store: Subject) {
    store.push([versioned("x", 1)]).await;
    let parents = || Parents { childless: vec![7], matched: true, rosters: Vec::new() };
    let arrivals = [versioned("x", 2), arrival("y", "a"), reject("?"), arrival("y", "b"), arrival("z", "a")];
    let (lease, installments) =
        in_installments(&store, &Intake { parents: parents(), ..intake(ONE, arrivals.clone()) }).await;
    for installment in &installments[..2] {
        store.accept(installment.clone()).await;
    }
    store.renew(&lease, Duration::ZERO).await.unwrap();

    let again = store.accept(Intake { parents: parents(), ..intake(ONE, arrivals) }).await;
    assert_eq!((again.first_record, again.records, again.rejects, again.childless), (id(2), 4, 1, 1));
    let late = store.commit(&accepting([installments[2].clone()])).await;
    assert_eq!(late.map_err(|error| error.kind()), Err(ErrorKind::Unavailable));
    assert_eq!(store.ledger(ONE).await.received, 6);
    assert_eq!(store.matching(in_one().external_id("y")).await, [3, 5]);
}

pub async fn a_repeated_request_is_known_by_its_first_installment(store: Subject) {
    let whole = Intake { idempotency_key: Some("k".into()), ..intake(ONE, people(0..4)) };
    let (_, installments) = in_installments(&store, &whole).await;
    store.accept(installments[0].clone()).await;
    let first = store.accept(installments[1].clone()).await;
    let again = store.accept(installments[0].clone()).await;
    assert_eq!((again.repeat, again.payload_id, again.records), (true, first.payload_id, 4));
    assert_eq!(store.push(people(4..5)).await.first_record, id(5));
}
