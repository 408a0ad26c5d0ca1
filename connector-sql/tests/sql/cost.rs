//! No query of a worker or of an admin page reads more as history grows. The databases count the work; no clock does.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use connector_core::model::{
    Arrival, Category, Digest, PayloadId, PipelineKey, RecordFilter, RecordId, State, Timestamp,
};
use connector_core::store::{
    Commit, Intake, LeaseKind, LogEntry, LogQuery, Move, Order, Patch, PayloadQuery, RecordQuery, Sweep, Update,
};
use connector_core::{Connector, Delivery, Json, PipelineSpec, Store};
use connector_sql::SqlStore;
use futures_util::FutureExt;
use sea_orm::{ConnectionTrait, DatabaseConnection};
use serde_json::json;
use sqlx::postgres::PgPoolOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};

use crate::support::{Place, column};

on_both_stores!(no_query_reads_more_as_history_grows, an_update_reads_no_more_as_the_versions_of_its_id_grow);

const PIPELINE: PipelineKey = PipelineKey(1);
const BATCH: u64 = 10;

/// One connection, and the work that it has done: instructions on SQLite, and rows on PostgreSQL.
struct Meter {
    database: DatabaseConnection,
    instructions: Option<Arc<AtomicI64>>,
}

impl Meter {
    async fn new(place: &Place) -> Self {
        match place {
            Place::Postgres(schema) => {
                let pool = PgPoolOptions::new().max_connections(1).connect(&schema.url()).await.unwrap();
                Self { database: pool.into(), instructions: None }
            }
            Place::Sqlite(folder) => {
                let file = SqliteConnectOptions::new().filename(folder.path().join("db")).create_if_missing(true);
                let pool = SqlitePoolOptions::new().max_connections(1).connect_with(file).await.unwrap();
                let instructions = Arc::new(AtomicI64::new(0));
                let counter = instructions.clone();
                let count = move || counter.fetch_add(1, Ordering::Relaxed) >= 0;
                pool.acquire().await.unwrap().lock_handle().await.unwrap().set_progress_handler(10, count);
                Self { database: pool.into(), instructions: Some(instructions) }
            }
        }
    }

    async fn read(&self) -> i64 {
        if let Some(instructions) = &self.instructions {
            return instructions.load(Ordering::Relaxed);
        }
        self.database.execute_unprepared("SELECT pg_stat_force_next_flush()").await.unwrap();
        let rows = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::bigint FROM pg_stat_user_tables
                    WHERE schemaname = current_schema()";
        column(&self.database, rows).await[0]
    }
}

/// A batch comes each minute.
fn time_of(batch: u64) -> Timestamp {
    Timestamp::default() + Duration::from_secs(batch * 60)
}

fn ids_of(batch: u64) -> Vec<RecordId> {
    (1..=BATCH).map(|nth| RecordId::new(PIPELINE, batch * BATCH + nth)).collect()
}

fn accept(batch: u64, commit: &mut Commit) {
    let mut intake = Intake::default();
    (intake.pipeline, intake.received_at, intake.body) = (PIPELINE, time_of(batch), Some("[]".into()));
    (intake.idempotency_key, intake.origin.run) = (Some(batch.to_string()), Some(batch.to_string()));
    for id in ids_of(batch) {
        let mut arrival = Arrival::default();
        (arrival.external_id, arrival.digest) = (Some(id.to_string()), Digest::of(id.to_string()));
        intake.arrivals.push(arrival);
    }
    commit.intakes.push(intake);
}

fn settle(batch: u64, state: State, commit: &mut Commit) {
    let (mut update, mut call) = (Update::default(), LogEntry::default());
    (update.state, update.updated_at, update.correlation_id) = (state, time_of(batch), Some(batch.to_string()));
    update.due_at = (state == State::Failed).then_some(time_of(batch));
    update.category = if state == State::Delivered { Patch::Keep } else { Patch::Set(Category::Permanent) };
    commit.moves.push(Move::new(ids_of(batch), State::Waiting, update));
    (call.log, call.pipeline, call.tenant) = ("call".into(), Some(PIPELINE), Some("default".into()));
    (call.subject, call.at) = (Some(batch.to_string()), time_of(batch));
    commit.entries.push(call);
}

/// Stores these batches, and delivers all but the last three: one is dead, one failed and one waiting.
async fn live_through(store: &SqlStore, batches: std::ops::Range<u64>) {
    let (mut accepting, mut settling) = (Commit::default(), Commit::default());
    for batch in batches.clone() {
        accept(batch, &mut accepting);
        match batches.end - batch {
            1 => {}
            2 => settle(batch, State::Failed, &mut settling),
            3 => settle(batch, State::Dead, &mut settling),
            _ => settle(batch, State::Delivered, &mut settling),
        }
    }
    store.commit(&accepting).await.unwrap();
    store.commit(&settling).await.unwrap();
}

