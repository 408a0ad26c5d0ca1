use std::sync::{Arc, Mutex};

use connector_core::{Delivery, Failure, PipelineSpec};
use serde::Deserialize;
use serde_json::json;

use crate::support::Rig;

#[derive(Deserialize)]
struct Household {
    size: u8,
}

#[tokio::test]
async fn a_function_gets_typed_records_and_one_that_it_refuses_or_cannot_read_fails_alone() {
    let taken = Arc::new(Mutex::new(Vec::new()));
    let log = taken.clone();
    let take = move |delivery: Delivery<Household>| {
        let size = delivery.value().size;
        log.lock().unwrap().push((delivery.external_id().unwrap().to_owned(), size));
        async move { if size == 0 { Err(Failure::reject("nobody lives there")) } else { Ok(()) } }
    };
    let connector = Rig::built(|builder| builder.deliver_fn("take", take)).await;
    connector.apply(PipelineSpec::push("households").id_path("id").deliver_with("take")).await.unwrap();
    let households = json!([{ "id": 1, "size": 0 }, { "id": 2, "size": "many" }, { "id": 3, "size": 4 }]);
    connector.push("households", &households).await.unwrap();

    let report = connector.deliver_due("households").await.unwrap();
    assert_eq!((report.delivered, report.failed, report.fault), (1, 2, None));
    assert_eq!(*taken.lock().unwrap(), [("1".to_owned(), 0), ("3".to_owned(), 4)]);
}
