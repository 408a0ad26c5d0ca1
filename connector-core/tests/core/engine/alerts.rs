//! One alert for each cause: when it has lasted, each day, and when it ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::alert::{Alert, Notifier};
use connector_core::deliverer::Reply;
use connector_core::model::RecordFilter;
use connector_core::{Failure, PipelineSpec, async_trait};
use connector_sqlite::sea_orm::ConnectionTrait;
use serde_json::json;

use crate::support::{PEOPLE, Rig, people, with_ids};

#[derive(Clone, Default)]
struct Inbox {
    alerts: Arc<Mutex<Vec<Alert>>>,
    is_down: Arc<AtomicBool>,
}

#[async_trait]
impl Notifier for Inbox {
    async fn notify(&self, alert: &Alert) -> Result<(), Failure> {
        if self.is_down.load(Ordering::SeqCst) {
            return Err(Failure::unavailable("the chat is down"));
        }
        self.alerts.lock().unwrap().push(alert.clone());
        Ok(())
    }
}

/// Two processes on one database.
struct Watched {
    rig: Rig,
    other: Rig,
    inbox: Inbox,
    database: connector_sqlite::sea_orm::DatabaseConnection,
}

impl Watched {
    async fn new() -> Self {
        let (store, inbox) = (connector_sqlite::open_in_memory().await.unwrap(), Inbox::default());
        let (database, store) = (store.connection().clone(), Arc::new(store));
        let process =
            || Rig::on(store.clone(), |it| it.notifier("chat", inbox.clone()).admin_url("https://ui.example/"));
        let (rig, other) = (process().await, process().await);
        let mut spec = people();
        spec.delivery.max_attempts = 1;
        rig.apply(spec).await.unwrap();
        Self { rig, other, inbox, database }
    }

    /// What is told while both look now, and again after so many seconds.
    async fn told_within(&self, seconds: u64) -> Vec<String> {
        for wait in [0, seconds] {
            [&self.rig, &self.other].iter().for_each(|it| it.clock.advance(Duration::from_secs(wait)));
            tokio::try_join!(self.rig.alert_due(), self.other.alert_due()).unwrap();
        }
        let alerts = std::mem::take(&mut *self.inbox.alerts.lock().unwrap());
        assert!(!json!(alerts).to_string().contains("PLANTED"), "{alerts:?}");
        assert!(alerts.iter().all(|it| it.link.starts_with("https://ui.example/") && it.text.ends_with(&it.link)));
        alerts
            .iter()
            .map(|it| format!("{} {}{}", it.event, it.cause, if it.reminder { " again" } else { "" }))
            .collect()
    }

    async fn die(&self, id: &str, why: &'static str) {
        self.rig
            .receiver
            .answer_with(move |call| Ok(Reply::delivered().reject(0, format!("{} {why}", call.records[0].id))));
        self.rig.push(PEOPLE, &with_ids(&[id])).await.unwrap();
        assert_eq!(self.rig.deliver_due(PEOPLE).await.unwrap().dead, 1);
    }
}

const NOTHING: [&str; 0] = [];

#[tokio::test]
async fn dead_letters_alert_once_for_each_sort_remind_daily_and_clear() {
    let site = Watched::new().await;
    site.die("PLANTED-1", "has no PLANTED name").await;
    assert_eq!(site.told_within(10).await, ["raised dead_letters"]);
    site.die("PLANTED-2", "has no PLANTED name").await;
    assert_eq!(site.told_within(3600).await, NOTHING);
    site.die("PLANTED-3", "is too old").await;
    assert_eq!(site.told_within(10).await, ["raised dead_letters"]);
    assert_eq!(site.told_within(24 * 3600).await, ["raised dead_letters again"]);
    site.rig.discard(PEOPLE, &RecordFilter::all(), "PLANTED").await.unwrap();
    assert_eq!(site.told_within(10).await, ["cleared dead_letters"]);
    assert_eq!(site.told_within(48 * 3600).await, NOTHING);
}

#[tokio::test]
async fn dead_letters_that_have_become_many_alert_again() {
    let site = Watched::new().await;
    let mut told = Vec::new();
    for (batch, count) in [1, 50, 100, 100].into_iter().enumerate() {
        site.rig
            .push(PEOPLE, &Vec::from_iter((0..count).map(|nth| json!({ "batch": batch, "nth": nth }))))
            .await
            .unwrap();
        told.push(site.told_within(10).await.len());
    }
    assert_eq!(told, [1, 0, 1, 0]);
}

