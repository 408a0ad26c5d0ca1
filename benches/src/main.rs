//! Runs the cases that are named, or all of them, and prints a line for each figure.

use std::convert::identity;
use std::time::Duration;

use connector_benches::load::{Sink, post};
use connector_benches::server::{Run, Server, Site, TOKEN, binary};
use connector_benches::workload::{SLUG, Shape, pipeline, with_default_pace, with_schema};
use connector_benches::{Result, fetch, inserts, pages};
use serde_json::{Value, json};

const CASES: [&str; 7] = ["throughput", "history", "history-postgres", "concurrency", "idle", "fetch", "idle-sources"];
const ROUNDS: usize = 3;
const MILLION: u64 = 1_000_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let asked: Vec<String> = std::env::args().skip(1).collect();
    let postgres = std::env::var("CONNECTOR_TEST_DATABASE_URL").ok();
    for case in if asked.is_empty() { CASES.to_vec() } else { asked.iter().map(String::as_str).collect() } {
        println!("\n{case}");
        match case {
            "throughput" => throughput(postgres.as_deref()).await?,
            "history" => history(None).await?,
            "history-postgres" => history(Some(postgres.as_deref().ok_or("set CONNECTOR_TEST_DATABASE_URL")?)).await?,
            "concurrency" => concurrency().await?,
            "idle" => idle().await?,
            "fetch" => println!("  {}", tokio::task::spawn_blocking(|| fetch::run(&binary()?, MILLION)).await??),
            "idle-sources" => {
                let share = tokio::task::spawn_blocking(|| fetch::idle(&binary()?, 1000)).await??;
                println!("  1,000 sources, each asked every 5m: {:.2}% of a core", share * 100.0);
            }
            _ => return Err(format!("there is no case `{case}`; use {}", CASES.join(", ")).into()),
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Relay<'a> {
    Connector { postgres: Option<&'a str>, adjust: fn(Value) -> Value },
    FluentBit(&'a str),
    NodeRed(&'a str),
    Inserts,
}

impl Relay<'_> {
    async fn run(self, shape: &Shape) -> Result<Run> {
        let sink = Sink::start(Duration::ZERO).await?;
        let server = match self {
            Self::Connector { postgres, adjust } => {
                Site::new(&[adjust(pipeline(&sink.url))], postgres).await?.serve().await?
            }
            Self::FluentBit(program) => Server::fluent_bit(program, &sink).await?,
            Self::NodeRed(script) => Server::node_red(script, &sink).await?,
            Self::Inserts => return Ok(Run { per_second: inserts::per_second(shape).await?, ..Run::default() }),
        };
        server.measure(&sink, shape).await
    }
}

/// The cases take turns, so that a noisy minute falls on all of them.
async fn throughput(postgres: Option<&str>) -> Result<()> {
    let [fluent_bit, node_red] = ["FLUENT_BIT", "NODE_RED"].map(|name| std::env::var(name).ok());
    let [plain, by_default, validating] =
        [identity, with_default_pace, with_schema].map(|adjust| Some(Relay::Connector { postgres: None, adjust }));
    let on_postgres = postgres.map(|_| Relay::Connector { postgres, adjust: identity });
    let cases = [
        ("bulk", Shape::BULK, plain),
        ("bulk, default settings", Shape::BULK, by_default),
        ("bulk, Fluent Bit", Shape::BULK, fluent_bit.as_deref().map(Relay::FluentBit)),
        ("bulk, Node-RED", Shape::BULK, node_red.as_deref().map(Relay::NodeRed)),
        ("bulk, inserts only", Shape::BULK, Some(Relay::Inserts)),
        ("bulk, schema", Shape::BULK, validating),
        ("bulk, schema, 5% fail", Shape { some_invalid: true, ..Shape::BULK }, validating),
        ("bulk, PostgreSQL", Shape::BULK, on_postgres),
        ("trickle", Shape::TRICKLE, plain),
        ("trickle, default settings", Shape::TRICKLE, by_default),
        ("trickle, Fluent Bit", Shape::TRICKLE, fluent_bit.as_deref().map(Relay::FluentBit)),
        ("trickle, Node-RED", Shape::TRICKLE, node_red.as_deref().map(Relay::NodeRed)),
        ("trickle, inserts only", Shape::TRICKLE, Some(Relay::Inserts)),
        ("trickle, PostgreSQL", Shape::TRICKLE, on_postgres),
    ];
    let mut runs = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        for ((_, shape, relay), runs) in cases.iter().zip(&mut runs) {
            if let Some(relay) = relay {
                runs.push(relay.run(shape).await?);
            }
        }
    }
    cases.iter().zip(runs).for_each(|((name, ..), runs)| print_median(name, runs));
    Ok(())
}

fn print_median(name: &str, mut runs: Vec<Run>) {
    runs.sort_by(|left, right| left.per_second.total_cmp(&right.per_second));
    let Some(Run { per_second, slow_answer, effort, peak_mib }) = runs.get(runs.len() / 2) else {
        return println!("  {name:<28} not installed");
    };
    let range = format!("({:.0} to {:.0})", runs[0].per_second, runs[runs.len() - 1].per_second);
    let process = format!("p99 {slow_answer:>7.1?}  {effort:>7.1?} of processor a record  peak {peak_mib:.0} MiB");
    println!("  {name:<28} {per_second:>6.0} records/s {range:<18} {}", if effort.is_zero() { "" } else { &process });
}

/// A million records wait and are delivered, the pages are timed, and on SQLite a second million goes in.
async fn history(postgres: Option<&str>) -> Result<()> {
    let sink = Sink::start(Duration::ZERO).await?;
    let server = Site::new(&[pipeline(&sink.url)], postgres).await?.serve().await?;
    let size = Shape::BULK.total();
    let mut loads = (0..).map(|nth| Shape { people: nth * size..(nth + 1) * size, ..Shape::BULK });
    server.site.run(&["pause", SLUG])?;
    for shape in loads.by_ref().take((MILLION / size) as usize) {
        post(&server.webhook, &shape).await?;
    }
    server.site.run(&["resume", SLUG])?;
    sink.reaches(MILLION).await?;
    println!("  1,000,000 waiting, then delivered: peak {:.0} MiB", server.process.peak_mib()?);
    let mut times = pages::time_pages(&server.url, TOKEN).await?;
    times.sort_by_key(|page| std::cmp::Reverse(page.median));
    println!("  the slowest of {} pages:", times.len());
    for page in times.iter().take(5) {
        println!("    median {:>7.1?}  slowest {:>7.1?}  {}", page.median, page.slowest, page.path);
    }
    if postgres.is_some() {
        return Ok(());
    }
    for shape in loads.by_ref().take((MILLION / size) as usize) {
        server.measure(&sink, &shape).await?;
    }
    let mut full = Vec::new();
    let mut empty = Vec::new();
    for shape in loads.take(ROUNDS) {
        full.push(server.measure(&sink, &shape).await?);
        empty.push(Relay::Connector { postgres: None, adjust: identity }.run(&Shape::BULK).await?);
    }
    print_median("bulk, 2,000,000 stored", full);
    print_median("bulk, empty", empty);
    Ok(())
}

/// Against a registry that takes 50 ms a call, with about two seconds of work at each width.
async fn concurrency() -> Result<()> {
    for (layout, per_call) in [("list", 50), ("single", 1)] {
        let mut rates = Vec::new();
        for width in [1, 2, 4, 8, 16] {
            let sink = Sink::start(Duration::from_millis(50)).await?;
            let mut pipeline = pipeline(&sink.url);
            for (key, value) in [("layout", json!(layout)), ("batch_size", json!(50)), ("concurrency", json!(width))] {
                pipeline["delivery"][key] = value;
            }
            let shape = Shape { people: 0..40 * width * per_call, ..Shape::BULK };
            let run = Site::new(&[pipeline], None).await?.serve().await?.measure(&sink, &shape).await?;
            rates.push(format!("{width}: {:.0}", run.per_second));
        }
        println!("  layout {layout:<6}  records/s by concurrency  {}", rates.join("  "));
    }
    Ok(())
}

async fn idle() -> Result<()> {
    const WATCHED: Duration = Duration::from_secs(30);
    let sink = Sink::start(Duration::ZERO).await?;
    let mut pipelines: Vec<Value> = vec![pipeline(&sink.url); 1000];
    pipelines.iter_mut().enumerate().for_each(|(nth, pipeline)| pipeline["slug"] = format!("idle-{nth}").into());
    let server = Site::new(&pipelines, None).await?.serve().await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let used = server.process.processor_time()?;
    tokio::time::sleep(WATCHED).await;
    let share = (server.process.processor_time()? - used).div_duration_f64(WATCHED) * 100.0;
    let ready = server.ready_after;
    let peak = server.process.peak_mib()?;
    println!("  1,000 pipelines: ready in {ready:.0?}, then {share:.2}% of a core, peak {peak:.0} MiB");
    Ok(())
}
