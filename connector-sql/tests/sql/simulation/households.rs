//! Seeded histories of households, and of a follower that reads their members, with every way to be withdrawn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use connector_core::engine::ReplayOptions;
use connector_core::model::{MappingSpec, Record, RecordFilter};
use connector_core::plugin::NoSettings;
use connector_core::testing::TestClock;
use connector_core::{Connector, Paging, PipelineSpec, Result, State};
use connector_sql::SqlStore;
use fastrand::Rng;
use serde_json::{Value, json};

use super::process::{Life, Mortal};
use super::receiver::{self, Event, Line, Trouble};
use super::source::FIRST_BAD;
use super::village::{self, FIRST_MEMBER, Village};
use super::{HISTORIES_A_DATABASE, PAST_ANY_WAIT};
use crate::support::{Place, seeds};

const STEPS: usize = 30;
/// The value that a withdrawal is mapped to.
const GONE: u32 = FIRST_BAD - 1;

#[tokio::test]
async fn the_receiver_ends_with_what_a_village_holds_on_sqlite() {
    for some in Vec::from_iter(seeds(0..60)).chunks(HISTORIES_A_DATABASE) {
        simulate(&Place::sqlite(), some).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_receiver_ends_with_what_a_village_holds_on_postgres() {
    simulate(&Place::postgres().await, &Vec::from_iter(seeds(0..8))).await;
}

async fn simulate(place: &Place, seeds: &[u64]) {
    let store = place.open().await;
    for &seed in seeds {
        let mut world = World::new(&store, seed).await;
        for _ in 0..STEPS {
            world.step().await;
        }
        world.recover().await;
        world.judge().await.unwrap_or_else(|why| panic!("{}\nseed {seed}: {why}", world.story.join("\n")));
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Style {
    /// Each edit is pushed in order, and a deletion is a flag.
    Flagged,
    /// The same with versions, some late and some again.
    Versioned,
    /// The host withdraws what is deleted.
    Told,
    /// All is fetched, and what is deleted is missing.
    Fetched,
}

struct Site {
    store: SqlStore,
    clock: TestClock,
    village: village::Shared,
    receiver: receiver::Shared,
}

impl Site {
    async fn start(&self) -> (Connector, Arc<Life>) {
        let life = Life::new(1);
        let (village, receiver, own_life) = (self.village.clone(), self.receiver.clone(), life.clone());
        let builder = Connector::builder(Mortal(self.store.clone(), life.clone()))
            .clock(self.clock.clone())
            .transport("village", move |_: NoSettings, _| Ok(village.clone()))
            .deliverer("receiver", move |_: NoSettings, _| Ok(Line(receiver.clone(), own_life.clone())));
        (builder.build().await.unwrap(), life)
    }
}

struct World {
    random: Rng,
    site: Site,
    style: Style,
    /// The households' pipeline, and the members'.
    slugs: [String; 2],
    connector: Connector,
    life: Arc<Life>,
    /// What a versioned source may send at any time.
    in_the_post: Vec<Value>,
    story: Vec<String>,
    told: usize,
}

impl World {
    async fn new(store: &SqlStore, seed: u64) -> Self {
        fastrand::seed(seed);
        let mut random = Rng::with_seed(seed);
        let style = [Style::Flagged, Style::Versioned, Style::Told, Style::Fetched][seed as usize % 4];
        let (clock, receiver) = Default::default();
        let site = Site { store: store.clone(), clock, village: village::Shared::new(), receiver };
        {
            let mut receiver = site.receiver.lock();
            (receiver.takes_lists, receiver.is_atomic) = (random.bool(), random.bool());
            receiver.remembered = random.bool().then(Default::default);
        }
        let slugs = ["households", "members"].map(|name| format!("{name}-{seed}"));
        let mut households = PipelineSpec::new(&slugs[0], if style == Style::Fetched { "village" } else { "push" })
            .withdrawn_when("@.deleted == true")
            .when("@.consent == true");
        households.version_path = (style == Style::Versioned).then(|| "$.version".to_owned());
        households.withdraw_missing = style == Style::Fetched;
        let members = PipelineSpec::follow(&slugs[1], &slugs[0]).each("$.members", "household");
        let (connector, life) = site.start().await;
        for mut spec in [households, members] {
            spec.delivery.concurrency = if random.u8(..6) == 0 { 3 } else { 1 };
            let [kept, gone] = [json!("$.value"), json!(GONE)].map(|it| json!({ "person": "$.person", "value": it }));
            let spec = spec.id_path("$.person").mapping(MappingSpec::template(kept));
            connector.apply(spec.withdrawal(MappingSpec::template(gone)).deliver_with("receiver")).await.unwrap();
        }
        let (in_the_post, story) = (Vec::new(), vec![format!("{style:?}")]);
        let mut world = Self { random, site, style, slugs, connector, life, in_the_post, story, told: 0 };
        world.report(Village::all()).await;
        world
    }

    fn tell(&mut self, what: String) {
        let receiver = self.site.receiver.lock();
        self.story.extend(receiver.events[self.told..].iter().map(|event| format!("    {event:?}")));
        self.told = receiver.events.len();
        self.story.push(what);
    }

    /// Does it until the process lives to see it done.
    async fn insist(&mut self, what: String, act: impl AsyncFn(&Connector) -> Result<()>) {
        self.tell(what);
        loop {
            let done = act(&self.connector).await;
            if self.life.remains().is_none() {
                return done.unwrap();
            }
            self.tell("the process died".into());
            (self.connector, self.life) = self.site.start().await;
        }
    }

    async fn step(&mut self) {
        let slug = self.slugs[self.random.usize(..2)].clone();
        match self.random.u8(..32) {
            0..=11 => {
                let touched = self.site.village.lock().change(&mut self.random);
                self.report(touched).await;
            }
            12 => match self.random.choice(&self.in_the_post).cloned() {
                Some(again) => self.send(again).await,
                None => self.report(Village::all()).await,
            },
            13..=22 => self.deliver(&slug).await,
            23..=24 => {
                let trouble = Trouble::any(&mut self.random);
                let mut receiver = self.site.receiver.lock();
                receiver.outage = receiver.outage.is_none().then_some(trouble);
            }
            25 => self.site.receiver.lock().blip = Some(Trouble::any(&mut self.random)),
            26..=27 => self.life.die_after(self.random.u32(..10)),
            28..=30 => {
                let state = State::ALL[self.random.usize(..State::ALL.len())];
                self.replay(&slug, state).await;
            }
            _ => {
                let (members, resend) = (self.slugs[1].clone(), self.random.bool());
                self.insist(format!("reset, resend {resend}"), async |it| it.reset(&members, resend).await).await;
            }
        }
    }

    async fn report(&mut self, households: Vec<usize>) {
        for home in households {
            let row = self.site.village.lock().json(home);
            if self.style == Style::Versioned {
                self.in_the_post.push(row.clone());
            }
            if self.style != Style::Versioned || self.random.u8(..4) > 0 {
                self.send(row).await;
            }
        }
    }

    async fn send(&mut self, row: Value) {
        let (style, slug) = (self.style, self.slugs[0].clone());
        let send = async |connector: &Connector| match style {
            Style::Fetched => connector.fetch(&slug).await.map(drop),
            Style::Told if row["deleted"] == true => {
                connector.withdraw(&slug, &row["person"].to_string()).await.map(drop)
            }
            _ => connector.push(&slug, &row).await.map(drop),
        };
        self.insist(format!("send {row}"), send).await;
    }

    async fn deliver(&mut self, slug: &str) {
        self.site.clock.advance(if self.random.bool() { PAST_ANY_WAIT } else { Duration::from_secs(1) });
        self.insist(format!("deliver {slug}"), async |it| it.deliver_due(slug).await.map(drop)).await;
    }

    async fn replay(&mut self, slug: &str, state: State) {
        let filter = RecordFilter::all().state(state);
        let replay = async |it: &Connector| it.replay(slug, &filter, ReplayOptions::default()).await.map(drop);
        self.insist(format!("replay {state} of {slug}"), replay).await;
    }

    /// The post arrives, the source corrects itself, the receiver is back, and somebody replays the dead letters.
    async fn recover(&mut self) {
        let corrected = self.site.village.lock().correct();
        self.report(corrected).await;
        let mut late = std::mem::take(&mut self.in_the_post);
        self.random.shuffle(&mut late);
        for row in late {
            self.send(row).await;
        }
        self.tell("the receiver is back".into());
        {
            let mut receiver = self.site.receiver.lock();
            (receiver.outage, receiver.blip) = (None, None);
        }
        (self.connector, self.life) = self.site.start().await;
        for _ in 0..40 {
            for slug in self.slugs.clone() {
                self.replay(&slug, State::Dead).await;
                self.deliver(&slug).await;
            }
            if self.records().await.iter().all(|record| record.state.is_settled()) {
                break;
            }
        }
    }

    async fn records(&self) -> Vec<Record> {
        let mut all = Vec::new();
        for slug in &self.slugs {
            all.extend(self.connector.records(slug, &RecordFilter::all(), Paging::oldest(1000)).await.unwrap());
        }
        all
    }

    async fn judge(&mut self) -> Result<(), String> {
        let records = self.records().await;
        let line = |it: &Record| {
            let (id, state, parent, error) = (&it.external_id, it.state, it.parent(), &it.error);
            format!(
                "{} {id:?} {state} v{:?} from {parent:?} withdrawal {} {error:?}",
                it.id,
                it.version,
                it.is_withdrawal()
            )
        };
        self.tell(Vec::from_iter(records.iter().map(line)).join("\n"));
        let calls = self.site.receiver.lock().events.iter().flat_map(sent).collect::<Vec<_>>();

        // The latest edit of each household that the receiver has got, and the value that it holds for each id.
        let (mut reached, mut held) = (HashMap::<usize, u32>::new(), HashMap::new());
        for got in calls {
            if got.person >= FIRST_MEMBER && got.value != GONE {
                let member = self.connector.content(got.record).await.unwrap().original.unwrap();
                let member: Value = serde_json::from_slice(&member).unwrap();
                let [home, value] = ["person", "value"].map(|key| member["household"][key].as_u64().unwrap());
                if reached.get(&(home as usize)).is_none_or(|edit| *edit < value as u32 % FIRST_BAD) {
                    return Err(format!("{got:?} came before its household {home} had the value {value}"));
                }
            }
            if got.stored && !got.is_repeat {
                held.insert(got.person, got.value);
                let edit = reached.entry(got.person).or_default();
                *edit = (*edit).max(if got.value == GONE { 0 } else { got.value });
            }
        }
        for (id, truth) in self.site.village.lock().truth() {
            let held = held.get(&id).copied().filter(|value| *value != GONE);
            if held != truth {
                return Err(format!("for {id} the source has {truth:?}, and the receiver {held:?}"));
            }
        }
        records.iter().find(|it| !it.state.is_settled()).map_or(Ok(()), |left| Err(format!("{} is left", line(left))))
    }
}

fn sent(event: &Event) -> Vec<receiver::Got> {
    if let Event::Call { records, .. } = event { records.clone() } else { Vec::new() }
}
