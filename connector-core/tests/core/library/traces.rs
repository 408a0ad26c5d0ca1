use std::sync::{Arc, Mutex};

use connector_core::engine::Address;
use connector_core::{PipelineSpec, PluginSpec};
use serde_json::json;
use tracing::span::Id;
use tracing::{Instrument, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::support::{PEOPLE, Rig, people, with_ids};
use crate::trust::peer::Peer;

fn parent(number: u8) -> String {
    format!("00-{number:032x}-00f067aa0ba902b7-01")
}

#[tokio::test]
async fn a_traceparent_passes_from_any_push_or_webhook_to_the_call() {
    let (peer, store) = (Peer::accepting().await, connector_sqlite::open_in_memory().await.unwrap());
    let rig = Rig::on(store.clone(), |builder| builder).await;
    let to_peer = PluginSpec::new("http").with("url", peer.at("/in")).with("layout", "single");
    rig.apply(PipelineSpec::webhook(PEOPLE, "none").deliver_with(to_peer)).await.unwrap();

    rig.with_traceparent(&parent(1)).push(PEOPLE, &json!({})).await.unwrap();
    rig.with_traceparent(&parent(2)).push_stream(PEOPLE, [json!({})]).await.unwrap();
    rig.with_traceparent("Abebe").push(PEOPLE, &json!({})).await.unwrap();
    for header in [parent(3), parent(0)] {
        let (head, ()) = http::Request::post("/").header("traceparent", header).body(()).unwrap().into_parts();
        rig.receive(&Address::Slug(PEOPLE.into()), &head, "{}".into()).await.unwrap();
    }
    let staged = rig.with_traceparent(&parent(4)).stage(PEOPLE, &json!({})).unwrap();
    connector_sqlite::push_in(store.connection(), &staged).await.unwrap();

    // It is stored, so any process can send it.
    Rig::on(store, |builder| builder).await.deliver_due(PEOPLE).await.unwrap();
    let sent = Vec::from_iter(peer.asked("/in").iter().map(|it| it.header("traceparent").map(str::to_owned)));
    assert_eq!(sent, [Some(1), Some(2), None, Some(3), None, Some(4)].map(|number| number.map(parent)));
}

#[derive(Clone, Default)]
struct Notes(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Notes {
    fn on_follows_from(&self, span: &Id, follows: &Id, context: Context<'_, S>) {
        let [span, follows] = [span, follows].map(|id| context.span(id).unwrap().name());
        self.0.lock().unwrap().push(format!("{span} follows {follows}"));
    }

    fn on_close(&self, span: Id, context: Context<'_, S>) {
        let name = context.span(&span).unwrap().name();
        self.0.lock().unwrap().extend((name == "request").then(|| "request closes".to_owned()));
    }
}

#[tokio::test]
async fn the_span_of_each_call_follows_from_that_of_its_push_which_then_closes() {
    let notes = Notes::default();
    // With one subscriber alone, a thread that has none could turn the call site off for all.
    let _other = tracing::Dispatch::new(tracing_subscriber::registry());
    let _ours = tracing::subscriber::set_default(tracing_subscriber::registry().with(notes.clone()));
    let rig = Rig::with(people()).await;
    rig.receiver.limit_calls_to(2);
    rig.push(PEOPLE, &with_ids(&["a", "b", "c"])).instrument(tracing::info_span!("request")).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(*notes.0.lock().unwrap(), ["deliver follows request", "deliver follows request", "request closes"]);
}
