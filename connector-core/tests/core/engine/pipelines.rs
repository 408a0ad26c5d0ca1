use std::sync::Arc;
use std::time::Duration;

use connector_core::engine::{ApplyOptions, ApplyOutcome, Tuning};
use connector_core::model::Span;
use connector_core::testing::ScriptedDeliverer;
use connector_core::{Connector, Deliverer, ErrorKind, Pipeline, PipelineSpec};

use crate::support::{PEOPLE, Rig, people, with_ids};

#[tokio::test]
async fn a_paused_pipeline_stores_but_does_not_deliver_and_an_edit_leaves_it_paused() {
    let rig = Rig::with(people()).await;
    rig.pause(PEOPLE).await.unwrap();
    rig.apply(people().sender("coop-1")).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().calls, 0);
    rig.resume(PEOPLE).await.unwrap();
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
}

#[tokio::test]
async fn a_disabled_pipeline_accepts_nothing_but_delivers_its_backlog() {
    let rig = Rig::with(people()).await;
    rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
    rig.disable(PEOPLE).await.unwrap();
    assert_eq!(rig.push(PEOPLE, &with_ids(&["B"])).await.unwrap_err().kind(), ErrorKind::Disabled);
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 1);
    rig.enable(PEOPLE).await.unwrap();
    assert_eq!(rig.push(PEOPLE, &with_ids(&["B"])).await.unwrap().records, 1);
}

#[tokio::test]
async fn pipelines_are_saved_all_or_none_and_one_answer_names_every_wrong_setting() {
    let rig = Rig::new().await;
    let mut wrong = PipelineSpec::push("wrong").id_path("$[").deliver_with("scriptde");
    wrong.delivery.batch_size = 0;
    let error = rig.apply_all(&[people(), wrong], ApplyOptions::default()).await.unwrap_err();
    let keys: Vec<_> = error.problems().iter().map(|problem| problem.key.as_str()).collect();
    assert_eq!(keys, ["delivery.batch_size", "delivery.kind", "id_path"]);
    assert!(error.to_string().contains("scripted"), "{error}");
    assert!(rig.pipelines().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_edit_from_an_old_revision_is_refused() {
    let rig = Rig::with(people()).await;
    let edit = [people().sender("coop-1")];
    let at_first = ApplyOptions::default().revision(1);
    assert_eq!(rig.apply(people()).await.unwrap().outcome, ApplyOutcome::Unchanged);
    assert_eq!(rig.apply_all(&edit, at_first).await.unwrap()[0].revision, 2);
    assert_eq!(rig.apply_all(&edit, at_first).await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn a_process_that_lacks_a_kind_leaves_the_pipeline_untouched_and_says_which() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let rig = Rig::on(store.clone(), |builder| builder).await;
    rig.apply(people()).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["A"])).await.unwrap();
    let other = Connector::builder(store).build().await.unwrap();
    assert_eq!(other.deliver_due(PEOPLE).await.unwrap_err().kind(), ErrorKind::Settings);
    assert!(other.status(PEOPLE).await.unwrap().fault.unwrap().reason.contains("scripted"));
    assert_eq!((rig.states(PEOPLE).await.as_str(), rig.ledger(PEOPLE).await.fault), ("waiting", None));
}

#[tokio::test]
async fn a_source_is_quiet_once_nothing_new_has_come_for_its_stated_time() {
    let mut spec = people();
    spec.quiet_after = Some(Span::from_secs(60));
    let rig = Rig::with(spec).await;
    for (id, quiet) in [("A", false), ("A", true), ("B", false)] {
        rig.clock.advance(Duration::from_secs(61));
        rig.push(PEOPLE, &with_ids(&[id])).await.unwrap();
        assert_eq!(rig.ledger(PEOPLE).await.quiet, quiet);
    }
}

struct InCode(ScriptedDeliverer);

impl Pipeline for InCode {
    fn spec(&self) -> PipelineSpec {
        PipelineSpec::push(PEOPLE).id_path("$.id")
    }

    fn deliverer(&self) -> Arc<dyn Deliverer> {
        Arc::new(self.0.clone())
    }
}

#[tokio::test]
async fn a_pipeline_in_code_cannot_be_edited_and_keeps_its_tuning_over_a_restart() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let own = ScriptedDeliverer::default();
    let start = || Rig::on(store.clone(), |builder| builder.pipeline(InCode(own.clone())));
    let rig = start().await;
    let mut tuning = Tuning::default();
    assert_eq!(rig.apply(people()).await.unwrap_err().kind(), ErrorKind::Settings);
    tuning.batch_size = Some(1);
    rig.tune(PEOPLE, &tuning, None).await.unwrap();

    let rig = start().await;
    rig.push(PEOPLE, &with_ids(&["A", "B"])).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(own.calls().len(), 2);
}
