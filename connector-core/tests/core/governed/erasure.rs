use connector_core::deliverer::Reply;
use connector_core::engine::{Decision, EraseOptions, ReplayOptions, Upload};
use connector_core::model::{Paths, RecordFilter};
use connector_core::store::{Commit, Move, Update};
use connector_core::{ErrorKind, Failure, Json, PipelineSpec, State, Store};
use serde_json::json;

use super::{export, files_hold, force_everything, on_disk, push_and_deliver};
use crate::support::{PEOPLE, Rig, people};

#[tokio::test]
async fn after_an_erasure_a_marker_is_nowhere_in_the_sqlite_files() {
    let (rig, folder) = on_disk(people().version_path("$.v")).await;
    let id = "MARKER-id";
    // Long enough to spill over the pages of its row.
    let version = |v: u32| json!({ "id": id, "v": format!("MARKER-{v}"), "name": "MARKER ".repeat(2000) });
    push_and_deliver(&rig, json!([version(1), { "id": "other", "name": "BYSTANDER" }])).await;
    push_and_deliver(&rig, json!([version(1), { "id": "another" }])).await;
    force_everything(&rig).await;
    rig.receiver.answer_with(|_| Err(Failure::reject("MARKER is no name")));
    push_and_deliver(&rig, json!([version(2)])).await;
    let refused = rig.all(PEOPLE).await.pop().unwrap();
    rig.correct(refused.id, version(3).to_string()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.discard(PEOPLE, &RecordFilter::all(), "MARKER asked").await.unwrap();
    rig.push(PEOPLE, &version(4)).await.unwrap();
    assert!(files_hold(&folder, "MARKER"));

    let erased = rig.acting_as("officer").erase(PEOPLE, id).await.unwrap();
    assert_eq!((erased.records, erased.discarded), (4, 1));
    assert!(!files_hold(&folder, "MARKER"));
    assert!(files_hold(&folder, "BYSTANDER"));
    assert_eq!(rig.ledger(PEOPLE).await.backlog(), 0);
    let act = rig.audit_log(Some(PEOPLE), None, 1).await.unwrap().remove(0).what;
    assert_eq!((&*act.actor, &*act.action, act.detail), ("officer", "erase", erased.alias));

    let receipt = rig.push(PEOPLE, &json!([version(5), { "id": "later" }])).await.unwrap();
    assert_eq!((receipt.records, receipt.duplicates), (1, 1));
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn an_erasure_wipes_the_answers_to_every_call_that_the_record_was_in() {
    let (rig, folder) = on_disk(export()).await;
    let echo = |mut reply: Reply| {
        reply.text = Some("you sent MARKER".into());
        Ok(reply)
    };
    rig.push(PEOPLE, &json!([{ "id": "bad" }, { "id": "a", "name": "MARKER" }, { "id": "b" }])).await.unwrap();
    rig.release(PEOPLE, &RecordFilter::all(), &Decision::new("d", "data office")).await.unwrap();
    rig.receiver.answer_once(echo(Reply::delivered().reject(0, "no").others_wait()));
    rig.receiver.answer_once(echo(Reply::delivered().reject(0, "MARKER is no name")));
    rig.deliver_rounds(PEOPLE, 3).await;
    assert_eq!(rig.calls_made()[..2], ["bad a b", "a b"]);
    assert_eq!(rig.states(PEOPLE).await, "delivered delivered delivered");
    rig.erase(PEOPLE, "a").await.unwrap();
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn the_others_of_a_wiped_payload_replay_from_their_own_text() {
    let rig = Rig::with(people()).await;
    let receipt = rig.push(PEOPLE, &json!([{ "id": "a" }, { "id": "b" }])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    rig.erase(PEOPLE, "a").await.unwrap();
    assert_eq!(rig.payload_with_body(receipt.payload_id).await.unwrap().body, None);
    let replayed = force_everything(&rig).await;
    assert_eq!((replayed.replayed, replayed.wiped), (1, 1));
    assert_eq!(rig.calls_made(), ["a b", "b"]);
    let erased = rig.all(PEOPLE).await.remove(0);
    assert_eq!(erased.correlation_id.unwrap(), "call-1");
    assert_eq!(rig.correct(erased.id, "{}").await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn a_reject_that_holds_others_too_loses_only_the_person() {
    let (rig, folder) = on_disk(people()).await;
    rig.push(PEOPLE, &json!({ "rows": [{ "id": "a", "name": "MARKER" }, { "id": "b" }] })).await.unwrap();
    let held = rig.erase(PEOPLE, "a").await.unwrap().pipelines.remove(0);
    assert!((held.records, held.cut) == (0, 1) && !files_hold(&folder, "MARKER"));
    rig.apply(people().records_path("rows")).await.unwrap();
    rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.receiver.taken(), [Json::from_text(r#"{"id":"b"}"#).unwrap()]);
}

#[tokio::test]
async fn a_reject_is_erased_by_its_digest() {
    let (rig, folder) = on_disk(people()).await;
    let upload = || Upload::new("id,name\na,MARKER,extra\nb,fine").file_name("people.csv");
    rig.push_bytes(PEOPLE, upload()).await.unwrap();
    let digest = rig.all(PEOPLE).await.remove(0).external_id.unwrap();
    assert_eq!(rig.erase(PEOPLE, &digest).await.unwrap().discarded, 1);
    assert_eq!(rig.push_bytes(PEOPLE, upload()).await.unwrap().duplicates, 2);
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn an_erasure_reaches_one_pipeline_of_ones_own_tenant() {
    let rig = Rig::with(people()).await;
    let mut second = people();
    second.slug = "second".into();
    rig.apply(second).await.unwrap();
    for slug in [PEOPLE, "second"] {
        rig.push(slug, &json!({ "id": "a" })).await.unwrap();
    }
    assert_eq!(rig.for_tenant("south").erase("second", "a").await.unwrap_err().kind(), ErrorKind::NotFound);
    rig.erase(PEOPLE, "a").await.unwrap();
    assert_eq!([rig.states(PEOPLE).await, rig.states("second").await], ["discarded", "waiting"]);
}

fn named(slug: &str) -> PipelineSpec {
    PipelineSpec::push(slug).id_path("$.id").deliver_with("scripted")
}

#[tokio::test]
async fn an_id_that_was_never_seen_changes_nothing_and_a_dry_run_only_counts() {
    let rig = Rig::with(people()).await;
    rig.apply(named("other")).await.unwrap();
    rig.push(PEOPLE, &json!([{ "id": "1007" }, { "id": "H-007" }])).await.unwrap();
    rig.push("other", &json!({ "id": "007" })).await.unwrap();
    let unknown = rig.erase_with(PEOPLE, "007", &EraseOptions::default().everywhere(true)).await.unwrap_err();
    assert!(unknown.kind() == ErrorKind::NotFound && unknown.to_string().contains("`other`"), "{unknown}");
    let found = rig.erase_with(PEOPLE, "H-007", &EraseOptions::default().dry_run(true)).await.unwrap();
    assert_eq!((found.records, found.discarded, found.pipelines[0].payloads), (1, 1, 1));
    assert_eq!(rig.push(PEOPLE, &json!([{ "id": "007" }, { "id": "H-007", "a": 1 }])).await.unwrap().records, 2);
    assert_eq!([rig.states(PEOPLE).await, rig.states("other").await], ["waiting waiting waiting waiting", "waiting"]);
    assert!(rig.audit_log(None, None, 9).await.unwrap().iter().all(|act| act.what.action == "create"));
}

#[tokio::test]
async fn a_household_that_names_the_person_is_wiped_only_everywhere_and_is_never_banned() {
    let rig = Rig::with(people()).await;
    rig.apply(named("households")).await.unwrap();
    let household = |members| json!({ "id": "H-1", "members": members });
    rig.push(PEOPLE, &json!({ "id": "P-1" })).await.unwrap();
    rig.push("households", &household(json!(["P-1", "P-2"]))).await.unwrap();
    let told = rig.erase(PEOPLE, "P-1").await.unwrap().pipelines.remove(1);
    assert_eq!((&*told.pipeline, told.naming, told.erased), ("households", 1, false));
    assert_eq!(rig.states("households").await, "waiting");

    assert_eq!(rig.erase_with(PEOPLE, "P-1", &EraseOptions::default().everywhere(true)).await.unwrap().records, 1);
    let again = rig.push("households", &household(json!(["P-1", "P-2"]))).await.unwrap();
    assert_eq!(rig.payload_with_body(again.payload_id).await.unwrap().body, None);
    rig.push("households", &household(json!(["P-2"]))).await.unwrap();
    assert_eq!(rig.states("households").await, "discarded waiting");
    assert_eq!(rig.erase(PEOPLE, "P-1").await.unwrap().pipelines.len(), 1);
}

#[tokio::test]
async fn a_small_number_is_an_id_only_where_a_field_is_known_to_hold_one() {
    let rig = Rig::with(named("households")).await;
    rig.apply(named("members")).await.unwrap();
    rig.push("households", &json!({ "id": 42 })).await.unwrap();
    let members = json!([{ "id": "m1", "household_id": 42 }, { "id": "m2", "age": 42 }, { "id": "m3", "hh": "42" }]);
    rig.push("members", &members).await.unwrap();
    let everywhere = EraseOptions::default().everywhere(true);
    let told = rig.erase_with("households", "42", &everywhere).await.unwrap().pipelines.remove(1);
    assert_eq!(json!(told.look_alikes), json!({ "age": 1, "hh": 1 }));
    assert_eq!(rig.states("members").await, "discarded waiting waiting");
    rig.erase_with("households", "42", &everywhere.field("$.hh")).await.unwrap();
    assert_eq!(rig.states("members").await, "discarded waiting discarded");
}

#[tokio::test]
async fn a_part_of_a_composite_id_is_erased_and_banned_at_its_own_place() {
    let mut spec = people();
    spec.id_path = Some(Paths::Many(vec!["$.hh".into(), "$.line".into()]));
    let rig = Rig::with(spec).await;
    let rows = |ids: &[(&str, u32)]| Vec::from_iter(ids.iter().map(|(hh, line)| json!({ "hh": hh, "line": line })));
    rig.push(PEOPLE, &rows(&[("2", 1), ("5", 2), ("a|b", 1), ("a", 1)])).await.unwrap();
    assert!(rig.erase(PEOPLE, "2").await.unwrap_err().to_string().contains("`$.hh` (1), `$.line` (1)"));
    rig.erase_with(PEOPLE, "2", &EraseOptions::default().field("hh")).await.unwrap();
    rig.erase(PEOPLE, "a|b").await.unwrap();
    let receipt = rig.push(PEOPLE, &rows(&[("2", 9), ("a|b", 9), ("6", 2)])).await.unwrap();
    assert_eq!((receipt.duplicates, &*rig.states(PEOPLE).await), (2, "discarded waiting discarded waiting waiting"));
}

#[tokio::test]
async fn a_tombstone_outlasts_the_rotation_and_the_loss_of_the_master_key() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let keys = tempfile::tempdir().unwrap();
    let process = async || Rig::on(store.clone(), |builder| builder.keys_in(keys.path()).allow_missing_keys()).await;
    let is_banned = async || process().await.push(PEOPLE, &json!({ "id": "P-1" })).await.unwrap().duplicates == 1;
    let rig = process().await;
    rig.apply(people()).await.unwrap();
    assert!(!is_banned().await);
    rig.erase(PEOPLE, "P-1").await.unwrap();
    let keyless = Rig::on(store.clone(), |builder| builder).await;
    assert!(keyless.push(PEOPLE, &json!({ "id": "P-1" })).await.unwrap_err().to_string().contains("master key"));

    rig.rotate_master_key(None).await.unwrap();
    assert!(is_banned().await);
    let lose = |names: &[&str]| names.iter().for_each(|name| std::fs::remove_file(keys.path().join(name)).unwrap());
    lose(&["master.key", "master-2.key"]);
    assert!(!process().await.abandon_master_key(None).await.unwrap().tombstones_lost && is_banned().await);
    lose(&["master.key", "erasure.key"]);
    assert!(process().await.abandon_master_key(None).await.unwrap().tombstones_lost);
}

#[tokio::test]
async fn a_host_with_no_master_key_erases_and_heeds_the_erasures_of_one_that_has_it() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let keys = tempfile::tempdir().unwrap();
    let shell = Rig::on(store.clone(), |builder| builder.keys_in(keys.path())).await;
    let host = Rig::on(store, |builder| builder).await;
    shell.apply(people()).await.unwrap();
    host.push(PEOPLE, &json!([{ "id": "P-1" }, { "id": "P-2" }])).await.unwrap();
    shell.erase(PEOPLE, "P-1").await.unwrap();
    host.erase(PEOPLE, "P-2").await.unwrap();
    for (process, size) in [(&host, 1), (&shell, 2)] {
        let again = json!([{ "id": "P-1", "size": size }, { "id": "P-2", "size": size }]);
        assert_eq!(process.push(PEOPLE, &again).await.unwrap().duplicates, 2);
    }
}

#[tokio::test]
async fn no_stray_copy_stays_where_errors_have_grown_and_moved_between_pages() {
    let mut spec = people();
    (spec.delivery.max_attempts, spec.delivery.batch_size) = (1, 500);
    let (rig, folder) = on_disk(spec).await;
    let name = |id: usize| format!("Name{id:05}x");
    let mut random = fastrand::Rng::with_seed(1);
    rig.receiver.answer_with(move |call| {
        let mut random = fastrand::Rng::with_seed(call.records[0].id.number());
        Ok(call.records.iter().enumerate().fold(Reply::delivered(), |reply, (place, it)| match random.u8(0..10) {
            0..3 => reply.reject(place, name(it.id.number() as usize - 1) + &".".repeat(random.usize(0..150))),
            _ => reply,
        }))
    });
    for first in (0..4000).step_by(1000) {
        let mut pad = || "x".repeat(random.choice([0, 10, 50, 200, 600, 1500]).unwrap());
        let person = |id| json!({ "id": format!("P-{id}"), "name": name(id), "pad": pad() });
        rig.push(PEOPLE, &Vec::from_iter((first..first + 1000).map(person))).await.unwrap();
        rig.deliver_due(PEOPLE).await.unwrap();
        rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default()).await.unwrap();
    }
    // Any erasure empties the log into the file.
    rig.erase(PEOPLE, "P-0").await.unwrap();
    let file = std::fs::read(folder.path().join("connector.db")).unwrap();
    let number = |page: &[u8], at: usize| usize::from(u16::from_be_bytes([page[at], page[at + 1]]));
    let leaves = file.chunks(number(&file, 16)).filter(|page| page[0] == 0x0d);
    let unused = leaves.filter_map(|page| page.get(8 + 2 * number(page, 3)..number(page, 5)));
    let mut named = unused.flat_map(|bytes| bytes.windows(10)).filter_map(|word| word.strip_prefix(b"Name"));
    let stray = named.find_map(|word| str::from_utf8(word.strip_suffix(b"x")?).ok()?.parse::<usize>().ok());
    let stray = stray.expect("SQLite has left a copy behind");
    rig.erase(PEOPLE, &format!("P-{stray}")).await.unwrap();
    assert!(!files_hold(&folder, &name(stray)));
}

#[tokio::test]
async fn twins_of_an_erased_id_are_not_kept_and_a_short_id_bans_no_line_number() {
    let (rig, folder) = on_disk(people()).await;
    let mut members = named("members");
    members.id_path = Some(Paths::Many(vec!["$.hh".into(), "$.line".into()]));
    rig.apply(members).await.unwrap();
    rig.push(PEOPLE, &json!({ "id": "002" })).await.unwrap();
    rig.push("members", &json!([{ "hh": "002", "line": "001" }])).await.unwrap();
    rig.erase("members", "002").await.unwrap();
    assert_eq!(rig.push("members", &json!({ "hh": "009", "line": "002" })).await.unwrap().records, 1);

    rig.erase(PEOPLE, "002").await.unwrap();
    let twins = Upload::new("id,name\n002,MARKER\n002,MARKERS\n003,b").file_name("a.csv");
    assert_eq!(rig.push_bytes(PEOPLE, twins).await.unwrap().duplicates, 2);
    assert!(!files_hold(&folder, "MARKER"));
}

#[tokio::test]
async fn an_error_of_another_pipeline_and_a_decision_of_their_own_are_reached() {
    let (rig, folder) = on_disk(export()).await;
    rig.apply(named("other")).await.unwrap();
    rig.push(PEOPLE, &json!({ "id": "MARKER-1" })).await.unwrap();
    rig.release(PEOPLE, &RecordFilter::all(), &Decision::new("consent-MARKER-1", "data office")).await.unwrap();
    rig.push("other", &json!({ "id": "b" })).await.unwrap();
    rig.receiver.answer_once(Ok(Reply::delivered().reject(0, "the same phone as MARKER-1")));
    rig.deliver_due("other").await.unwrap();
    assert_eq!(rig.erase(PEOPLE, "MARKER-1").await.unwrap().pipelines[1].errors, 1);
    rig.erase_with(PEOPLE, "MARKER-1", &EraseOptions::default().everywhere(true)).await.unwrap();
    assert!(!files_hold(&folder, "MARKER") && rig.states("other").await == "failed");
}

#[tokio::test]
async fn a_record_that_a_dead_worker_left_on_its_way_is_erased_in_a_paused_pipeline() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let rig = Rig::on(store.clone(), |builder| builder).await;
    rig.apply(people()).await.unwrap();
    let record = rig.push(PEOPLE, &json!({ "id": "P-1" })).await.unwrap().first_record;
    let mut claim = Commit::default();
    let mut sending = Update::default();
    sending.state = State::Sending;
    claim.moves.push(Move::new(vec![record], State::Waiting, sending));
    store.commit(&claim).await.unwrap();
    rig.pause(PEOPLE).await.unwrap();
    rig.erase(PEOPLE, "P-1").await.unwrap();
    assert_eq!(rig.states(PEOPLE).await, "discarded");
}
