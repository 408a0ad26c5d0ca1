//! Invented traffic, so that the Admin UI has something to show.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use axum::extract::Query;
use axum::routing::get;
use connector_core::engine::ApplyOptions;
use connector_core::manifest::Manifest;
use connector_core::model::Timestamp;
use connector_core::{Clock, Connector, Result};
use serde_json::{Value, json};

use super::{ANY_PORT, SLUG, Server, listen};

const MANIFEST: &str = include_str!("farms.yaml");
const VILLAGES: [&str; 4] = ["Upper Ford", "Río Claro", "Two Wells", "Long Meadow"];
/// How busy each of the last 23 hours was.
const DAY: [u64; 23] = [3, 2, 1, 1, 2, 5, 9, 14, 18, 21, 17, 12, 15, 20, 23, 19, 13, 9, 7, 8, 11, 14, 10];
const TRICKLE: Duration = Duration::from_secs(20);

/// The system's clock, less some hours.
#[derive(Clone, Default)]
pub(super) struct LateClock(Arc<AtomicU64>);

impl LateClock {
    pub(super) fn by_a_day() -> Self {
        Self(Arc::new(AtomicU64::new(DAY.len() as u64)))
    }
}

impl Clock for LateClock {
    fn now(&self) -> Timestamp {
        Timestamp::from(SystemTime::now()) - Duration::from_secs(3600 * self.0.load(Ordering::Relaxed))
    }
}

pub(super) struct Traffic {
    connector: Connector,
    households: u64,
    /// How many farms the source has.
    farms: Arc<AtomicU64>,
    _source: Server,
}

fn village(number: u64) -> &'static str {
    VILLAGES[number as usize % VILLAGES.len()]
}

/// A few have a size that cannot be delivered.
fn household(number: u64) -> Value {
    let members = match number {
        240 | 610 => "four".to_owned(),
        455 => "0".to_owned(),
        _ => (1 + number % 8).to_string(),
    };
    json!({ "id": format!("HH-{number:03}"), "village": village(number), "members": members, "grant": 25 + number % 6 * 5 })
}

fn farm(number: u64) -> Value {
    json!({ "id": format!("F-{number:04}"), "number": number, "village": village(number), "hectares": 1 + number % 9 })
}

impl Traffic {
    /// Adds a fetched pipeline, and runs both through the hours by which the clock is behind.
    pub(super) async fn with_a_day_behind_it(connector: &Connector, clock: &LateClock, registry: &str) -> Result<Self> {
        let farms = Arc::new(AtomicU64::new(0));
        let known = farms.clone();
        let list = async move |Query(query): Query<HashMap<String, u64>>| {
            let numbers = query.get("from").copied().unwrap_or(1).max(1)..=known.load(Ordering::Relaxed);
            axum::Json(numbers.map(farm).collect::<Vec<_>>())
        };
        let source = Server::start(listen(ANY_PORT).await?, axum::Router::new().route("/farms", get(list)));
        let manifest = MANIFEST.replace("{source}", &source.url).replace("{registry}", registry);
        connector.apply_all(Manifest::parse(&manifest)?.pipelines(), ApplyOptions::default()).await?;

        let mut traffic = Self { connector: connector.clone(), households: 5, farms, _source: source };
        for (busy, in_the_fields) in DAY.into_iter().zip(DAY.into_iter().cycle().skip(3)) {
            clock.0.fetch_sub(1, Ordering::Relaxed);
            traffic.arrive(busy * 3, in_the_fields).await?;
            connector.fetch("farms").await?;
            tokio::try_join!(connector.deliver_due(SLUG), connector.deliver_due("farms"))?;
        }
        Ok(traffic)
    }

    /// Never ends.
    pub(super) async fn trickle(&mut self) {
        loop {
            tokio::time::sleep(TRICKLE).await;
            // The visitor is free to disable the pipeline.
            self.arrive(1, 1).await.ok();
        }
    }

    async fn arrive(&mut self, households: u64, farms: u64) -> Result<()> {
        self.farms.fetch_add(farms, Ordering::Relaxed);
        let new: Vec<_> = (self.households + 1..=self.households + households).map(household).collect();
        self.households += households;
        self.connector.push(SLUG, &json!({ "households": new })).await.map(drop)
    }
}
