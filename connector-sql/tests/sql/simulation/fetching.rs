//! Seeded histories of the `rest` transport, over a socket, in a process that may die around any commit.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Query;
use connector_core::engine::RunOutcome;
use connector_core::testing::TestClock;
use connector_core::{Connector, Delivery};
use connector_sql::SqlStore;
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::HISTORIES_A_DATABASE;
use super::api::{Api, Design, LATEST_COMMIT, Row};
use super::process::{Life, Mortal};
use crate::support::{Place, seeds};

const RUNS: usize = 10;

#[tokio::test]
async fn the_receiver_ends_with_what_an_api_holds_on_sqlite() {
    let seeds = Vec::from_iter(seeds(0..48));
    let mut unended = 0;
    for some in seeds.chunks(HISTORIES_A_DATABASE) {
        let place = Place::sqlite();
        let store = place.open().await;
        for &seed in some {
            unended += usize::from(!play(&store, seed, "60s").await.unwrap_or_else(|why| panic!("{why}\nseed {seed}")));
        }
    }
    println!("{} histories; in {unended} the source could not show its end, and the last run failed", seeds.len());
}

#[tokio::test]
async fn with_no_overlap_the_same_histories_lose_late_commits() {
    let place = Place::sqlite();
    let store = place.open().await;
    for seed in 0..40 {
        if play(&store, seed, "0s").await.is_err_and(|why| why.contains("is missing")) {
            return;
        }
    }
    panic!("no history lost a row");
}

struct World {
    store: SqlStore,
    clock: TestClock,
    slug: String,
    /// The edits of each id that the receiver got, in order.
    got: Arc<Mutex<HashMap<u64, Vec<u64>>>>,
}

impl World {
    async fn start(&self) -> (Connector, Arc<Life>) {
        let (life, got) = (Life::new(1), self.got.clone());
        let receive = move |delivery: Delivery<Value>| {
            let row = delivery.into_value();
            got.lock().unwrap().entry(row["id"].as_u64().unwrap()).or_default().push(row["edits"].as_u64().unwrap());
            async { Ok(()) }
        };
        let builder = Connector::builder(Mortal(self.store.clone(), life.clone())).clock(self.clock.clone());
        (builder.deliver_fn("receiver", receive).build().await.unwrap(), life)
    }

    /// Every row that was as it is now when the window was opened has arrived, and nothing has twice or out of order.
    fn check(&self, opened: &BTreeMap<usize, Row>, now: &BTreeMap<usize, Row>) -> Result<(), String> {
        let got = self.got.lock().unwrap();
        let has_arrived = |row: &Row| got.get(&(row.id as u64)).and_then(|edits| edits.last()) == Some(&row.edits);
        if let Some(row) = now.values().find(|row| opened.get(&row.id) == Some(row) && !has_arrived(row)) {
            return Err(format!("{row:?} is missing after a complete run"));
        }
        let disorder = got.iter().find(|(_, edits)| !edits.is_sorted_by(|earlier, later| earlier < later));
        disorder.map_or(Ok(()), |(id, edits)| Err(format!("{id} arrived as {edits:?}")))
    }
}

/// Says whether the last run, on a calm source, was complete. An error tells the whole story.
async fn play(store: &SqlStore, seed: u64, overlap: &str) -> Result<bool, String> {
    let mut random = Rng::with_seed(seed);
    let design = Design::any(seed, &mut random);
    let world =
        World { store: store.clone(), clock: TestClock::default(), slug: format!("seed-{seed}"), got: Arc::default() };
    let api = Arc::new(Mutex::new(Api::new(design, random.fork(), world.clock.clone())));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut transport = design.settings(overlap);
    transport["url"] = format!("http://{}/people", listener.local_addr().unwrap()).into();
    transport["max_pages"] = json!(random.bool().then_some(4));
    let served = api.clone();
    let answer = async move |Query(query): Query<HashMap<String, String>>| served.lock().unwrap().answer(&query);
    // Dropped, it stops the server.
    let mut server = tokio::task::JoinSet::new();
    server.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let (mut connector, mut life) = world.start().await;
    let delivery = json!({ "kind": "receiver", "interval": "0s" });
    let spec = json!({ "slug": world.slug, "transport": transport, "id_path": "id", "delivery": delivery });
    connector.apply(serde_json::from_value(spec).unwrap()).await.unwrap();
    let tell = |why: String| format!("{design:?}\n{}\n{why}", api.lock().unwrap().story.join("\n"));
    let mut opened = None;
    let mut calm_ends = 0;
    for run in 0.. {
        {
            let mut api = api.lock().unwrap();
            api.is_calm = run >= RUNS;
            (0..random.usize(..6) * usize::from(run < RUNS)).for_each(|_| api.change());
            world.clock.advance(Duration::from_secs(if run == RUNS { LATEST_COMMIT } else { random.u64(..3) * 40 }));
            api.commit();
            opened.get_or_insert_with(|| api.rows.clone());
        }
        life.die_after(if run < RUNS && random.u8(..5) == 0 { random.u32(..8) } else { u32::MAX });
        let fetched = connector.fetch(&world.slug).await;
        api.lock().unwrap().story.push(format!("== {:?}", fetched.as_ref().map(|run| (run.outcome, &run.error))));
        if life.remains().is_some() {
            (connector, life) = world.start().await;
            continue;
        }
        life.die_after(u32::MAX);
        connector.deliver_due(&world.slug).await.unwrap();
        let outcome = fetched.unwrap().outcome;
        if outcome == RunOutcome::Complete {
            let now = api.lock().unwrap().rows.clone();
            world.check(&opened.take().unwrap_or_default(), &now).map_err(tell)?;
        }
        // The first may finish a window that was opened before the last change.
        calm_ends += usize::from(run >= RUNS && outcome != RunOutcome::Partial);
        match (calm_ends, outcome) {
            (3, RunOutcome::Complete) => break,
            (3, _) if design.may_never_end() => return Ok(false),
            (3, _) => return Err(tell("a calm source did not complete".into())),
            _ if run > 200 => return Err(tell("the window never ends".into())),
            _ => {}
        }
    }
    Ok(true)
}
