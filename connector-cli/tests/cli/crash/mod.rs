//! Faults in real processes under load. `scripts/crash-test` makes the runs long.

#[path = "../../../../connector-postgres/tests/postgres/cluster.rs"]
mod cluster;
mod deployment;
mod ledger;

use std::time::Duration;

use tokio::process::Command;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{sleep, timeout};

use cluster::Cluster;
use deployment::{Deployment, Load};

use crate::schema::Schema;

const STEADY: Load =
    Load { pipelines: 2, records_a_request: 5, most_records: usize::MAX, pause: Duration::from_millis(50) };
const ALL_ROLES: &str = "api,fetch,push";

fn is_long_run() -> bool {
    std::env::var_os("CONNECTOR_TEST_LONG").is_some()
}

async fn a_random_moment(within_millis: u64) {
    sleep(Duration::from_millis(fastrand::u64(..within_millis))).await;
}

/// A dead process's lease takes ten seconds to run out, so the long run spreads its kills over several deployments.
async fn survive_kills(on_postgres: bool) {
    let (deployments, kills) = if is_long_run() { (8, 25) } else { (1, 3) };
    let run = async {
        let mut runs = JoinSet::new();
        for _ in 0..deployments {
            runs.spawn_local(kill_repeatedly(on_postgres, kills));
        }
        runs.join_all().await
    };
    let outcomes = LocalSet::new().run_until(run).await;
    let slowest = outcomes.iter().map(|(slowest, _)| *slowest).max().unwrap();
    let (acknowledged, repeats) = outcomes.iter().fold((0, 0), |(acknowledged, repeats), (_, ledger)| {
        let books = ledger.books();
        (acknowledged + books.acknowledged(), repeats + books.repeats())
    });
    println!(
        "{} kills on {}: {acknowledged} records acknowledged, none lost, {repeats} repeats; resumed within {slowest:.1?}",
        deployments * kills,
        if on_postgres { "PostgreSQL" } else { "SQLite" },
    );
    // The short run shares its machine with other tests, so it keeps no time.
    assert!(!is_long_run() || (slowest < Duration::from_secs(15) && repeats > 0));
}

async fn kill_repeatedly(on_postgres: bool, kills: usize) -> (Duration, ledger::Ledger) {
    let schema = if on_postgres { Some(Schema::new().await) } else { None };
    let unhurried = Load { pause: Duration::from_millis(250), ..STEADY };
    let mut deployment = Deployment::new(schema.as_ref().map(Schema::url), unhurried);
    let mut processes = [deployment.serve(ALL_ROLES), deployment.serve(ALL_ROLES)];
    // This one comes while the schema and the keys are being made.
    a_random_moment(200).await;
    deployment.kill_and_restart(&mut processes[0]).await;
    deployment.start_load().await;
    deployment.work_resumes().await;

    let mut slowest = Duration::ZERO;
    for _ in 0..kills {
        a_random_moment(1000).await;
        deployment.kill_and_restart(&mut processes[fastrand::usize(..2)]).await;
        slowest = slowest.max(deployment.work_resumes().await);
    }
    deployment.audit().await;
    (slowest, deployment.ledger.clone())
}