#[tokio::test]
async fn errors_that_all_differ_make_no_flood() {
    let site = Watched::new().await;
    let mut told = 0;
    for why in ["a", "b", "c", "d", "e", "f", "g", "h"] {
        site.die(why, why).await;
        told += site.told_within(10).await.len();
    }
    assert_eq!((told, site.told_within(3600).await.len()), (4, 1));
}

#[tokio::test]
async fn a_blip_wakes_nobody_and_a_save_does_not_clear_a_fault_that_lasts() {
    let site = Watched::new().await;
    let fail = async |id| {
        site.rig.receiver.answer_with(|_| Err(Failure::unavailable("PLANTED is away")));
        site.rig.push(PEOPLE, &with_ids(&[id])).await.unwrap();
        site.rig.deliver_due(PEOPLE).await.unwrap();
    };
    let recover = async || {
        site.rig.receiver.recover();
        assert!(site.rig.deliver_due(PEOPLE).await.unwrap().delivered > 0);
    };
    fail("a").await;
    assert_eq!(site.told_within(299).await, NOTHING);
    recover().await;
    assert_eq!(site.told_within(600).await, NOTHING);

    fail("b").await;
    assert_eq!(site.told_within(300).await, ["raised receiver_fault"]);
    site.rig.resume(PEOPLE).await.unwrap();
    assert_eq!(site.told_within(5).await, NOTHING);
    site.rig.pause(PEOPLE).await.unwrap();
    assert_eq!(site.told_within(20).await, NOTHING);
    site.rig.resume(PEOPLE).await.unwrap();
    fail("c").await;
    assert_eq!(site.told_within(600).await, NOTHING);
    recover().await;
    assert_eq!(site.told_within(10).await, ["cleared receiver_fault"]);
}

#[tokio::test]
async fn followers_that_wait_behind_a_paused_pipeline_have_no_alert_of_their_own() {
    let site = Watched::new().await;
    for (slug, followed) in [("members", PEOPLE), ("benefits", "members")] {
        site.rig.apply(PipelineSpec::follow(slug, followed).id_path("$.id").deliver_with("scripted")).await.unwrap();
    }
    site.rig.pause(PEOPLE).await.unwrap();
    site.rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    site.rig.drain().await.unwrap();
    assert_eq!([site.told_within(300).await, site.told_within(300).await].concat(), ["raised stuck_backlog"]);
    assert_eq!(site.rig.status("benefits").await.unwrap().concerns[0].link, format!("/pipelines/{PEOPLE}"));
}

#[tokio::test]
async fn an_alert_that_cannot_be_sent_is_shown_and_goes_later_in_order() {
    let site = Watched::new().await;
    site.inbox.is_down.store(true, Ordering::SeqCst);
    site.die("a", "no").await;
    site.told_within(10).await;
    site.rig.discard(PEOPLE, &RecordFilter::all(), "given up").await.unwrap();
    site.told_within(10).await;
    let unsent = site.other.alerting().await.unwrap().unsent;
    assert_eq!(Vec::from_iter(unsent.iter().map(|it| it.error.as_deref())), [Some("the chat is down"), None]);
    assert!(site.rig.for_tenant("default").alerting().await.unwrap().unsent.is_empty());

    site.inbox.is_down.store(false, Ordering::SeqCst);
    assert_eq!(site.told_within(200).await, ["raised dead_letters", "cleared dead_letters"]);
    assert!(site.rig.alerting().await.unwrap().unsent.is_empty());
}

#[tokio::test]
async fn a_full_disk_alerts_though_nothing_can_be_written_down() {
    let site = Watched::new().await;
    site.database.execute_unprepared("PRAGMA max_page_count = 1").await.unwrap();
    let large = json!({ "id": "a", "photo": "x".repeat(100_000) });
    for _ in 0..2 {
        site.rig.push(PEOPLE, &large).await.unwrap_err();
    }
    assert_eq!(site.told_within(10).await, ["raised store_fault"]);
    site.database.execute_unprepared("PRAGMA max_page_count = 1000000").await.unwrap();
    site.rig.push(PEOPLE, &large).await.unwrap();
    assert_eq!(site.told_within(10).await, ["cleared store_fault"]);
}
