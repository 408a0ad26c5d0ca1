//! A connector whose receiver the test plays.

use std::sync::{Arc, Mutex};

use connector_core::deliverer::{Call, Reply};
use connector_core::plugin::NoSettings;
use connector_core::testing::TestClock;
use connector_core::{Connector, Deliverer, Failure, async_trait};
use connector_sql::SqlStore;
use fastrand::Rng;
use tokio::sync::{Notify, Semaphore};

use super::oracle::Answer;

pub(super) struct Receiver {
    /// With none, it takes everything.
    pub(super) whim: Mutex<Option<Rng>>,
    pub(super) calls: Mutex<Vec<(Call, Answer)>>,
    pub(super) called: Notify,
    /// Calls wait until this is closed.
    pub(super) stall: Semaphore,
}

struct Line(Arc<Receiver>);

#[async_trait]
impl Deliverer for Line {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        let answer = self.0.whim.lock().unwrap().as_mut().map_or(Answer::Takes, |random| match random.u8(..14) {
            0..=1 => Answer::Names { place: random.usize(..call.records.len()), takes_others: random.bool() },
            2..=3 => Answer::RefusesSome,
            4 => Answer::RefusesUs,
            5 => Answer::Away,
            6..=7 => Answer::Silent,
            _ => Answer::Takes,
        });
        self.0.calls.lock().unwrap().push((call.clone(), answer));
        self.0.called.notify_one();
        self.0.stall.acquire().await.unwrap_err();
        match answer {
            Answer::Takes => Ok(Reply::delivered()),
            Answer::Names { place, takes_others: true } => Ok(Reply::delivered().reject(place, "bad")),
            Answer::Names { place, takes_others: false } => Ok(Reply::delivered().reject(place, "bad").others_wait()),
            Answer::RefusesSome => Err(Failure::reject("bad")),
            Answer::RefusesUs => Err(Failure::configuration("unknown sender")),
            Answer::Away => Err(Failure::unavailable("away")),
            Answer::Silent => Err(Failure::retry("silent")),
        }
    }
}

pub(super) struct Process {
    pub(super) connector: Connector,
    pub(super) receiver: Arc<Receiver>,
}

impl Process {
    /// Its calls stall until the test lets them go.
    pub(super) async fn new(store: &SqlStore, clock: &TestClock) -> Self {
        let (whim, calls, called) = Default::default();
        let receiver = Arc::new(Receiver { whim, calls, called, stall: Semaphore::new(0) });
        let shared = receiver.clone();
        let builder = Connector::builder(store.clone()).clock(clock.clone());
        let builder = builder.deliverer("receiver", move |_: NoSettings, _| Ok(Line(shared.clone())));
        Self { connector: builder.build().await.unwrap(), receiver }
    }
}
