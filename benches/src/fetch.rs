//! What fetching costs the `connector` binary: memory for one long run, and processor time while nothing is new.
//!
//! The source is a paged API on loopback. Both figures come from `/proc`, so this needs Linux.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

use axum::extract::Query;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::Result;
use crate::server::Process;

const PAGE: u64 = 1000;
const LONGEST_RUN: Duration = Duration::from_secs(1800);
/// The default interval, so that the time watched holds one run of each pipeline.
const INTERVAL: Duration = Duration::from_secs(300);

/// What one run over a long source took.
#[derive(Debug)]
pub struct Fetched {
    /// The records that it stored.
    pub records: u64,
    /// From the start of the process to its end.
    pub took: Duration,
    /// The most memory that the process had resident, in MiB.
    pub peak_mib: f64,
}

impl fmt::Display for Fetched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records, peak_mib, .. } = self;
        let seconds = self.took.as_secs_f64();
        let rate = *records as f64 / seconds;
        write!(f, "fetched {records} records in {seconds:.1} s ({rate:.0} a second), at a peak of {peak_mib:.1} MiB")
    }
}

/// Has `connector fetch` read this many records, 1,000 to a page, into a new SQLite database.
pub fn run(binary: &Path, records: u64) -> Result<Fetched> {
    let bench = Bench::new(binary, records, 1)?;
    let began = Instant::now();
    let mut fetch = Process(bench.command(&["fetch", "people-0"]).spawn()?);
    let mut peak_mib = 0.0;
    while fetch.0.try_wait()?.is_none() && began.elapsed() < LONGEST_RUN {
        // The kernel keeps the peak, but only for as long as the process lives.
        peak_mib = fetch.peak_mib().unwrap_or(peak_mib);
        thread::sleep(Duration::from_millis(10));
    }
    let took = began.elapsed();
    drop(fetch);
    let status: Value =
        serde_json::from_slice(&bench.command(&["status", "--json"]).stdout(Stdio::piped()).output()?.stdout)?;
    if status["waiting"] != records {
        return Err(format!("not every record was stored: {status}").into());
    }
    Ok(Fetched { records, took, peak_mib })
}

/// The share of one core, from 0 to 1, that `connector serve` uses for this many pipelines with empty sources.
///
/// It watches for five minutes, once each has had its first run.
pub fn idle(binary: &Path, pipelines: u64) -> Result<f64> {
    let bench = Bench::new(binary, 0, pipelines)?;
    let server = Process(bench.command(&["serve"]).env("CONNECTOR_LISTEN", "127.0.0.1:0").spawn()?);
    let began = Instant::now();
    let asked = || bench.requests.load(Ordering::Relaxed);
    while asked() < pipelines && began.elapsed() < INTERVAL {
        thread::sleep(Duration::from_secs(1));
    }
    thread::sleep(Duration::from_secs(5));
    let before = server.processor_time()?;
    thread::sleep(INTERVAL);
    let used = server.processor_time()? - before;
    if asked() != pipelines * 2 {
        return Err(format!("{pipelines} pipelines should each have run twice, and there were {} runs", asked()).into());
    }
    Ok(used.div_duration_f64(INTERVAL))
}

struct Bench<'a> {
    binary: &'a Path,
    folder: TempDir,
    requests: Arc<AtomicU64>,
    _source: Runtime,
}

#[derive(Deserialize)]
struct Asked {
    #[serde(default)]
    from: u64,
}

impl<'a> Bench<'a> {
    fn new(binary: &'a Path, records: u64, pipelines: u64) -> Result<Self> {
        let source = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = source.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let url = format!("http://{}/people", listener.local_addr()?);
        let requests = Arc::<AtomicU64>::default();
        let counter = requests.clone();
        let answer = async move |Query(Asked { from }): Query<Asked>| {
            counter.fetch_add(1, Ordering::Relaxed);
            page(from, records)
        };
        source.spawn(axum::serve(listener, axum::Router::new().route("/people", get(answer))).into_future());

        let bench = Self { binary, folder: TempDir::new()?, requests, _source: source };
        let transport = json!({
            "kind": "rest", "url": url, "records_path": "results",
            "cursor": { "kind": "time", "path": "updated_at", "param": "since" },
            "paging": { "kind": "token", "path": "next", "param": "from" },
        });
        let delivery = json!({ "kind": "file", "path": bench.folder.path().join("delivered.jsonl") });
        let pipeline = |nth| json!({ "slug": format!("people-{nth}"), "transport": transport, "id_path": "id", "delivery": delivery });
        let manifest = bench.folder.path().join("manifest.json");
        fs::write(&manifest, json!({ "pipelines": (0..pipelines).map(pipeline).collect::<Value>() }).to_string())?;
        if !bench.command(&["apply"]).arg(manifest).status()?.success() {
            return Err("the manifest was refused".into());
        }
        Ok(bench)
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command
            .args(arguments)
            .env_clear()
            .env("CONNECTOR_DATA_DIR", self.folder.path().join("data"))
            .stdout(Stdio::null());
        command
    }
}

/// Records of about 230 bytes, whose ids are in no order.
fn page(from: u64, records: u64) -> String {
    let person = |nth: u64| {
        let id = nth.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        format!(
            r#"{{"id":"{id:016x}","updated_at":"2026-03-01T08:00:00Z","head":{{"given":"Given {nth}","family":"Family {nth}"}},"size":{},"address":{{"village":"Village {}","post_code":"00110"}},"crops":["teff","maize"],"land_ha":2.50}}"#,
            nth % 9 + 1,
            nth % 500,
        )
    };
    let end = records.min(from + PAGE);
    let results = (from..end).map(person).collect::<Vec<_>>().join(",");
    format!(r#"{{"results":[{results}],"next":{}}}"#, json!((end < records).then_some(end)))
}
