//! A relay under test, in a process and a folder of its own. Its figures come from `/proc`, so this needs Linux.

use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use connector_postgres::sea_orm::{ConnectionTrait, Database};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::load::{Sink, post};
use crate::workload::{FIELDS, SLUG, Shape};

/// The admin token of every connector that is started here.
pub const TOKEN: &str = "benchmarks-on-loopback-only-0123456789";
/// The unit of processor time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// A process that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// The processor time that it has used.
    pub fn processor_time(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let user_and_system = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(TICK * user_and_system.map(str::parse::<u32>).sum::<std::result::Result<u32, _>>()?)
    }

    /// The most memory that it has had resident. The kernel keeps that only while it lives.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the process has ended")?;
        Ok(peak.trim().trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// One run of the workload.
#[derive(Debug, Clone, Copy, Default)]
pub struct Run {
    /// Records posted, over the time from the first request until the last record arrives.
    pub per_second: f64,
    /// The 99th percentile of the answers' times.
    pub slow_answer: Duration,
    /// Processor time for each record.
    pub effort: Duration,
    /// The most memory that the process has had resident.
    pub peak_mib: f64,
}

/// A deployment of the `connector` binary that lies beside this program.
pub struct Site {
    folder: TempDir,
    database: Option<String>,
}

/// The `connector` binary.
pub fn binary() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("connector"))
}

impl Site {
    /// With these pipelines, on SQLite or in a new database of this PostgreSQL server.
    pub async fn new(pipelines: &[Value], postgres: Option<&str>) -> Result<Self> {
        let mut site = Self { folder: tempfile::tempdir()?, database: None };
        if let Some(server) = postgres {
            let name = format!("bench_{}", fastrand::u64(..));
            let mut url = reqwest::Url::parse(server)?;
            Database::connect(server).await?.execute_unprepared(&format!("CREATE DATABASE {name}")).await?;
            url.set_path(&name);
            site.database = Some(url.into());
        }
        std::fs::write(site.folder.path().join("manifest.json"), json!({ "pipelines": pipelines }).to_string())?;
        site.run(&["apply", "manifest.json"])?;
        Ok(site)
    }

    /// The binary with these arguments.
    pub fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(binary()?);
        command.env_clear().env("CONNECTOR_LOG", "error").env("CONNECTOR_ADMIN_TOKEN", TOKEN);
        command.envs(self.database.iter().map(|url| ("CONNECTOR_DATABASE_URL", url)));
        command.args(arguments).current_dir(self.folder.path()).stdout(Stdio::null());
        Ok(command)
    }

    /// Runs a command to its end.
    pub fn run(&self, arguments: &[&str]) -> Result<()> {
        let status = self.command(arguments)?.status()?;
        if status.success() { Ok(()) } else { Err(format!("connector {arguments:?}: {status}").into()) }
    }

    /// Starts `connector serve`.
    pub async fn serve(self) -> Result<Server> {
        let address = free_address()?;
        let command = self.command(&["serve", "--listen", &address])?;
        Server::start(command, &address, &format!("/webhook/by-slug/{SLUG}"), self).await
    }
}

/// A relay that is listening.
pub struct Server {
    /// Its process.
    pub process: Process,
    /// Its address.
    pub url: String,
    /// The address of its webhook.
    pub webhook: String,
    /// From the start of the process until it listened.
    pub ready_after: Duration,
    /// Where it runs.
    pub site: Site,
}

fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string())
}

