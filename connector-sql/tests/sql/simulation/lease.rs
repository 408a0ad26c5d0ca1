//! What the histories leave out, since a lease runs by no test clock.

use std::time::Duration;

use connector_core::model::PipelineKey;
use connector_core::store::LeaseKind;
use connector_core::{State, Store};
use sea_orm::ConnectionTrait;

use super::World;
use crate::support::Place;

on_both_stores!(a_lease_that_was_renewed_in_the_future_is_free);

async fn a_lease_that_was_renewed_in_the_future_is_free(place: &Place) {
    let store = place.open().await;
    let acquire = async || store.acquire(PipelineKey(1), LeaseKind::Delivery, Duration::from_secs(600)).await.unwrap();
    assert!(acquire().await.is_some() && acquire().await.is_none());
    let an_hour_on =
        "UPDATE connector_leases SET renewed_at = renewed_at + 3600000000, expires_at = expires_at + 3600000000";
    place.connect().await.execute_unprepared(an_hour_on).await.unwrap();
    assert!(acquire().await.is_some());
}

#[tokio::test]
async fn a_worker_that_cannot_renew_its_lease_makes_no_call_once_that_has_run_out() {
    let place = Place::sqlite();
    let world = World::new(&place.open().await, 0).await;
    let claiming = world.worker.life.hold_next_commit();
    let slow_commit = async {
        let _held = claiming.await.unwrap();
        world.worker.life.cut_off();
        tokio::time::sleep(Duration::from_secs(10)).await;
    };
    let (report, ()) = tokio::join!(world.worker.connector.deliver_due(&world.slug), slow_commit);
    assert!(report.is_err() && world.site.receiver.lock().events.is_empty());
    assert!(world.records().await.iter().all(|(record, _)| (record.state, record.attempts) == (State::Waiting, 0)));
}