#[tokio::test]
async fn kills_lose_no_acknowledged_record_on_sqlite() {
    survive_kills(false).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn kills_lose_no_acknowledged_record_on_postgres() {
    survive_kills(true).await;
}

async fn survive_a_frozen_worker(database_url: Option<String>) {
    let on_sqlite = database_url.is_none();
    let mut deployment = Deployment::new(database_url, STEADY);
    let _api = deployment.serve("api");
    let frozen = deployment.serve("push");
    deployment.start_load().await;
    deployment.work_resumes().await;
    let mut successor = loop {
        a_random_moment(500).await;
        frozen.signal("STOP").await;
        let successor = deployment.serve("push");
        // A process that is frozen inside a SQLite write holds everybody up until it goes on: try another moment.
        let patience = if on_sqlite { Duration::from_secs(30) } else { Duration::MAX };
        let took_over = timeout(patience, deployment.work_resumes()).await.is_ok();
        frozen.signal("CONT").await;
        if took_over {
            break successor;
        }
        drop(successor);
        deployment.work_resumes().await;
    };
    deployment.work_resumes().await;
    successor.signal("TERM").await;
    assert!(successor.child.wait().await.unwrap().success());
    deployment.work_resumes().await;
    deployment.audit().await;
}

#[tokio::test]
async fn a_frozen_worker_is_replaced_and_does_no_harm_when_it_goes_on_with_sqlite() {
    survive_a_frozen_worker(None).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_frozen_worker_is_replaced_and_does_no_harm_when_it_goes_on_with_postgres() {
    let schema = Schema::new().await;
    survive_a_frozen_worker(Some(schema.url())).await;
}

/// Waits until partners have been refused several times more, and checks that each was told to come back.
async fn partners_are_refused(deployment: &Deployment) {
    deployment.ledger.books().refusals.clear();
    deployment.until("partners are refused", async || deployment.ledger.books().refusals.len() >= 4).await;
    let refusals = deployment.ledger.books().refusals.clone();
    assert!(refusals.iter().all(|status| *status == 503), "{refusals:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_postgres_is_away_webhooks_answer_503_and_then_all_goes_on_without_a_restart() {
    let cluster = Cluster::new();
    let mut deployment = Deployment::new(Some(cluster.url.clone()), STEADY);
    let process = deployment.serve(ALL_ROLES);
    deployment.start_load().await;
    for _ in 0..if is_long_run() { 5 } else { 1 } {
        deployment.work_resumes().await;
        assert_eq!(deployment.status_of(&process, "/health/ready").await, Some(200));
        a_random_moment(500).await;
        cluster.run("crash");
        partners_are_refused(&deployment).await;
        assert_eq!(deployment.status_of(&process, "/health/ready").await, Some(503));
        assert_eq!(deployment.status_of(&process, "/health").await, Some(200));
        cluster.run("start");
    }
    deployment.work_resumes().await;
    deployment.audit().await;
}

/// With a limit of 0, every write that the process makes to a file fails.
async fn limit_file_size(process: &str, limit: &str) -> bool {
    let mut prlimit = Command::new("prlimit");
    prlimit.args(["--pid", process, &format!("--fsize={limit}:")]).output().await.unwrap().status.success()
}

#[tokio::test]
#[ignore = "needs prlimit"]
async fn while_sqlite_cannot_write_to_its_disk_webhooks_answer_503_and_then_all_goes_on() {
    let mut deployment = Deployment::new(None, STEADY);
    let process = deployment.serve(ALL_ROLES);
    let id = process.child.id().unwrap().to_string();
    deployment.start_load().await;
    for _ in 0..3 {
        deployment.work_resumes().await;
        // A little room is left, so that the write which fails is half done.
        let log = std::fs::metadata(deployment.folder.path().join("data/connector.db-wal")).unwrap();
        assert!(limit_file_size(&id, &(log.len() + fastrand::u64(..100_000)).to_string()).await);
        partners_are_refused(&deployment).await;
        assert!(limit_file_size(&id, "0").await);
        partners_are_refused(&deployment).await;
        assert_eq!(deployment.status_of(&process, "/health/ready").await, Some(503));
        assert!(limit_file_size(&id, "unlimited").await);
        let is_ready = async || deployment.status_of(&process, "/health/ready").await == Some(200);
        deployment.until("it is ready again", is_ready).await;
    }
    deployment.work_resumes().await;
    deployment.audit().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_postgres_cannot_write_to_its_disk_nothing_is_acknowledged_and_then_all_goes_on() {
    let cluster = Cluster::new();
    let mut deployment = Deployment::new(Some(cluster.url.clone()), STEADY);
    let _process = deployment.serve(ALL_ROLES);
    deployment.start_load().await;
    deployment.work_resumes().await;
    cluster.run("fill");
    partners_are_refused(&deployment).await;
    cluster.run("crash");
    cluster.run("start");
    deployment.work_resumes().await;
    deployment.audit().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn four_processes_deliver_twenty_pipelines_each_record_once_and_in_order() {
    let most_records = if is_long_run() { 5000 } else { 300 };
    let schema = Schema::new().await;
    let load = Load { pipelines: 20, records_a_request: 100, most_records, pause: Duration::ZERO };
    let mut deployment = Deployment::new(Some(schema.url()), load);
    let processes = ["api", "api,push", "push", ALL_ROLES].map(|roles| deployment.serve(roles));
    deployment.start_load().await;
    for sent in (100..=most_records).step_by(100) {
        let arrived = async || deployment.ledger.books().accounts.iter().all(|account| account.arrived.len() >= sent);
        deployment.until("more arrives", arrived).await;
    }
    deployment.audit().await;
    assert!(deployment.ledger.books().accounts.iter().all(|it| it.arrivals.iter().copied().eq(0..most_records)));
    println!("{} records arrived, each once and in order", deployment.ledger.books().acknowledged());

    deployment.run(&["disable", "p0"]).await;
    for process in [&processes[0], &processes[1], &processes[3]] {
        let post =
            || deployment.client.post(format!("http://{}/webhook/by-slug/p0", process.address)).body("[]").send();
        deployment.until("the change reaches each process", async || post().await.unwrap().status() == 404).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_process_that_lacks_the_keys_of_the_others_says_so_and_does_not_start() {
    let schema = Schema::new().await;
    let mut first = Deployment::new(Some(schema.url()), STEADY);
    let second = Deployment::new(Some(schema.url()), STEADY);
    let _process = first.serve(ALL_ROLES);
    first.start_load().await;
    first.work_resumes().await;
    let output = second.command(&["serve"]).env("CONNECTOR_LISTEN", "127.0.0.1:0").output();
    let output = timeout(Duration::from_secs(60), output).await.expect("it ends").unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("key"));
}
