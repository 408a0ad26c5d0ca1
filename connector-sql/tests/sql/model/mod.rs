//! Random steps against the engine and a simple model, which must agree after each.
//!
//! `CONNECTOR_TEST_SEEDS=100..2000` tries other seeds.

mod oracle;
mod process;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use connector_core::engine::{DeliveryReport, ReplayOptions};
use connector_core::model::{MappingSpec, PipelineKey, Record, RecordFilter, RecordId, Span};
use connector_core::store::RecordQuery;
use connector_core::testing::TestClock;
use connector_core::{PipelineSpec, Result, State, Store};
use connector_sql::SqlStore;
use fastrand::Rng;
use sea_orm::{ConnectionTrait, DatabaseConnection};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::support::{Place, seeds};
use oracle::Oracle;
use process::Process;

on_both_stores!(the_ledger_and_the_order_hold_after_each_random_step);

const STEPS: usize = 60;
const PAST_ANY_BACKOFF: Duration = Duration::from_secs(3600);

async fn the_ledger_and_the_order_hold_after_each_random_step(place: &Place) {
    let (store, beside) = (place.open().await, place.connect().await);
    for seed in seeds(0..8) {
        println!("seed {seed}");
        let mut world = World::new(store.clone(), beside.clone(), seed).await;
        for _ in 0..STEPS {
            world.step().await;
            world.compare().await;
        }
        world.drain().await;
    }
}

struct World {
    random: Rng,
    store: SqlStore,
    /// Not the store's own connection, since asking for that changes how it writes.
    beside: DatabaseConnection,
    clock: TestClock,
    process: Process,
    /// Workers that are stuck in a call, and whose lease has gone to another.
    stalled: Vec<(Process, JoinHandle<Result<DeliveryReport>>)>,
    spec: PipelineSpec,
    key: PipelineKey,
    /// The mapping writes this into each record.
    edition: u32,
    oracle: Oracle,
    /// What the receiver last took for each person.
    taken: HashMap<u8, u8>,
}

impl World {
    async fn new(store: SqlStore, beside: DatabaseConnection, seed: u64) -> Self {
        let clock = TestClock::default();
        let process = Process::new(&store, &clock).await;
        process.receiver.stall.close();
        let mut random = Rng::with_seed(seed);
        *process.receiver.whim.lock().unwrap() = Some(random.fork());
        let spec = PipelineSpec::push(format!("seed-{seed}")).id_path("$.person").deliver_with("receiver");
        let (stalled, key, edition, oracle, taken) = Default::default();
        let mut world = Self { random, store, beside, clock, process, stalled, spec, key, edition, oracle, taken };
        world.edit().await;
        let receipt = world.process.connector.push(&world.spec.slug, &json!([])).await.unwrap();
        world.key = receipt.payload_id.pipeline();
        world
    }

    async fn step(&mut self) {
        match self.random.u8(..20) {
            0..=5 => self.push().await,
            6..=11 => self.deliver().await,
            12..=13 => self.stall_a_worker().await,
            14 => self.end_a_stall().await,
            15 => self.edit().await,
            16 => self.discard().await,
            _ => self.replay().await,
        }
    }

    async fn push(&mut self) {
        // A few people come again and again, and the others hardly ever.
        let mut people: Vec<u8> = (0..5).chain([5, 85, 165].map(|first| first + self.random.u8(..80))).collect();
        self.random.shuffle(&mut people);
        let mut body = Vec::new();
        for &person in &people[..self.random.usize(1..=people.len())] {
            let (person, content) = (Some(person).filter(|_| self.random.u8(..12) > 0), self.random.u8(..3));
            body.push(match person {
                Some(person) => json!({ "person": person, "content": content }),
                None => json!({ "nobody": self.random.u64(..) }),
            });
            self.oracle.push(person, content);
        }
        println!("push {}", json!(body));
        self.process.connector.push(&self.spec.slug, &body).await.unwrap();
    }

    async fn edit(&mut self) {
        self.edition += 1;
        let template = json!({ "person": "$.person", "content": "$.content", "edition": { "$const": self.edition } });
        self.spec.mapping = Some(MappingSpec::template(template));
        self.spec.paused = Some(self.random.u8(..8) == 0);
        let delivery = &mut self.spec.delivery;
        (delivery.batch_size, delivery.max_attempts) = (self.random.usize(1..7), self.random.u32(1..4));
        (delivery.concurrency, delivery.interval) = (1 + self.random.usize(..4) / 3 * 2, Span(Duration::ZERO));
        delivery.skip_unchanged = false;
        println!("edit {delivery:?}, paused {:?}", self.spec.paused);
        self.process.connector.apply(self.spec.clone()).await.unwrap();
    }

    /// Makes sure, if there are abandoned calls, that the next worker gets as far as finding them.
    fn before_a_shift(&mut self) {
        if self.random.bool() || !self.oracle.abandoned.is_empty() {
            self.clock.advance(PAST_ANY_BACKOFF);
        }
        if !self.spec.is_paused() {
            self.oracle.recover();
        }
    }

