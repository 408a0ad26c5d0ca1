use std::time::Duration;

use futures_util::future::join_all;

use super::support::*;
use crate::model::{PipelineKey, State};
use crate::store::LeaseKind::{Delivery, Fetch};
use crate::store::{Commit, Lease, Update};

/// Leases go by the database's clock, which a test cannot set.
async fn expired(store: &Subject) -> Lease {
    let lease = store.acquire(ONE, Delivery, Duration::from_millis(1)).await.unwrap().unwrap();
    tokio::time::sleep(Duration::from_millis(20)).await;
    lease
}

pub async fn a_lease_has_one_holder_for_each_pipeline_and_kind(store: Subject) {
    let mut last_token = i64::MIN;
    for _ in 0..2 {
        let tries = join_all((0..8).map(|_| store.acquire(ONE, Delivery, LONG))).await;
        let holders: Vec<_> = tries.into_iter().filter_map(Result::unwrap).collect();
        assert_eq!(holders.len(), 1);
        assert!(holders[0].token > last_token);
        last_token = holders[0].token;
        assert!(store.renew(&holders[0], Duration::ZERO).await.unwrap());
    }
    for (pipeline, kind) in [(ONE, Delivery), (ONE, Fetch), (TWO, Delivery)] {
        assert!(store.acquire(pipeline, kind, LONG).await.unwrap().is_some());
    }
}

pub async fn an_expired_lease_serves_until_somebody_takes_it(store: Subject) {
    let lease = expired(&store).await;
    store.write(Commit { fence: Some(lease), ..accepting([intake(ONE, people(0..1))]) }).await;
    assert!(store.renew(&lease, LONG).await.unwrap());
    assert_eq!(store.acquire(ONE, Delivery, LONG).await.unwrap(), None);
}

pub async fn a_holder_that_was_replaced_can_write_nothing(store: Subject) {
    let stalled = expired(&store).await;
    let successor = store.acquire(ONE, Delivery, LONG).await.unwrap().unwrap();
    assert!(successor.token > stalled.token);
    store.refuses(Commit { fence: Some(stalled), ..accepting([intake(ONE, people(0..1))]) }).await;
    assert!(!store.renew(&stalled, Duration::ZERO).await.unwrap());
    assert_eq!(store.acquire(ONE, Delivery, LONG).await.unwrap(), None);
    assert_eq!(store.ledger(ONE).await.received, 0);
}

pub async fn a_pipeline_is_due_while_it_has_work_and_no_holder(store: Subject) {
    let none: [PipelineKey; 0] = [];
    store.accept(intake(TWO, [reject("?")])).await;
    store.push(people(0..1)).await;
    store.acquire(ONE, Fetch, LONG).await.unwrap();
    assert_eq!(store.due(minute(0)).await.unwrap(), [ONE]);

    let lease = store.acquire(ONE, Delivery, LONG).await.unwrap().unwrap();
    store.move_all(&[1], to(State::Sending)).await;
    assert_eq!(store.due(minute(0)).await.unwrap(), none);
    store.renew(&lease, Duration::ZERO).await.unwrap();
    assert_eq!(store.due(minute(0)).await.unwrap(), [ONE]);

    store.write(moving(&[1], State::Sending, Update { due_at: Some(minute(5)), ..to(State::Failed) })).await;
    assert_eq!(store.due(minute(4)).await.unwrap(), none);
    assert_eq!(store.due(minute(5)).await.unwrap(), [ONE]);
    store.write(moving(&[1], State::Failed, to(State::Delivered))).await;
    assert_eq!(store.due(minute(9)).await.unwrap(), none);
}