/// The work of each query, where `next` is the first batch that has not come.
async fn costs(store: &SqlStore, meter: &Meter, next: u64) -> Vec<(&'static str, i64)> {
    let (now, recent, middle) = (time_of(next), time_of(next - 5), next / 2);
    let mut costs = Vec::new();
    macro_rules! measure {
        ($name:expr, $operation:expr) => {{
            let before = meter.read().await;
            $operation.await.unwrap();
            costs.push(($name, meter.read().await - before));
        }};
    }
    macro_rules! with {
        ($value:expr $(, $field:ident = $new:expr)*) => {{
            let mut value = $value;
            $(value.$field = $new;)*
            value
        }};
    }
    let ours = || RecordFilter::all().pipeline(PIPELINE);
    let page = |filter| RecordQuery::new(filter, 10);
    let newest = |filter| with!(page(filter), order = Order::NewestFirst);
    let queued = || ours().state(State::Waiting).state(State::Failed);
    for (name, query) in [
        ("the queue", page(ours().state(State::Waiting)).with_content(1 << 20)),
        ("retries", with!(page(ours().state(State::Failed)), due_by = Some(now))),
        ("calls left by a crash", page(ours().state(State::Sending))),
        ("records in doubt", with!(page(queued()), in_doubt = true)),
        ("the newest", newest(ours())),
        ("a later page", with!(newest(ours()), after = Some(ids_of(middle)[0]))),
        ("the delivered", newest(ours().state(State::Delivered))),
        ("the backlog", page(queued())),
        ("all dead letters", page(RecordFilter::all().state(State::Dead).category(Category::Permanent))),
        ("a category", page(ours().category(Category::Validation))),
        ("a period", page(with!(ours(), since = Some(recent)))),
        ("an id", page(ours().id(ids_of(middle)[0]))),
        ("an external id", page(RecordFilter::all().external_id(ids_of(middle)[0].to_string()))),
        ("a payload's records", page(with!(ours(), payload = Some(PayloadId::new(PIPELINE, middle))))),
        ("a correlation id", page(with!(RecordFilter::all(), correlation_id = Some(middle.to_string())))),
    ] {
        measure!(name, store.records(&query));
    }
    let payloads = || PayloadQuery::new(PIPELINE, 10);
    for (name, query) in [
        ("the newest payloads", with!(payloads(), order = Order::NewestFirst)),
        ("a run's payloads", with!(payloads(), run = Some(middle.to_string()))),
        ("a period's payloads", with!(payloads(), since = Some(recent))),
    ] {
        measure!(name, store.payloads(&query));
    }
    let calls = || LogQuery::new("call", 10);
    for (name, query) in [
        ("all calls", calls()),
        ("a rare log", LogQuery::new("audit", 10)),
        ("a tenant's calls", with!(calls(), tenant = Some("other".into()))),
        ("a pipeline's calls", with!(calls(), pipeline = Some(PipelineKey(2)), tenant = Some("default".into()))),
        ("one call", with!(calls(), pipeline = Some(PIPELINE), subject = Some("1".into()))),
    ] {
        measure!(name, store.entries(&query));
    }
    measure!("causes", store.tally(&ours().state(State::Failed).state(State::Dead)));
    measure!("counts", store.counts(&[PIPELINE]));
    measure!("activity", store.activity(&[PIPELINE], recent));
    measure!("what is due", store.due(now));
    measure!("a lease", store.acquire(PIPELINE, LeaseKind::Delivery, Duration::ZERO));
    measure!("intake and settling", live_through(store, next..next + 4).map(Ok::<(), ()>));

    let sweep = with!(Sweep::default(), pipeline = PIPELINE, before = recent, logs = vec!["call".into()], limit = 500);
    while store.sweep(&sweep).await.unwrap() > 0 {}
    measure!("retention with nothing to do", store.sweep(&sweep));
    costs
}

async fn no_query_reads_more_as_history_grows(place: &Place) {
    let meter = Meter::new(place).await;
    let store = place.share(&meter.database).await.unwrap();
    live_through(&store, 0..120).await;
    let early = costs(&store, &meter, 120).await;
    live_through(&store, 124..1200).await;
    let mut grown = Vec::new();
    for (late, statistics) in [(1200, "stale"), (1320, "fresh")] {
        for ((name, before), (_, after)) in early.iter().zip(costs(&store, &meter, late).await) {
            // Ten times the history; the slack is for the few more records that are unsettled.
            if after > 2 * before + 200 {
                grown.push(format!("{name}: from {before} to {after}, with {statistics} statistics"));
            }
        }
        live_through(&store, late + 4..late + 120).await;
        for table in ["records", "arrivals", "payloads", "bodies", "entries", "correlations", "hours"] {
            meter.database.execute_unprepared(&format!("ANALYZE connector_{table}")).await.unwrap();
        }
    }
    assert!(early.iter().map(|(_, cost)| cost).sum::<i64>() > 100, "the meter counts nothing");
    assert_eq!(grown, [""; 0]);
}

async fn an_update_reads_no_more_as_the_versions_of_its_id_grow(place: &Place) {
    let meter = Meter::new(place).await;
    let store = place.share(&meter.database).await.unwrap();
    let builder = Connector::builder(store.clone()).deliver_fn("sink", |_: Delivery<Json>| async { Ok(()) });
    let connector = builder.build().await.unwrap();
    connector.apply(PipelineSpec::push("p").id_path("id").version_path("edit").deliver_with("sink")).await.unwrap();
    let edits = |all: std::ops::Range<u64>| Vec::from_iter(all.map(|edit| json!({ "id": "busy", "edit": edit })));

    let mut costs = Vec::new();
    for history in [0..200, 201..3000] {
        let ids = connector.push("p", &edits(history.clone())).await.unwrap().record_ids().collect();
        let mut delivered = Update::default();
        delivered.state = State::Delivered;
        let mut commit = Commit::default();
        commit.moves.push(Move::new(ids, State::Waiting, delivered));
        store.commit(&commit).await.unwrap();
        meter.database.execute_unprepared("ANALYZE connector_records; ANALYZE connector_arrivals").await.unwrap();

        let before = meter.read().await;
        connector.push("p", &edits(history.end..history.end + 1)).await.unwrap();
        assert_eq!(connector.deliver_due("p").await.unwrap().delivered, 1);
        costs.push(meter.read().await - before);
    }
    assert!(costs[0] > 0 && costs[1] < 2 * costs[0] + 200, "{costs:?}");
}
