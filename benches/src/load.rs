//! The two ends of the workload: partners that post, and a registry that counts.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, RawQuery};
use connector_core::Bytes;
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

use crate::Result;
use crate::workload::Shape;

const LONGEST_WAIT: Duration = Duration::from_secs(600);
const ID_STARTS: &str = r#""national_id":"P"#;
/// What a list model says to the probe of its layout.
const NOT_A_LIST: &str = r#"{"response_header":{"response_status":"ERROR","response_error_code":"REQ-VAL-000",
    "response_error_message":"INVALID_REQUEST"}}"#;
const SUCCESS: &str = r#"{"response_header":{"response_status":"SUCCESS"},
    "response_body":{"response_payload":{"correlation_id":"{id}"}}}"#;

/// A registry on loopback that notes each person it is sent.
pub struct Sink {
    /// Its address.
    pub url: String,
    seen: watch::Receiver<HashSet<u64>>,
    task: JoinHandle<std::io::Result<()>>,
}

impl Sink {
    /// One that takes this long over each call, and gives each a correlation id of its own.
    pub async fn start(delay: Duration) -> Result<Self> {
        let (note, seen) = watch::channel(HashSet::new());
        let take = async move |RawQuery(query): RawQuery, body: Bytes| {
            if query.is_some_and(|query| query.contains("intake_form_id=")) {
                return ([("content-type", "application/json")], NOT_A_LIST.to_owned());
            }
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let number =
                |at: usize| str::from_utf8(body.get(at + ID_STARTS.len()..)?.get(6..15)?).ok()?.parse::<u64>().ok();
            note.send_modify(|seen| seen.extend(memchr::memmem::find_iter(&body, ID_STARTS).filter_map(number)));
            ([("content-type", "application/json")], SUCCESS.replace("{id}", &format!("{:032x}", fastrand::u128(..))))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let routes = axum::Router::new().fallback(take).layer(DefaultBodyLimit::disable());
        Ok(Self { url, seen, task: tokio::spawn(axum::serve(listener, routes).into_future()) })
    }

    /// How many different people it has been sent.
    pub fn count(&self) -> u64 {
        self.seen.borrow().len() as u64
    }

    /// Waits until that is this many.
    pub async fn reaches(&self, count: u64) -> Result<()> {
        let mut seen = self.seen.clone();
        tokio::time::timeout(LONGEST_WAIT, seen.wait_for(|seen| seen.len() as u64 >= count)).await??;
        Ok(())
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Posts every request. Returns when the first was sent, and the 99th percentile of the answers' times.
pub async fn post(webhook: &str, shape: &Shape) -> Result<(Instant, Duration)> {
    let queue = Arc::new(Mutex::new(shape.requests().into_iter()));
    let client = reqwest::Client::builder().no_proxy().timeout(LONGEST_WAIT).build()?;
    let webhook = reqwest::Url::parse(webhook)?;
    let mut partners = JoinSet::new();
    let began = Instant::now();
    for _ in 0..shape.connections {
        let queue = queue.clone();
        let client = client.clone();
        let webhook = webhook.clone();
        partners.spawn(async move {
            let next = || queue.lock().ok()?.next();
            let mut times = Vec::new();
            while let Some((body, signature)) = next() {
                let request = client.post(webhook.clone()).body(body);
                let sent = Instant::now();
                let request =
                    request.header("content-type", "application/json").header("x-hub-signature-256", signature);
                request.send().await?.error_for_status()?.bytes().await?;
                times.push(sent.elapsed());
            }
            reqwest::Result::Ok(times)
        });
    }
    let mut times = partners.join_all().await.into_iter().collect::<reqwest::Result<Vec<_>>>()?.concat();
    times.sort_unstable();
    Ok((began, times.get(times.len() * 99 / 100).copied().unwrap_or_default()))
}
