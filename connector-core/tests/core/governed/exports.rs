use connector_core::deliverer::Reply;
use connector_core::engine::{Decision, ReleasePolicy, Upload};
use connector_core::model::{MappingSpec, Record, RecordFilter};
use connector_core::{ErrorKind, Failure, State, async_trait};
use serde_json::{Value, json};

use super::{export, force_everything, push_and_deliver};
use crate::support::{PEOPLE, Rig, people, with_ids};

fn without_phones() -> Decision {
    Decision::new("agreement-7", "data office").redact("$.phone")
}

fn with_phones(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({ "id": id, "phone": "0700" })).collect()
}

async fn release_all(rig: &Rig, decision: &Decision) -> u64 {
    let released = rig.release(PEOPLE, &RecordFilter::all(), decision).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    released
}

#[tokio::test]
async fn rule_conn_006_an_export_leaves_only_by_a_decision_and_with_its_redactions() {
    let rig = Rig::with(export().mapping(MappingSpec::template(json!({ "n": "$.name", "tel": "$.phone" })))).await;
    let person = |id| json!({ "id": id, "name": id, "phone": "0700" });
    push_and_deliver(&rig, json!([person("a"), person("b")])).await;
    assert_eq!((&*rig.states(PEOPLE).await, rig.receiver.calls().len()), ("held held", 0));

    let mut reply = Reply::delivered().correlation_id("c-1");
    reply.text = Some("received 1".into());
    rig.receiver.answer_once(Ok(reply));
    assert_eq!(rig.release(PEOPLE, &RecordFilter::all().external_id("a"), &without_phones()).await.unwrap(), 1);
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"n":"a"}"#]);
    assert_eq!(rig.states(PEOPLE).await, "delivered held");

    let id = rig.all(PEOPLE).await[0].id;
    assert_eq!(rig.trace(id).await.unwrap().decision, Some(without_phones()));
    assert_eq!(rig.content(id).await.unwrap().reply.unwrap(), "received 1");
}

