//! Trying a deliverer without sending a record: `check` and `preview --envelope`.

use connector_core::engine::Upload;
use serde_json::{Value, json};

use super::receiver::Receiver;
use super::{Sender, THREE, http, openg2p, spec, success, with};
use crate::support::PEOPLE;

#[tokio::test]
async fn a_check_tries_the_address_and_sends_no_record() {
    for (status, passes) in [(200, true), (405, true), (401, false), (503, false)] {
        let receiver = Receiver::always(status, "").await;
        let sender = Sender::new(&http(&receiver.url)).await;
        sender.rig.push_bytes(PEOPLE, Upload::new(THREE)).await.unwrap();
        let finding = sender.rig.check(PEOPLE).await.unwrap().registry;
        assert_eq!(finding.ok, passes, "{status}: {}", finding.detail);
        let [call] = &receiver.heard()[..] else { panic!("one call") };
        assert_eq!(format!("{} {}{}", call.head.method, call.head.uri, call.body), "HEAD /");
    }
}

#[tokio::test]
async fn a_previewed_envelope_holds_what_a_delivery_then_sends() {
    let receiver = Receiver::always(200, success()).await;
    for (delivery, records_at) in [(http(&receiver.url), ""), (openg2p(&receiver.url), "/message")] {
        let delivery = with(delivery, json!({ "batch_size": 2 }));
        let sender = Sender::new(&delivery).await;
        let before = receiver.heard().len();
        let preview = sender.rig.preview(&spec(&delivery, json!({}))).await.unwrap();
        let envelopes = preview.envelopes(&preview.read(Upload::new(THREE)).await.unwrap()).await.unwrap();
        assert_eq!((envelopes.len(), receiver.heard().len()), (2, before));

        sender.send(THREE).await;
        let records = |body: Value| body.pointer(records_at).unwrap().clone();
        let sent = Vec::from_iter(receiver.heard()[before..].iter().map(|call| records(call.json())));
        assert_eq!(Vec::from_iter(envelopes.iter().map(|envelope| records(envelope.parse().unwrap()))), sent);
    }
}
