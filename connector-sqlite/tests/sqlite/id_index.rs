//! Each process mirrors the newest external ids in memory, and must never miss one for that.

use std::ops::Range;

use connector_core::Store;
use connector_core::model::{Arrival, PipelineKey, RecordFilter};
use connector_core::store::{Commit, Intake, RecordQuery};
use connector_sqlite::sea_orm::ConnectionTrait;
use connector_sqlite::{SqlStore, open};

fn accepting(people: Range<u32>) -> Commit {
    let (mut commit, mut intake) = (Commit::default(), Intake::default());
    intake.pipeline = PipelineKey(1);
    for person in people {
        let mut arrival = Arrival::default();
        arrival.external_id = Some(person.to_string());
        intake.arrivals.push(arrival);
    }
    commit.intakes.push(intake);
    commit
}

async fn new_among(store: &SqlStore, people: Range<u32>) -> u64 {
    store.commit(&accepting(people)).await.unwrap()[0].records
}

async fn finds(store: &SqlStore, person: u32) -> usize {
    store.records(&RecordQuery::new(RecordFilter::all().external_id(person.to_string()), 9)).await.unwrap().len()
}

#[tokio::test]
async fn each_process_knows_the_ids_that_another_has_logged_or_filed() {
    let folder = tempfile::tempdir().unwrap();
    let process = async || open(folder.path().join("connector.db")).await.unwrap();
    let (one, other, idle) = (process().await, process().await, process().await);
    assert_eq!(new_among(&one, 0..10).await, 10);
    assert_eq!((new_among(&other, 5..20).await, finds(&idle, 19).await), (10, 1));

    // Enough rows for every slice to be filed, and for those that the others have not read to go.
    assert_eq!(new_among(&one, 15..100).await, 80);
    for first in (100..66_000).step_by(3000) {
        new_among(&one, first..66_000.min(first + 3000)).await;
    }
    for first in (100_000..235_000).step_by(9000) {
        assert_eq!(new_among(&one, first..first + 9000).await, 9000);
    }
    let oldest = sqlx::query_scalar::<_, i64>("SELECT min(id) FROM connector_id_log");
    assert!(oldest.fetch_one(one.connection().get_sqlite_connection_pool()).await.unwrap() > 4);
    assert_eq!((new_among(&other, 65_990..66_010).await, new_among(&other, 0..5000).await), (10, 0));
    for store in [one, other, idle, process().await] {
        assert_eq!([finds(&store, 0).await, finds(&store, 40_000).await, finds(&store, 66_009).await], [1; 3]);
        assert_eq!((new_among(&store, 0..30).await, new_among(&store, 65_990..66_010).await), (0, 0));
    }
}

#[tokio::test]
async fn a_commit_that_fails_at_its_end_leaves_no_id_behind() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let run = async |statement| store.connection().execute_unprepared(statement).await.unwrap();
    run("CREATE TRIGGER late BEFORE INSERT ON connector_hours BEGIN SELECT raise(ABORT, 'no'); END").await;
    store.commit(&accepting(0..5)).await.unwrap_err();
    run("DROP TRIGGER late").await;
    assert_eq!((finds(&store, 0).await, new_among(&store, 3..8).await, new_among(&store, 0..9).await), (0, 5, 4));
}
