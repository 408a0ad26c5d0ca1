//! Trying a deliverer without sending a record: `check` and `preview --envelope`.

use connector_core::engine::Upload;
use serde_json::{Value, json};

use super::receiver::Receiver;
use super::{BOTH, Sender, THREE, http, openg2p, spec, success, with};
use crate::support::PEOPLE;

#[tokio::test]
async fn a_check_tries_the_address_and_sends_no_record() {
    let [http, openg2p] = BOTH;
    let cases = [
        (openg2p, 200, "GET /ping", true),
        (openg2p, 404, "GET /ping", false),
        (http, 200, "HEAD /", true),
        (http, 405, "HEAD /", true),
        (http, 401, "HEAD /", false),
        (http, 503, "HEAD /", false),
    ];
    for (kind, status, request, passes) in cases {
        let receiver = Receiver::always(status, "").await;
        let sender = Sender::new(&kind(&receiver.url)).await;
        sender.rig.push_bytes(PEOPLE, Upload::new(THREE)).await.unwrap();
        let finding = sender.rig.check(PEOPLE).await.unwrap().registry;
        assert_eq!(finding.ok, passes, "{request} {status}: {}", finding.detail);
        let [call] = &receiver.heard()[..] else { panic!("one call") };
        assert_eq!(format!("{} {}{}", call.head.method, call.head.uri, call.body), request);
    }
}

#[tokio::test]
async fn a_previewed_envelope_holds_what_a_delivery_then_sends() {
    let receiver = Receiver::always(200, success()).await;
    for (delivery, records_at) in [(http(&receiver.url), ""), (openg2p(&receiver.url), "/message")] {
        let delivery = with(delivery, json!({ "batch_size": 2 }));
        let (sender, before) = (Sender::new(&delivery).await, receiver.heard().len());
        let preview = sender.rig.preview(&spec(&delivery, json!({}))).await.unwrap();
        let envelopes = preview.envelopes(&preview.read(Upload::new(THREE)).await.unwrap()).await.unwrap();
        assert_eq!((envelopes.len(), receiver.heard().len()), (2, before));

        sender.send(THREE).await;
        let records = |body: Value| body.pointer(records_at).unwrap().clone();
        let sent = Vec::from_iter(receiver.heard()[before..].iter().map(|call| records(call.json())));
        assert_eq!(Vec::from_iter(envelopes.iter().map(|envelope| records(envelope.parse().unwrap()))), sent);
    }
}