#[tokio::test]
async fn redactions_hold_on_every_retry_and_replay() {
    let mut spec = export();
    spec.delivery.max_attempts = 2;
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &json!({ "id": 1, "phone": "0700" })).await.unwrap();
    rig.receiver.answer_with(|_| Err(Failure::retry("timed out")));
    release_all(&rig, &without_phones()).await;
    assert_eq!(rig.states(PEOPLE).await, "dead");
    rig.receiver.recover();
    rig.clock.advance(std::time::Duration::from_secs(3600));
    force_everything(&rig).await;
    rig.apply(people()).await.unwrap();
    force_everything(&rig).await;
    let sent = rig.receiver.calls().into_iter().flat_map(|call| call.records).map(|it| String::from(it.value));
    assert_eq!(sent.collect::<Vec<_>>(), [r#"{"id":1}"#; 4]);
}

#[tokio::test]
async fn no_replay_correction_or_reread_sends_an_unreleased_record() {
    let rig = Rig::with(export()).await;
    rig.push(PEOPLE, &json!([{ "id": "held" }, { "id": "discarded" }, { "nid": "reject" }, 5])).await.unwrap();
    rig.discard(PEOPLE, &RecordFilter::all().external_id("discarded"), "not yet").await.unwrap();
    rig.correct(rig.all(PEOPLE).await[3].id, r#"{"id":"corrected"}"#).await.unwrap();
    rig.apply(export().id_path("$.id || $.nid")).await.unwrap();
    assert_eq!(force_everything(&rig).await.replayed, 2);
    assert_eq!(rig.states(PEOPLE).await, "held discarded superseded superseded held held held");
    assert_eq!(rig.receiver.calls().len(), 0);
}

#[tokio::test]
async fn a_decision_covers_only_the_content_that_it_released() {
    let rig = Rig::with(export()).await;
    rig.push(PEOPLE, &with_phones(&["edited", "corrected", "refused"])).await.unwrap();
    rig.receiver.answer_once(Ok(Reply::delivered().reject(2, "no")));
    release_all(&rig, &without_phones()).await;
    for record in &rig.all(PEOPLE).await[1..] {
        rig.correct(record.id, json!({ "id": record.external_id, "secret": 1 }).to_string()).await.unwrap();
    }
    rig.push(PEOPLE, &json!({ "id": "edited", "secret": 1 })).await.unwrap();
    rig.deliver_rounds(PEOPLE, 2).await;
    assert_eq!((&*rig.states(PEOPLE).await, rig.receiver.calls().len()), ("delivered delivered held held held", 1));
}

#[tokio::test]
async fn a_backlog_is_held_once_its_pipeline_becomes_an_export() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_once(Ok(Reply::delivered().reject(1, "no")));
    push_and_deliver(&rig, with_ids(&["delivered", "failed"])).await;
    rig.push(PEOPLE, &with_ids(&["waiting"])).await.unwrap();
    rig.apply(export()).await.unwrap();
    rig.deliver_rounds(PEOPLE, 2).await;
    force_everything(&rig).await;
    assert_eq!((&*rig.states(PEOPLE).await, rig.receiver.calls().len()), ("delivered held held held", 1));
}

#[tokio::test]
async fn a_redaction_removes_every_match_however_the_record_spells_it() {
    let cases = [
        ("$..phone", r#"{"phone":0,"m":[{"phone":0,"a":1}]}"#, r#"{"m":[{"a":1}]}"#),
        ("$.m[*]['tel no']", r#"{"m":[{"tel no":0},{"tel no":0,"a":1}]}"#, r#"{"m":[{},{"a":1}]}"#),
        ("$.m[?@.age < 18]", r#"{"m":[{"age":3},{"age":9},{"age":40.0}]}"#, r#"{"m":[{"age":40.0}]}"#),
        (r#"$["tél"]"#, r#"{"t\u00e9l":0,"tél":0}"#, "{}"),
        ("$.a.phone", r#"{"a":{"phone":0,"b":1},"a":{"b":1,"phone":0}}"#, r#"{"a":{"b":1},"a":{"b":1}}"#),
        ("$.m[*].tel", r#"{"m":{"tel":0,"x":{"tel":0}}}"#, r#"{"m":{"x":{}}}"#),
        ("$.phone", "Name,Phone\nZoé,0", r#"{"Name":"Zoé"}"#),
    ];
    let mut spec = export();
    spec.id_path = None;
    let rig = Rig::with(spec).await;
    for (path, record, _) in cases {
        rig.push_bytes(PEOPLE, Upload::new(record).file_name(if record.starts_with('{') { "a.json" } else { "a.csv" }))
            .await
            .unwrap();
        release_all(&rig, &Decision::new(path, "data office").redact(path)).await;
    }
    assert_eq!(rig.taken(), cases.map(|(_, _, sent)| sent));
}

#[tokio::test]
async fn a_redacted_id_does_not_leave_beside_the_record() {
    let mut spec = export();
    spec.delivery.provenance_as = Some("from".into());
    let rig = Rig::with(spec).await;
    rig.push(PEOPLE, &with_ids(&["CANARY"])).await.unwrap();
    release_all(&rig, &Decision::new("anonymous", "data office").redact("$.id")).await;
    assert_eq!(rig.calls_made(), [""]);
    assert!(!rig.taken()[0].contains("CANARY"));
}

#[tokio::test]
async fn a_faulty_or_altered_decision_releases_nothing() {
    let rig = Rig::with(export()).await;
    rig.push(PEOPLE, &with_phones(&["a"])).await.unwrap();
    release_all(&rig, &without_phones()).await;
    rig.push(PEOPLE, &with_ids(&["b"])).await.unwrap();
    let fresh = || Decision::new("new", "data office");
    let wrong = [
        (Decision::new("agreement-7", "data office"), "id"),
        (Decision::new(" ", "data office"), "id"),
        (Decision::new("new", ""), "author"),
        (fresh().redact("$["), "redactions"),
        (fresh().redact("$"), "redactions"),
    ];
    for (decision, key) in wrong {
        let error = rig.release(PEOPLE, &RecordFilter::all(), &decision).await.unwrap_err();
        assert_eq!(error.problems()[0].key, key, "{decision:?}");
    }
    let stranger = rig.for_tenant("south").release(PEOPLE, &RecordFilter::all(), &fresh()).await;
    assert_eq!(stranger.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(rig.states(PEOPLE).await, "delivered held");
}

#[tokio::test]
async fn a_redaction_that_matches_in_no_record_is_refused_with_the_nearest_field() {
    let rig = Rig::with(export()).await;
    let households = Vec::from_iter((0..600).map(|id| json!({ "id": id, "name": "n" })));
    rig.push(PEOPLE, &households).await.unwrap();
    rig.push(PEOPLE, &json!({ "id": "last", "phone": "0700", "members": [{ "tel no": "0701" }] })).await.unwrap();
    for (slip, nearest) in [("$.Phone", "`$.phone`"), ("$['tel no']", "`$.members[*]['tel no']`")] {
        let decision = Decision::new("d", "data office").redact("$.name").redact(slip);
        let refusal = rig.release(PEOPLE, &RecordFilter::all(), &decision).await.unwrap_err().to_string();
        assert!(refusal.contains(slip) && refusal.contains(nearest), "{refusal}");
    }
    assert_eq!(rig.ledger(PEOPLE).await.count(State::Held), 601);
    assert_eq!(release_all(&rig, &without_phones()).await, 601);
}

#[tokio::test]
async fn a_preview_counts_what_each_path_touches_and_shows_what_would_leave() {
    let rig = Rig::with(export().mapping(MappingSpec::template(json!({ "who": "$.id", "tel": "$.phone" })))).await;
    rig.push(PEOPLE, &json!([{ "id": "a", "phone": 1, "clan": 2 }, { "id": "b", "phone": 3 }])).await.unwrap();
    let decision = without_phones().redact("$.clan").redact("$.faith");
    let preview = rig.preview_release(PEOPLE, &RecordFilter::all(), &decision).await.unwrap();
    assert_eq!(Vec::from_iter(preview.redactions.iter().map(|path| path.records)), [2, 1, 0]);
    assert_eq!(json!([preview.fields, preview.sample]), json!([["$.id"], [{ "who": "a" }, { "who": "b" }]]));
    assert!(preview.require_matches().is_err() && rig.states(PEOPLE).await == "held held");
}

/// Does what the record's id says.
struct Obedient;

#[async_trait]
impl ReleasePolicy for Obedient {
    async fn decide(&self, _: &str, record: &Record) -> Result<Option<Decision>, Failure> {
        let content: Value = serde_json::from_slice(record.content().unwrap()).unwrap();
        match content["id"].as_str().unwrap() {
            "hold" => Ok(None),
            "panic" => panic!("as told"),
            "refuse" => Err(Failure::reject("as told")),
            "garble" => Ok(Some(Decision::new("garbled", "policy").redact("$["))),
            "slip" => Ok(Some(Decision::new("slip", "policy").redact("$.Phone"))),
            "contradict" => Ok(Some(Decision::new("agreement-7", "somebody else"))),
            "fail" => Err(Failure::unavailable("as told")),
            _ => Ok(Some(without_phones())),
        }
    }
}

async fn under_policy() -> Rig {
    let rig = Rig::built(|builder| builder.release_policy(Obedient)).await;
    rig.apply(export()).await.unwrap();
    rig
}

#[tokio::test]
async fn a_record_that_the_policy_cannot_decide_holds_up_no_other() {
    let rig = under_policy().await;
    push_and_deliver(&rig, with_phones(&["a", "hold", "panic", "refuse", "garble", "contradict", "b"])).await;
    assert_eq!(rig.states(PEOPLE).await, "delivered held held held held held delivered");
}

#[tokio::test]
async fn a_policy_that_is_away_is_reported_and_keeps_what_it_had_decided() {
    let rig = under_policy().await;
    rig.push(PEOPLE, &with_phones(&["a", "fail", "b"])).await.unwrap();
    assert!(rig.deliver_due(PEOPLE).await.unwrap_err().to_string().contains("the release policy failed"));
    assert_eq!(rig.states(PEOPLE).await, "delivered held held");
}

#[tokio::test]
async fn a_policys_redaction_must_match_in_some_record_of_the_export() {
    let rig = under_policy().await;
    push_and_deliver(&rig, with_phones(&["a", "slip"])).await;
    push_and_deliver(&rig, with_ids(&["has no phone"])).await;
    assert_eq!(rig.states(PEOPLE).await, "delivered held delivered");
}
