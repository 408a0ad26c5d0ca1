//! Seeded histories from a source to a receiver, on the real engine with default settings and a test clock.
//!
//! `scripts/simulate` runs many more.

mod api;
mod fetching;
mod households;
mod lease;
mod process;
mod receiver;
mod source;
mod verdict;
mod village;

use std::sync::Arc;
use std::time::Duration;

use connector_core::engine::ReplayOptions;
use connector_core::model::{MappingSpec, PipelineKey, Record, RecordFilter};
use connector_core::plugin::NoSettings;
use connector_core::store::RecordQuery;
use connector_core::testing::TestClock;
use connector_core::{Connector, PipelineSpec, State, Store};
use connector_sql::SqlStore;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Place, seeds};
use process::{Life, Mortal};
use receiver::{Event, Got, Line, Trouble};
use source::{FIRST_BAD, Row, Source, Style};
use verdict::Ending;

const STEPS: usize = 24;
/// Each has a pipeline of its own, and every process reads them all.
const HISTORIES_A_DATABASE: usize = 20;
const PAST_ANY_WAIT: Duration = Duration::from_secs(200);

#[tokio::test]
async fn the_receiver_ends_with_what_the_source_holds_on_sqlite() {
    let (seeds, mut framed) = (Vec::from_iter(seeds(0..100)), 0);
    for some in seeds.chunks(HISTORIES_A_DATABASE) {
        framed += simulate(&Place::sqlite(), some).await;
    }
    println!("{} histories; {framed} good records failed just as bad ones do, and stayed dead", seeds.len());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_receiver_ends_with_what_the_source_holds_on_postgres() {
    simulate(&Place::postgres().await, &Vec::from_iter(seeds(0..10))).await;
}

async fn simulate(place: &Place, seeds: &[u64]) -> usize {
    let (store, mut framed) = (place.open().await, 0);
    for &seed in seeds {
        let mut world = World::new(&store, seed).await;
        for _ in 0..STEPS {
            world.step().await;
        }
        world.recover().await;
        framed += world.judge().await.unwrap_or_else(|why| panic!("{}\nseed {seed}: {why}", world.story.join("\n")));
    }
    framed
}

#[derive(Clone)]
struct Process {
    connector: Connector,
    life: Arc<Life>,
}

/// What outlives a process.
struct Site {
    store: SqlStore,
    clock: TestClock,
    source: Source,
    receiver: receiver::Shared,
    concurrency: usize,
}

impl Site {
    async fn start(&self) -> Process {
        let life = Life::new(self.concurrency);
        let (source, receiver, own_life) = (self.source.clone(), self.receiver.clone(), life.clone());
        let builder = Connector::builder(Mortal(self.store.clone(), life.clone()))
            .clock(self.clock.clone())
            .transport("table", move |_: NoSettings, _| Ok(source.clone()))
            .deliverer("receiver", move |_: NoSettings, _| Ok(Line(receiver.clone(), own_life.clone())));
        Process { connector: builder.build().await.unwrap(), life }
    }
}

struct World {
    random: Rng,
    site: Site,
    style: Style,
    slug: String,
    key: PipelineKey,
    worker: Process,
    operator: Process,
    /// What a versioned source has sent or has yet to, and may send at any time.
    in_the_post: Vec<Row>,
    story: Vec<String>,
    /// How many of the receiver's events are in the story.
    told: usize,
}

impl World {
    async fn new(store: &SqlStore, seed: u64) -> Self {
        // The engine's jitter comes from this.
        fastrand::seed(seed);
        let mut random = Rng::with_seed(seed);
        let style = [Style::Plain, Style::Versioned, Style::Fetched][random.usize(..3)];
        let (clock, source, receiver) = Default::default();
        let site =
            Site { store: store.clone(), clock, source, receiver, concurrency: if seed % 8 == 7 { 3 } else { 1 } };
        {
            let mut receiver = site.receiver.lock();
            (receiver.takes_lists, receiver.has_probe, receiver.is_atomic) =
                (random.bool(), random.bool(), random.bool());
            receiver.remembered = random.bool().then(Default::default);
        }
        let slug = format!("seed-{seed}");
        let mut spec = PipelineSpec::new(&slug, if style == Style::Fetched { "table" } else { "push" })
            .id_path("$.person")
            .mapping(MappingSpec::template(json!({ "person": "$.person", "value": "$.value" })))
            .deliver_with("receiver");
        spec.version_path = (style != Style::Plain).then(|| "$.version".to_owned());
        spec.delivery.concurrency = site.concurrency;
        let (worker, operator) = (site.start().await, site.start().await);
        worker.connector.apply(spec).await.unwrap();
        let key = worker.connector.push(&slug, &json!([])).await.unwrap().payload_id.pipeline();
        let (in_the_post, story, told) = (Vec::new(), vec![format!("{style:?}")], 0);
        let mut world = Self { random, site, style, slug, key, worker, operator, in_the_post, story, told };
        let first = Vec::from_iter((0..world.random.usize(1..6)).map(|_| world.site.source.add()));
        world.send(first).await;
        world
    }

    fn tell(&mut self, what: String) {
        let receiver = self.site.receiver.lock();
        self.story.extend(receiver.events[self.told..].iter().map(|event| format!("    {event:?}")));
        self.told = receiver.events.len();
        self.story.push(what);
    }

    async fn step(&mut self) {
        match self.random.u8(..32) {
            0..=8 => self.edit().await,
            9..=10 => self.repeat().await,
            11..=16 => self.deliver().await,
            17..=18 => {
                for _ in 0..self.random.usize(2..12) {
                    self.site.clock.advance(PAST_ANY_WAIT);
                    self.deliver().await;
                }
            }
            19..=22 => {
                let trouble = Trouble::any(&mut self.random);
                let mut receiver = self.site.receiver.lock();
                receiver.outage = receiver.outage.is_none().then_some(trouble);
                let news = format!("outage {:?}", receiver.outage);
                drop(receiver);
                self.tell(news);
            }
            23 => self.site.receiver.lock().blip = Some(Trouble::any(&mut self.random)),
            24..=26 => self.worker.life.die_after(self.random.u32(..14)),
            27 => {
                self.tell("the clock steps back".into());
                self.site.clock.step_back(Duration::from_secs(86_400));
            }
            28..=29 => self.replay().await,
            _ => self.correct().await,
        }
    }

    async fn edit(&mut self) {
        let mut people = Vec::from_iter(0..self.site.source.rows().len());
        self.random.shuffle(&mut people);
        people.truncate(self.random.usize(1..4));
        let mut rows = Vec::from_iter(people.iter().map(|&it| self.site.source.edit(it, self.style, &mut self.random)));
        self.tell(format!("edit {rows:?}"));
        if self.style == Style::Versioned {
            self.in_the_post.extend(&rows);
            rows.retain(|_| self.random.u8(..4) > 0);
        }
        self.send(rows).await;
    }

    async fn repeat(&mut self) {
        let mut rows = if self.style == Style::Versioned { self.in_the_post.clone() } else { self.site.source.rows() };
        self.random.shuffle(&mut rows);
        rows.truncate(3);
        self.send(rows).await;
    }

    /// Until it is acknowledged.
    async fn send(&mut self, rows: Vec<Row>) {
        self.tell(format!("send {rows:?}"));
        let body = Value::from_iter(rows.into_iter().map(Row::json));
        loop {
            let sent = match self.style {
                Style::Fetched => self.worker.connector.fetch(&self.slug).await.map(drop),
                _ => self.worker.connector.push(&self.slug, &body).await.map(drop),
            };
            if !self.restart_if_dead().await {
                return sent.unwrap();
            }
        }
    }

    async fn deliver(&mut self) {
        self.site.clock.advance(Duration::from_secs(self.random.u64(..12)));
        let report = self.worker.connector.deliver_due(&self.slug).await;
        if !self.restart_if_dead().await {
            assert!(!report.unwrap().busy);
        }
    }

    async fn restart_if_dead(&mut self) -> bool {
        let Some(lost) = self.worker.life.remains() else { return false };
        self.site.receiver.lock().events.extend(lost.into_iter().map(Event::Lost));
        self.tell("the worker died".into());
        self.worker = self.site.start().await;
        true
    }

    /// Does an operator's act with two clicks. Between the first one's reading and its writing, the world may move on.
    async fn click_twice(&mut self, act: impl AsyncFn(&Connector)) {
        let Process { connector, life } = self.operator.clone();
        let (reached, races) = (life.hold_next_commit(), self.random.bool());
        let meanwhile = async {
            if let Ok(_held) = reached.await
                && races
            {
                self.edit().await;
                self.deliver().await;
            }
        };
        let first = async {
            act(&connector).await;
            life.let_go();
        };
        tokio::join!(first, meanwhile);
        act(&connector).await;
    }

    async fn replay(&mut self) {
        let state = if self.random.bool() { State::Delivered } else { State::Dead };
        let (slug, seen) = (self.slug.clone(), self.operator.connector.as_of(&self.slug).await.unwrap());
        let counted = self.records().await.into_iter().filter(|(record, _)| record.state == state);
        let mut people = Vec::from_iter(counted.map(|(_, held)| held.person));
        people.sort_unstable();
        people.dedup();
        self.site.receiver.lock().events.extend(people.into_iter().map(Event::Replay));
        self.tell(format!("replay {state}"));
        let filter = RecordFilter::all().state(state).as_of(seen);
        self.click_twice(async |it| _ = it.replay(&slug, &filter, ReplayOptions::default()).await.unwrap()).await;
    }

    async fn correct(&mut self) {
        let rejects = self.rejects().await;
        if let Some(reject) = self.random.choice(rejects) {
            self.tell(format!("correct {}", reject.id));
            // It is refused if the reject is out of date.
            self.click_twice(async |it| drop(it.correct(reject.id, corrected(&reject)).await)).await;
        }
    }

    async fn all(&self) -> Vec<Record> {
        let query = RecordQuery::new(RecordFilter::all().pipeline(self.key), usize::MAX);
        self.site.store.records(&query.with_content(usize::MAX)).await.unwrap()
    }

    async fn rejects(&self) -> Vec<Record> {
        self.all().await.into_iter().filter(|it| it.reject.is_some() && it.state == State::Dead).collect()
    }

    async fn records(&self) -> Vec<(Record, Got)> {
        let with_content = |record: Record| {
            let held = serde_json::from_slice(record.content().unwrap()).unwrap();
            (record, held)
        };
        self.all().await.into_iter().filter(|record| record.reject.is_none()).map(with_content).collect()
    }

    /// The post arrives and the rejects are corrected. Then the receiver is back, one more person comes, and time passes.
    async fn recover(&mut self) {
        let late = std::mem::take(&mut self.in_the_post);
        self.send(late).await;
        let mut rejects = self.rejects().await;
        self.random.shuffle(&mut rejects);
        for reject in rejects {
            self.tell(format!("correct {}", reject.id));
            self.operator.connector.correct(reject.id, corrected(&reject)).await.ok();
        }
        self.tell("the receiver is back".into());
        {
            let mut receiver = self.site.receiver.lock();
            (receiver.outage, receiver.blip) = (None, None);
        }
        self.worker = self.site.start().await;
        self.worker.connector.push(&self.slug, &self.site.source.add().json()).await.unwrap();
        for _ in 0..100 {
            self.site.clock.advance(PAST_ANY_WAIT);
            self.deliver().await;
            let is_good_and_left =
                |(record, held): &(Record, Got)| !record.state.is_settled() && held.value < FIRST_BAD;
            if !self.records().await.iter().any(is_good_and_left) {
                break;
            }
        }
    }

    async fn judge(&mut self) -> Result<usize, String> {
        let (records, source) = (self.records().await, self.site.source.history());
        let states = records.iter().map(|(it, held)| format!("{} {}={} {}", it.id, held.person, held.value, it.state));
        self.tell(Vec::from_iter(states).join("\n"));
        Ending { source: &source, events: &self.site.receiver.lock().events, records: &records }.check()
    }
}

fn corrected(reject: &Record) -> String {
    String::from_utf8_lossy(reject.original.as_ref().unwrap()).replace("PERSON", "person")
}