impl Server {
    async fn start(mut command: Command, address: &str, path: &str, site: Site) -> Result<Self> {
        let began = Instant::now();
        let mut process = Process(command.spawn()?);
        while TcpStream::connect(address).is_err() {
            if process.0.try_wait()?.is_some() || began.elapsed() > Duration::from_secs(60) {
                return Err(format!("{} did not listen", command.get_program().display()).into());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let url = format!("http://{address}");
        Ok(Self { process, webhook: format!("{url}{path}"), url, ready_after: began.elapsed(), site })
    }

    /// Node-RED, with a flow that renames the fields and passes each request on before it answers.
    pub async fn node_red(script: &str, sink: &Sink) -> Result<Self> {
        let site = Site { folder: tempfile::tempdir()?, database: None };
        let address = free_address()?;
        let fields = FIELDS.map(|(from, to)| format!("{to}: person.{from}")).join(", ");
        let rename =
            format!("return {{ ...msg, headers: {{}}, payload: msg.payload.map(person => ({{ {fields} }})) }};");
        let flows = json!([
            { "id": "flow", "type": "tab" },
            { "id": "in", "z": "flow", "type": "http in", "url": "/in", "method": "post", "wires": [["map"]] },
            { "id": "map", "z": "flow", "type": "function", "outputs": 1, "func": rename, "wires": [["send"]] },
            { "id": "send", "z": "flow", "type": "http request", "method": "POST", "url": sink.url, "ret": "txt",
              "persist": true, "wires": [["answer"]] },
            { "id": "answer", "z": "flow", "type": "http response", "statusCode": "202", "wires": [] },
        ]);
        let settings = json!({
            "uiHost": "127.0.0.1", "uiPort": address.rsplit(':').next(), "httpAdminRoot": false,
            "flowFile": "flows.json", "telemetry": { "enabled": false }, "externalModules": { "autoInstall": false },
        });
        let folder = site.folder.path();
        std::fs::write(folder.join("flows.json"), flows.to_string())?;
        std::fs::write(folder.join("settings.js"), format!("module.exports = {settings}"))?;
        let mut node = Command::new("node");
        node.arg(script).arg("--userDir").arg(folder).stdout(Stdio::null());
        let server = Self::start(node, &address, "/in", site).await?;
        // Its flows start after its port opens.
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(server)
    }

    /// Fluent Bit, which buffers on disk, renames the fields and posts them on.
    pub async fn fluent_bit(program: &str, sink: &Sink) -> Result<Self> {
        let site = Site { folder: tempfile::tempdir()?, database: None };
        let address = free_address()?;
        let port_of = |address: &str| address.rsplit(':').next().unwrap_or_default().to_owned();
        let renamed = FIELDS.iter().filter(|(from, to)| from != to);
        let renames = String::from_iter(renamed.map(|(from, to)| format!("    Rename {from} {to}\n")));
        let settings = format!(
            "[SERVICE]\n    Flush 0.1\n    Log_Level warn\n    storage.path buffer\n    storage.sync full\n\
             [INPUT]\n    Name http\n    Listen 127.0.0.1\n    Port {}\n    storage.type filesystem\n\
             [FILTER]\n    Name modify\n    Match *\n{renames}\
             [OUTPUT]\n    Name http\n    Match *\n    Host 127.0.0.1\n    Port {}\n    Format json\n    \
             log_response_payload false\n",
            port_of(&address),
            port_of(&sink.url),
        );
        std::fs::write(site.folder.path().join("relay.conf"), settings)?;
        let mut command = Command::new(program);
        command.args(["--quiet", "--config", "relay.conf"]).current_dir(site.folder.path());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self::start(command, &address, "/in", site).await
    }

    /// Posts the records, and waits for the last to reach the sink.
    pub async fn measure(&self, sink: &Sink, shape: &Shape) -> Result<Run> {
        let expected = sink.count() + shape.deliverable();
        let used = self.process.processor_time()?;
        let (began, slow_answer) = post(&self.webhook, shape).await?;
        sink.reaches(expected).await?;
        let total = shape.total() as f64;
        let per_second = total / began.elapsed().as_secs_f64();
        let effort = self.process.processor_time()? - used;
        Ok(Run { per_second, slow_answer, effort: effort.div_f64(total), peak_mib: self.process.peak_mib()? })
    }
}
