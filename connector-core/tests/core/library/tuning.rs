use std::sync::Arc;

use connector_core::engine::{ApplyOptions, ApplyOutcome, Tuning};
use connector_core::testing::ScriptedDeliverer;
use connector_core::{Connector, Deliverer, Pipeline, PipelineSpec};

use crate::support::{PEOPLE, Rig, people};

fn paced(batch_size: usize, max_attempts: u32) -> PipelineSpec {
    let mut spec = people();
    (spec.delivery.batch_size, spec.delivery.max_attempts) = (batch_size, max_attempts);
    spec
}

async fn tune(connector: &Connector) {
    let mut tuning = Tuning::default();
    (tuning.batch_size, tuning.max_attempts) = (Some(200), Some(9));
    connector.tune(PEOPLE, &tuning, None).await.unwrap();
}

async fn pace(connector: &Connector) -> (usize, u32) {
    let delivery = connector.pipeline(PEOPLE).await.unwrap().spec.delivery;
    (delivery.batch_size, delivery.max_attempts)
}

#[tokio::test]
async fn a_tuned_setting_stays_until_the_spec_changes_that_setting() {
    let rig = Rig::with(paced(50, 5)).await;
    tune(&rig).await;
    let again = rig.apply(paced(50, 5)).await.unwrap();
    assert_eq!((again.outcome, again.revision), (ApplyOutcome::Unchanged, 2));
    assert_eq!(again.kept_tuning, ["delivery.batch_size", "delivery.max_attempts"]);
    for (spec, expected) in [
        (paced(50, 5).platform("other"), (200, 9)),
        (paced(10, 5), (10, 9)),
        (paced(50, 5), (50, 9)),
        (paced(50, 9), (50, 9)),
        (paced(50, 5), (50, 5)),
    ] {
        rig.apply(spec).await.unwrap();
        assert_eq!(pace(&rig).await, expected);
    }
}

#[tokio::test]
async fn an_edit_of_what_was_seen_is_taken_as_it_stands_and_counts_as_tuning() {
    let rig = Rig::with(paced(50, 5)).await;
    tune(&rig).await;
    rig.apply_all(&[paced(50, 7)], ApplyOptions::default().revision(2)).await.unwrap();
    assert_eq!(pace(&rig).await, (50, 7));
    rig.apply(paced(50, 5)).await.unwrap();
    assert_eq!(pace(&rig).await, (50, 7));
}

struct InCode(PipelineSpec);

impl Pipeline for InCode {
    fn spec(&self) -> PipelineSpec {
        self.0.clone()
    }

    fn deliverer(&self) -> Arc<dyn Deliverer> {
        Arc::new(ScriptedDeliverer::default())
    }
}

#[tokio::test]
async fn so_it_is_for_a_pipeline_in_code() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let start = async |spec| Connector::builder(store.clone()).pipeline(InCode(spec)).build().await.unwrap();
    tune(&start(paced(50, 5)).await).await;
    assert_eq!(pace(&start(paced(50, 5)).await).await, (200, 9));
    assert_eq!(pace(&start(paced(10, 5)).await).await, (10, 9));
}
