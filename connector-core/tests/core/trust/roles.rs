//! What a handle from `on_behalf_of` allows and shows, with no HTTP layer in front of it.

use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::AccessRole::{self, Admin, Operator, Viewer};
use connector_core::engine::{Decision, Draft, Identity, Paging, Pushes, ReportFormat, Tuning, Upload};
use connector_core::model::{PluginSpec, Record, RecordFilter};
use connector_core::secret::MasterKey;
use connector_core::{Connector, Delivery, ErrorKind, Failure, Json, State};
use serde_json::json;

use super::rig::{BODY, assert_says, builder, memory, spec};

const ID: &str = "person-7";
const ERROR: &str = "Amina is no name";

/// The pipeline `p`, with one dead record whose error quotes it.
async fn deployment() -> (Connector, Record) {
    let refuse = async |_: Delivery<Json>| Err(Failure::reject(ERROR));
    let connector = builder(&memory().await).master_key(MasterKey::generate().unwrap()).deliver_fn("refuse", refuse);
    let connector = connector.build().await.unwrap();
    let settings = json!({ "id_path": "$.id", "delivery": { "kind": "refuse", "max_attempts": 1 } });
    connector.apply(spec(settings)).await.unwrap();
    connector.push("p", &json!({ "id": ID, "name": "Amina" })).await.unwrap();
    assert_eq!(connector.deliver_due("p").await.unwrap().dead, 1);
    let record = connector.records("p", &RecordFilter::all(), Paging::default()).await.unwrap().remove(0);
    (connector, record)
}

fn with_role(connector: &Connector, role: AccessRole) -> Connector {
    connector.on_behalf_of(&Identity::new("somebody", role))
}

/// Every operation, with the least role that it takes, and whether it was forbidden.
async fn attempts(handle: &Connector, record: &Record) -> Vec<(AccessRole, &'static str, bool)> {
    macro_rules! attempts {
        ($($role:ident: $($call:expr),*;)*) => {
            vec![$($((
                $role,
                stringify!($call),
                Box::pin($call).await.is_err_and(|error| error.kind() == ErrorKind::Forbidden),
            )),*),*]
        };
    }
    let any = RecordFilter::all();
    let mut by_error = RecordFilter::all();
    by_error.error = Some(ERROR.to_owned());
    let key = SigningKey::generate(Algorithm::Es256);
    let template = PluginSpec::new("template").with("template", json!({ "id": "$.id" }));
    let settings = handle.pipeline("p").await.unwrap().spec;
    let seen = handle.as_of("p").await.unwrap();
    attempts! {
        Viewer: handle.pipelines(), handle.status("p"), handle.statuses(), handle.activity(handle.now()),
            handle.records("p", &any, Paging::default()), handle.tally("p", &any), handle.search(ID, 9),
            handle.trace(record.id), handle.payloads("p", None, 9), handle.payload(record.payload),
            handle.runs(None, None, 9), handle.run("p", "r"), handle.calls(None, None, 9),
            handle.refused_requests(None, None, 9), handle.mapping_profiles(), handle.mapping_versions("p"),
            handle.compare_mappings("p", 1, 1), handle.public_key(None), handle.publish_metrics(),
            handle.outcomes(record.payload, Default::default()), handle.events(Default::default()),
            handle.rows(record.payload), handle.alerting();
        Operator: handle.content(record.id), handle.payload_with_body(record.payload),
            handle.records("p", &by_error, Paging::default()), handle.tally("p", &by_error),
            handle.report("p", &Default::default(), ReportFormat::Json), handle.check("p"),
            handle.preview(&settings), handle.try_draft("p", &Draft::default(), &any, 9), handle.apply(settings.clone()),
            handle.register_mapping("m", template.clone()), handle.revert_mapping("p", 1),
            handle.tune("p", &Tuning::default(), None), handle.pause("p"), handle.resume("p"), handle.disable("p"),
            handle.enable("p"), handle.push("p", &json!({})), handle.push_bytes("p", Upload::new(BODY)),
            handle.push_all(Pushes::new()), async { handle.stage("p", &json!({})) }, handle.fetch("p"),
            handle.request_fetch("p", None), handle.reset("p", false), handle.set_position("p", "1"),
            handle.push_stream("p", [json!({})]), handle.drain(),
            handle.deliver_due("p"), handle.correct(record.id, "{}"), handle.correct_as_of(record.id, "{}", seen),
            handle.replay("p", &any, Default::default()), handle.discard("p", &any, "a test"),
            handle.release("p", &any, &Decision::new("d", "a")), handle.preview_release("p", &any, &Decision::new("d", "a")),
            handle.try_upload("p", Upload::new(BODY)), handle.own_uploads("p"), handle.dismiss_refusals("p", None),
            handle.missing_ids("p"), handle.changes_since("p", 0), handle.preview_revert("p", 1), handle.test_alerts(),
            handle.revert_mapping_at("p", 1, 1),
            handle.import_signing_key(Some("p"), &key), handle.rotate_signing_key(Some("p"), None);
        Admin: handle.audit_log(None, None, 9), handle.tokens(), handle.create_token(Identity::new("new", Viewer)),
            handle.revoke_token("new"), handle.apply_retention(), handle.alert_due(), handle.import_signing_key(None, &key),
            handle.rotate_signing_key(None, None), handle.import_tenant_key("north", &key),
            handle.rotate_tenant_key("north", None), handle.rotate_master_key(None), handle.abandon_master_key(None),
            handle.erase("p", ID), handle.retire("p");
    }
}

