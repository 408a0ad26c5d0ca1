//! `when` and `withdrawn_when`.

use connector_core::Upload;

use super::*;

fn consenting() -> PipelineSpec {
    telling(people().when("@.consent == 'yes'"))
}

fn answer(id: &str, consent: &str) -> Value {
    json!({ "id": id, "consent": consent })
}

async fn push_table(rig: &Rig, rows: &'static str) -> String {
    rig.push_bytes(PEOPLE, Upload::new(rows).file_name("people.csv")).await.unwrap();
    news(rig).await
}

#[tokio::test]
async fn what_is_filtered_out_is_discarded_and_can_be_replayed_under_another_filter() {
    let rig = Rig::with(consenting()).await;
    assert_eq!(send(&rig, json!([answer("A", "yes"), answer("B", "oui"), answer("C", "no")])).await, "A");
    assert_eq!(reason(&rig, PEOPLE, State::Discarded).await, "`when` is false for it");
    assert!(!rig.all(PEOPLE).await.iter().any(|record| record.is_withdrawal()));

    rig.apply(consenting().when("@.consent != 'no'")).await.unwrap();
    replay(&rig, PEOPLE, State::Discarded).await;
    assert_eq!(news(&rig).await, "B");
}

#[tokio::test]
async fn after_a_delivered_version_it_is_a_withdrawal_and_is_told_once() {
    let rig = Rig::with(consenting()).await;
    for (consent, told) in [("yes", "A"), ("no", "-A"), ("never", ""), ("yes", "A")] {
        assert_eq!(send(&rig, answer("A", consent)).await, told, "{consent}");
    }
    assert_eq!(Vec::from_iter(rig.all(PEOPLE).await.iter().map(|it| it.is_withdrawal())), [false, true, false, false]);
}

#[tokio::test]
async fn the_backlog_is_judged_by_the_filter_of_the_day_that_it_is_sent() {
    let rig = Rig::with(consenting()).await;
    rig.push(PEOPLE, &json!([answer("A", "yes"), answer("B", "oui")])).await.unwrap();
    rig.apply(consenting().when("@.consent == 'oui'")).await.unwrap();
    assert_eq!(news(&rig).await, "B");
    rig.ledger(PEOPLE).await;
}

#[tokio::test]
async fn a_path_that_finds_nothing_withdraws_nobody_until_a_person_says_so() {
    let rig = Rig::with(consenting()).await;
    send(&rig, json!([answer("A", "yes"), answer("B", "yes")])).await;
    let renamed = |id| json!({ "id": id, "agreed": "yes" });
    assert_eq!(send(&rig, json!([renamed("A"), renamed("B")])).await, "");
    assert_eq!(rig.ledger(PEOPLE).await.held_withdrawals, 2);
    assert!(reason(&rig, PEOPLE, State::Held).await.contains("only because `@.consent` finds nothing"));

    let one = RecordFilter::all().state(State::Held).external_id("A");
    rig.replay(PEOPLE, &one, ReplayOptions::default()).await.unwrap();
    assert_eq!(news(&rig).await, "-A");
    rig.apply(consenting().when("@.agreed == 'yes'")).await.unwrap();
    assert_eq!(news(&rig).await, "B");
}

#[tokio::test]
async fn a_path_that_matches_in_no_record_is_drift_and_a_column_that_is_not_there_fails() {
    let rig = Rig::with(consenting().when("@.consnet == 'yes'")).await;
    assert_eq!(send(&rig, json!([answer("A", "yes"), answer("B", "yes")])).await, "");
    assert!(rig.ledger(PEOPLE).await.drift.warnings()[0].contains("@.consnet"));

    assert_eq!(push_table(&rig, "id,consent\nC,yes\n").await, "");
    let why = reason(&rig, PEOPLE, State::Failed).await;
    assert!(why.starts_with("in `when`") && why.contains("the nearest is `@.consent`"), "{why}");
}

#[tokio::test]
async fn the_text_of_a_table_is_read_as_what_it_is_compared_with() {
    let rig = Rig::with(telling(flagged().when("@.age >= 18"))).await;
    let rows = "ID,Age,Deleted\nA,18,FALSE\nB,9,\nC,40,TRUE\nD,100,0\nE,adult,0\nF,30,maybe\n";
    rig.push_bytes(PEOPLE, Upload::new(rows).file_name("people.csv")).await.unwrap();
    rig.drain().await.unwrap();
    assert_eq!(rig.states(PEOPLE).await, "delivered discarded discarded delivered failed failed");
}

#[tokio::test]
async fn a_filter_that_cannot_work_is_refused_and_a_preview_shows_what_one_leaves_out() {
    let rig = Rig::new().await;
    let nameless = PipelineSpec::push(PEOPLE).deliver_with("scripted");
    for (spec, key) in [
        (people().when("consent = yes"), "when"),
        (people().when("@.a == 1]['b'"), "when"),
        (people().when("@.kind == 'cash'").annotate("kind", "cash"), "when"),
        (people().withdrawn_when("1 == 1"), "withdrawn_when"),
        (nameless.withdrawn_when("@.deleted"), "withdrawn_when"),
        (people().withdrawal(MappingSpec::template(json!({ "id": "$[" }))), "withdrawal.mapping.template.id"),
    ] {
        let error = rig.apply(spec).await.unwrap_err();
        assert_eq!(Vec::from_iter(error.problems().iter().map(|it| &it.key)), [key], "{error}");
    }
    let sample = json!([answer("A", "yes"), answer("B", "no"), { "id": "C" }]).to_string();
    let records = rig.preview(&consenting()).await.unwrap().read(Upload::new(sample)).await.unwrap();
    let shown = Vec::from_iter(records.iter().map(|record| (record.outcome.is_ok(), record.filtered)));
    assert_eq!(shown, [(true, false), (false, true), (false, false)]);
}