    async fn deliver(&mut self) {
        self.before_a_shift();
        assert!(!self.process.connector.deliver_due(&self.spec.slug).await.unwrap().busy);
        let calls = std::mem::take(&mut *self.process.receiver.calls.lock().unwrap());
        assert!(calls.is_empty() || !self.spec.is_paused());
        for (call, answer) in calls {
            let members: Vec<_> = call.records.iter().map(|record| place_of(record.id)).collect();
            println!("call {:?}: {answer:?}", members.iter().map(|at| at + 1).collect::<Vec<_>>());
            self.oracle.check_call(&members, self.spec.delivery.concurrency == 1);
            self.oracle.answer(&members, answer);
            for (record, item) in call.records.iter().zip(members.iter().map(|&at| &self.oracle.items[at])) {
                let expected = json!({ "person": item.person, "content": item.content, "edition": self.edition });
                assert_eq!(record.value.parse::<Value>().unwrap(), expected);
                if item.state == State::Delivered {
                    self.taken.insert(item.person.unwrap(), item.content);
                }
            }
        }
    }

    /// Another process claims a batch and hangs in its first call, until its lease has been taken and given up.
    async fn stall_a_worker(&mut self) {
        // With more, it would go on claiming while the test looks.
        if self.spec.delivery.concurrency > 1 {
            return;
        }
        self.before_a_shift();
        let process = Process::new(&self.store, &self.clock).await;
        let (connector, slug) = (process.connector.clone(), self.spec.slug.clone());
        let mut shift = tokio::spawn(async move { connector.deliver_due(&slug).await });
        tokio::select! {
            report = &mut shift => return assert_eq!(report.unwrap().unwrap().calls, 0),
            () = process.receiver.called.notified() => {}
        }
        let mut on_disk = BTreeMap::<_, Vec<_>>::new();
        for record in self.records().await.iter().filter(|record| record.state == State::Sending) {
            on_disk.entry(record.call.unwrap()).or_default().push(place_of(record.id));
        }
        println!("stall {on_disk:?}");
        let (call, _) = process.receiver.calls.lock().unwrap()[0].clone();
        assert!(call.records.iter().map(|record| place_of(record.id)).eq(on_disk[&call.id].iter().copied()));
        on_disk.into_values().for_each(|members| self.oracle.abandon(members));
        let expire = "UPDATE connector_leases SET expires_at = 0, token = token + 1";
        self.beside.execute_unprepared(expire).await.unwrap();
        self.stalled.push((process, shift));
    }

    /// The worker dies, or it hears that all was delivered and can write none of that.
    async fn end_a_stall(&mut self) {
        let Some((process, shift)) = self.stalled.pop() else { return };
        println!("a stall ends");
        if self.random.bool() {
            shift.abort();
        }
        process.receiver.stall.close();
        assert!(!matches!(shift.await, Ok(Ok(report)) if report.delivered > 0));
    }

    async fn discard(&mut self) {
        let Some(at) = self.random.choice(0..self.oracle.items.len()) else { return };
        println!("discard {}", at + 1);
        self.process.connector.discard(&self.spec.slug, &self.only(at), "a test").await.unwrap();
        self.oracle.discard(at);
    }

    async fn replay(&mut self) {
        let wanted = if self.random.u8(..4) == 0 { State::Delivered } else { State::Dead };
        let records = self.records().await.into_iter().filter(|it| it.state == wanted && it.reject.is_none());
        let candidates: Vec<_> = records.map(|record| place_of(record.id)).collect();
        let Some(at) = self.random.choice(candidates) else { return };
        println!("replay {}", at + 1);
        let filter = self.only(at).state(wanted);
        self.process.connector.replay(&self.spec.slug, &filter, ReplayOptions::default()).await.unwrap();
        self.oracle.replay(at);
    }

    fn only(&self, at: usize) -> RecordFilter {
        RecordFilter::all().id(RecordId::new(self.key, at as u64 + 1))
    }

    async fn records(&self) -> Vec<Record> {
        self.store.records(&RecordQuery::new(RecordFilter::all().pipeline(self.key), usize::MAX)).await.unwrap()
    }

    async fn compare(&self) {
        let (records, counts) = (self.records().await, self.store.counts(&[self.key]).await.unwrap().remove(0));
        assert_eq!(records.len(), self.oracle.items.len());
        for (record, item) in records.iter().zip(&self.oracle.items) {
            let has_failed = matches!(record.state, State::Failed | State::Dead);
            assert_eq!(if has_failed { State::Waiting } else { record.state }, item.state, "{}", record.id);
            assert!(record.attempts <= item.failures, "{}", record.id);
            assert!(!has_failed || item.failures > 0 || item.person.is_none(), "{}", record.id);
        }
        for &state in State::ALL {
            assert_eq!(counts.of(state), records.iter().filter(|record| record.state == state).count() as u64);
        }
        assert_eq!(counts.duplicates, self.oracle.duplicates);
        assert_eq!(counts.received, counts.duplicates + counts.states.values().sum::<u64>());
    }

    /// Once the receiver behaves, nothing stays behind, and it holds each person's last delivered record.
    async fn drain(mut self) {
        *self.process.receiver.whim.lock().unwrap() = None;
        self.spec.paused = Some(false);
        self.process.connector.apply(self.spec.clone()).await.unwrap();
        while !self.stalled.is_empty() {
            self.end_a_stall().await;
        }
        // A record that the first shift finds abandoned may be due only later.
        for _ in 0..2 {
            self.clock.advance(PAST_ANY_BACKOFF);
            self.deliver().await;
        }
        self.compare().await;
        assert!(self.records().await.iter().all(|record| record.state.is_settled() || record.state == State::Dead));
        let delivered = self.oracle.items.iter().filter(|item| item.state == State::Delivered);
        assert_eq!(self.taken, delivered.map(|item| (item.person.unwrap(), item.content)).collect());
    }
}

fn place_of(id: RecordId) -> usize {
    id.number() as usize - 1
}