#[tokio::test]
async fn each_operation_is_forbidden_below_its_role_and_only_there() {
    for role in [Viewer, Operator, Admin] {
        let (connector, record) = deployment().await;
        for (needed, call, was_forbidden) in attempts(&with_role(&connector, role), &record).await {
            assert_eq!(was_forbidden, role < needed, "{call}, for {role}");
        }
    }
}

#[tokio::test]
async fn a_viewer_reads_nothing_from_inside_a_record() {
    let (connector, record) = deployment().await;
    let all_that_is_read = async |handle: Connector| {
        let records = handle.records("p", &RecordFilter::all(), Paging::default()).await.unwrap();
        let tally = handle.tally("p", &RecordFilter::all().state(State::Dead)).await.unwrap();
        assert_eq!((records.len(), tally[0].count), (1, 1));
        let found = handle.search(&record.id.to_string(), 9).await.unwrap();
        [json!(records), json!(tally), json!(found), json!(handle.trace(record.id).await.unwrap())]
    };
    for read in all_that_is_read(with_role(&connector, Operator)).await {
        assert_says(read.to_string(), ERROR);
    }
    for read in all_that_is_read(with_role(&connector, Viewer)).await.map(|read| read.to_string()) {
        assert!(!read.contains(ID) && !read.contains("Amina"), "{read}");
    }
}

#[tokio::test]
async fn a_handle_cannot_be_given_a_higher_role_than_it_has() {
    let (connector, _) = deployment().await;
    let viewer = with_role(&connector, Viewer);
    for handle in [with_role(&viewer, Admin), viewer.acting_as("administrator"), viewer.for_tenant("default")] {
        assert_says(handle.pause("p").await.unwrap_err(), "needs the role operator, and yours is viewer");
    }
}

#[tokio::test]
async fn only_an_admin_may_name_the_servers_files_and_variables() {
    let (connector, _) = deployment().await;
    let verify = json!({ "kind": "shared_token", "secret": { "env": "PATH" } });
    let reads_a_variable = spec(json!({ "slug": "a", "transport": { "kind": "webhook", "verify": verify } }));
    let writes_a_file = spec(json!({ "slug": "b", "delivery": { "kind": "file", "path": "records.jsonl" } }));
    for settings in [reads_a_variable, writes_a_file] {
        assert_says(with_role(&connector, Operator).apply(settings.clone()).await.unwrap_err(), "administrator");
        with_role(&connector, Admin).apply(settings).await.unwrap();
    }
}
