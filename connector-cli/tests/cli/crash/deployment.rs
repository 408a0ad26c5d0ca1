//! Real `connector` processes on one database, with partners that post to them.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;

use super::ledger::{Ledger, record};

/// Only a hang takes this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_secs(180);

/// How much the partners send, and how the receiver takes it.
#[derive(Clone, Copy)]
pub(super) struct Load {
    pub(super) pipelines: usize,
    pub(super) records_a_request: usize,
    /// For each pipeline.
    pub(super) most_records: usize,
    /// Between a partner's requests, and before the receiver's answers.
    pub(super) pause: Duration,
}

pub(super) struct Process {
    pub(super) child: Child,
    pub(super) address: SocketAddr,
    roles: &'static str,
}

impl Process {
    pub(super) async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }
}

pub(super) struct Deployment {
    pub(super) ledger: Ledger,
    pub(super) client: reqwest::Client,
    pub(super) folder: TempDir,
    load: Load,
    /// `None` means SQLite.
    database_url: Option<String>,
    webhooks: Arc<Mutex<Vec<SocketAddr>>>,
    partners: JoinSet<()>,
    finishing: Arc<AtomicBool>,
}

impl Deployment {
    pub(super) fn new(database_url: Option<String>, load: Load) -> Self {
        Self {
            ledger: Ledger::new(load.pipelines),
            client: reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(),
            folder: tempfile::tempdir().unwrap(),
            load,
            database_url,
            webhooks: Arc::default(),
            partners: JoinSet::new(),
            finishing: Arc::default(),
        }
    }

    /// Past a limit on file size, its writes fail as on a full disk, in place of the signal that would end it.
    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#, env!("CARGO_BIN_EXE_connector")]).args(arguments);
        command.env_clear().env("CONNECTOR_DATA_DIR", self.folder.path().join("data"));
        command.envs(self.database_url.iter().map(|url| ("CONNECTOR_DATABASE_URL", url)));
        command.current_dir(self.folder.path()).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    pub(super) async fn run(&self, arguments: &[&str]) -> String {
        let output = self.command(arguments).output().await.unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(super) fn serve(&self, roles: &'static str) -> Process {
        // An address of its own, so that nobody takes the port while it is down.
        let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let address = TcpListener::bind((host, 0)).unwrap().local_addr().unwrap();
        self.webhooks.lock().unwrap().extend(roles.contains("api").then_some(address));
        Process { child: self.spawn(roles, address), address, roles }
    }

    fn spawn(&self, roles: &str, address: SocketAddr) -> Child {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        let mut command = self.command(&["serve", "--role", roles]);
        command.env("CONNECTOR_LISTEN", address.to_string()).stdout(Stdio::null()).stderr(log).spawn().unwrap()
    }

    /// SIGKILL, and then what a supervisor does.
    pub(super) async fn kill_and_restart(&self, process: &mut Process) {
        assert_eq!(process.child.try_wait().unwrap(), None, "a process ended by itself");
        process.child.kill().await.unwrap();
        process.child = self.spawn(process.roles, process.address);
    }

    /// Makes the pipelines `p0`, `p1` and so on, and sets a partner posting to each.
    pub(super) async fn start_load(&mut self) {
        let receiver = self.ledger.receive(self.load.pause).await;
        let pipeline = |nth| {
            json!({
                "slug": format!("p{nth}"),
                "transport": { "kind": "webhook", "verify": { "kind": "none" } },
                "id_path": "$.id",
                "delivery": {
                    "kind": "http", "url": format!("{receiver}/{nth}"),
                    "interval": "0s", "retry_delay": "100ms", "timeout": "2m", "max_attempts": 100,
                },
            })
        };
        let manifest = json!({ "pipelines": (0..self.load.pipelines).map(pipeline).collect::<Vec<_>>() });
        fs::write(self.folder.path().join("manifest.json"), manifest.to_string()).unwrap();
        self.run(&["apply", "manifest.json"]).await;
        for pipeline in 0..self.load.pipelines {
            self.partners.spawn(self.partner(pipeline));
        }
    }

    /// Like a real partner, it sends a request again until it is acknowledged, and never after that.
    fn partner(&self, pipeline: usize) -> impl Future<Output = ()> + use<> {
        let ledger = self.ledger.clone();
        let client = self.client.clone();
        let load = self.load;
        let webhooks = self.webhooks.clone();
        let finishing = self.finishing.clone();
        async move {
            let mut next = 0;
            while next < load.most_records && !finishing.load(Ordering::Relaxed) {
                let end = next + load.records_a_request;
                let records: Vec<_> = (next..end).map(|number| record(pipeline, number)).collect();
                ledger.books().accounts[pipeline].offered = end;
                loop {
                    let address = *fastrand::choice(webhooks.lock().unwrap().iter()).unwrap();
                    let request = client.post(format!("http://{address}/webhook/by-slug/p{pipeline}"));
                    match request.body(format!("[{}]", records.join(","))).send().await {
                        Ok(answer) if answer.status() == 200 => break,
                        Ok(answer) => ledger.books().refusals.push(answer.status().as_u16()),
                        Err(_) => {}
                    }
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                (ledger.books().accounts[pipeline].acknowledged, next) = (end, end);
                tokio::time::sleep(load.pause.mul_f64(4.0 * fastrand::f64())).await;
            }
        }
    }

    /// Waits until each pipeline has accepted and delivered a record that is not yet sent. Returns how long that took.
    pub(super) async fn work_resumes(&self) -> Duration {
        let began = Instant::now();
        let marks = self.ledger.books().accounts.iter().map(|it| it.offered).collect::<Vec<_>>();
        let passed =
            async || self.ledger.books().accounts.iter().zip(&marks).all(|(it, mark)| it.arrived.contains(mark));
        self.until("work resumes", passed).await;
        began.elapsed()
    }

    pub(super) async fn until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        let began = Instant::now();
        while !holds().await {
            assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub(super) async fn status_of(&self, process: &Process, path: &str) -> Option<u16> {
        Some(self.client.get(format!("http://{}{path}", process.address)).send().await.ok()?.status().as_u16())
    }

    /// Stops the partners, lets the backlog drain, and holds the product's own ledger against the outside one.
    pub(super) async fn audit(&mut self) {
        self.finishing.store(true, Ordering::Relaxed);
        let partners = std::mem::take(&mut self.partners).join_all();
        tokio::time::timeout(PATIENCE, partners).await.expect("the last requests are acknowledged");
        self.until("all that was acknowledged arrives", async || self.ledger.books().all_arrived()).await;
        let settled = |line: &str| {
            let status: Value = serde_json::from_str(line).unwrap();
            let count = |name: &str| status[name].as_u64().unwrap() as usize;
            let pipeline: usize = status["slug"].as_str().unwrap()[1..].parse().unwrap();
            let acknowledged = self.ledger.books().accounts[pipeline].acknowledged;
            assert_eq!(count("received") - count("duplicates"), acknowledged, "{status}");
            count("delivered") == acknowledged
        };
        let all_settled = async || {
            self.run(&["status", "--json"]).await.lines().filter(|line| settled(line)).count() == self.load.pipelines
        };
        self.until("every record is `delivered`", all_settled).await;
        assert_eq!(self.ledger.books().violations, [""; 0]);
        assert!(!self.log().contains("panic"));
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap_or_default()).into_owned()
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The processes logged:\n{}", self.log());
        }
    }
}
