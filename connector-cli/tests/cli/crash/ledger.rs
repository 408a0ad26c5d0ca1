//! The outside view: what partners were told, and what the receiver got. It trusts nothing that the product stores.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::net::TcpListener;

/// The exact text of a pipeline's record with this number.
pub(super) fn record(pipeline: usize, number: usize) -> String {
    let mut random = fastrand::Rng::with_seed((pipeline << 32 | number) as u64);
    let id = random.u32(..);
    let notes = (0..random.usize(..300)).map(|_| random.alphanumeric()).collect::<String>();
    format!(r#"{{"id":"{id}-{number}","number":{number},"name":"Inés\u0000","fee":2.50,"notes":"{notes}"}}"#)
}

/// One pipeline's records are numbered from 0, and each request waits for the answer to the one before it.
#[derive(Default)]
pub(super) struct Account {
    /// How many records have been put in a request.
    pub(super) offered: usize,
    pub(super) acknowledged: usize,
    /// The number of each record that the receiver got, in that order, repeats included.
    pub(super) arrivals: Vec<usize>,
    pub(super) arrived: HashSet<usize>,
    message_ids: HashSet<String>,
}

#[derive(Default)]
pub(super) struct Books {
    pub(super) accounts: Vec<Account>,
    /// The status of each answer to a partner that was no acknowledgement.
    pub(super) refusals: Vec<u16>,
    pub(super) violations: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Ledger(Arc<Mutex<Books>>);

impl Ledger {
    pub(super) fn new(pipelines: usize) -> Self {
        let accounts = (0..pipelines).map(|_| Account::default()).collect();
        Self(Arc::new(Mutex::new(Books { accounts, ..Books::default() })))
    }

    pub(super) fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap()
    }

    /// Starts the receiver, and returns its URL. It answers a while after it has taken a call, so faults catch some.
    pub(super) async fn receive(&self, answer_after: Duration) -> String {
        let take = async move |State(ledger): State<Self>, Path(pipeline), headers: HeaderMap, body: String| {
            ledger.note_call(pipeline, headers["idempotency-key"].to_str().unwrap(), &body);
            tokio::time::sleep(answer_after).await;
        };
        let router = axum::Router::new().route("/{pipeline}", axum::routing::post(take)).with_state(self.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        url
    }

    fn note_call(&self, pipeline: usize, message_id: &str, body: &str) {
        #[derive(Deserialize)]
        struct Numbered {
            number: usize,
        }

        let Books { accounts, violations, .. } = &mut *self.books();
        let account = &mut accounts[pipeline];
        let records = serde_json::from_str::<Vec<&RawValue>>(body).unwrap();
        let may_repeat = !account.message_ids.insert(message_id.to_owned()) || records.len() == 1;
        for text in records.into_iter().map(RawValue::get) {
            let number = serde_json::from_str::<Numbered>(text).map_or(usize::MAX, |found| found.number);
            if number >= account.offered || text != record(pipeline, number) {
                violations.push(format!("pipeline {pipeline} got a record that nobody sent: {text}"));
            } else if !account.arrived.insert(number) && !may_repeat {
                violations.push(format!("pipeline {pipeline} got record {number} again, in a new batch"));
            }
            account.arrivals.push(number);
        }
    }
}

impl Books {
    pub(super) fn all_arrived(&self) -> bool {
        self.accounts.iter().all(|account| (0..account.acknowledged).all(|number| account.arrived.contains(&number)))
    }

    pub(super) fn acknowledged(&self) -> usize {
        self.accounts.iter().map(|account| account.acknowledged).sum()
    }

    pub(super) fn repeats(&self) -> usize {
        self.accounts.iter().map(|account| account.arrivals.len() - account.arrived.len()).sum()
    }
}
