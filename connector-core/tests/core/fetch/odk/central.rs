//! A fake Central, which behaves as the captured one did.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use connector_core::Clock;
use connector_core::model::Timestamp;
use connector_core::testing::TestClock;
use futures_util::stream;
use serde_json::{Value, json};

use super::pipeline;
use crate::fetch::listing::instant;
use crate::fetch::rig::*;

type Change = Box<dyn FnOnce(&mut Form) + Send>;

#[derive(Default)]
pub(super) struct Form {
    pub(super) clock: TestClock,
    /// Oldest first.
    pub(super) rows: Vec<Value>,
    /// Happens once the next page has been worked out.
    pub(super) after_a_page: Option<Change>,
    /// How many pages are still to lack their link.
    pub(super) links_to_drop: u32,
    pub(super) cuts_off_later_pages: bool,
    /// Before v2023.4: no `deletedAt`, and no `$skiptoken`.
    pub(super) is_old: bool,
    /// Counts up when sessions end.
    pub(super) session: u32,
    pub(super) loses_files: bool,
    /// How many requests for the form's schema are still to be hung up on.
    pub(super) schemas_to_drop: u32,
    /// Each with its submission and its name.
    files: Vec<(String, &'static str, Vec<u8>)>,
}

impl Form {
    pub(super) fn submit(&mut self, id: &str) {
        self.clock.advance(Duration::from_secs(1));
        self.submit_at(id, self.clock.now());
    }

    pub(super) fn submit_at(&mut self, id: &str, date: Timestamp) {
        let system = json!({ "submissionDate": date, "updatedAt": null, "reviewState": null, "attachmentsPresent": 0 });
        self.rows.push(json!({ "__id": id, "id": id, "__system": system }));
        self.rows.sort_by_key(|row| instant(&row["__system"]["submissionDate"]));
    }

    pub(super) fn system(&mut self, id: &str) -> &mut Value {
        &mut self.rows.iter_mut().find(|row| row["__id"] == id).unwrap()["__system"]
    }

    fn stamp(&mut self, id: &str, field: &str) {
        self.clock.advance(Duration::from_secs(1));
        self.system(id)[field] = json!(self.clock.now());
    }

    /// An edit is a review as `edited`.
    pub(super) fn review(&mut self, id: &str, state: &str) {
        self.stamp(id, "updatedAt");
        self.system(id)["reviewState"] = state.into();
    }

    pub(super) fn upload(&mut self, id: &str, name: &'static str, content: &[u8]) {
        self.files.push((id.to_owned(), name, content.to_vec()));
        self.system(id)["attachmentsPresent"] = self.files.iter().filter(|file| file.0 == id).count().into();
    }

    pub(super) fn delete(&mut self, id: &str) {
        self.stamp(id, "deletedAt");
    }

    fn answer(&mut self, asked: &Asked) -> Response {
        let path = asked.uri.path();
        let token = format!("token-{}", self.session);
        if path == "/v1/sessions" {
            return ok(json!({ "token": token }));
        }
        if asked.header("authorization") != Some(&format!("Bearer {token}")) {
            return reply(401, json!({ "code": 401.2 }));
        }
        if path.ends_with("/$metadata") && self.schemas_to_drop > 0 {
            self.schemas_to_drop -= 1;
            return Response::new(Body::from_stream(stream::iter([Err::<&str, _>("hung up")])));
        } else if path.ends_with("/$metadata") {
            return ok(r#"<EntityType><NavigationProperty Name="members" Type="Collection(members)"/></EntityType>"#);
        }
        let Some((submission, name)) = path.split_once("/attachments") else { return self.table(asked) };
        let mut files = self.files.iter().filter(|file| Some(&*file.0) == submission.rsplit('/').next());
        match name.strip_prefix('/') {
            None => ok(files.map(|(_, name, _)| json!({ "name": name, "exists": true })).collect::<Value>()),
            Some(_) if self.loses_files => reply(404, json!({ "code": 404.1 })),
            Some(name) => Response::new(files.find(|file| file.1 == name).unwrap().2.clone().into()),
        }
    }

    fn table(&mut self, asked: &Asked) -> Response {
        let filter = param(asked, "$filter").unwrap_or_default();
        let top = number(asked, "$top").unwrap_or(usize::MAX);
        let shows_deleted = filter.contains("deletedAt");
        if shows_deleted && self.is_old {
            return reply(501, json!({ "code": 501.5 }));
        }
        let after = param(asked, "$skiptoken");
        let newest_first = self.rows.iter().rev();
        // A token whose row was purged finds nothing.
        let left = newest_first
            .skip_while(|row| after.as_ref().is_some_and(|id| row["__id"] != **id))
            .skip(after.iter().len());
        let left =
            left.filter(|row| matches(&filter, row) && (shows_deleted || row["__system"]["deletedAt"].is_null()));
        let left: Vec<&Value> = left.collect();
        let mut page = json!({ "value": left[..top.min(left.len())] });
        if top == 0 {
            return ok(page);
        }
        if left.len() > top && self.links_to_drop == 0 {
            let token = format!("%24skiptoken={}", left[top - 1]["__id"].as_str().unwrap());
            let place = if self.is_old { format!("%24skip={top}") } else { token };
            page["@odata.nextLink"] = format!("http://configured.invalid/Submissions?{place}").into();
        }
        self.links_to_drop = self.links_to_drop.saturating_sub(1);
        if let Some(change) = self.after_a_page.take() {
            change(self);
        }
        let text = page.to_string();
        ok(if after.is_some() && self.cuts_off_later_pages { &text[..text.len() - 20] } else { &text })
    }
}

fn matches(filter: &str, row: &Value) -> bool {
    let holds = |term: &str| {
        let [field, sign, bound] = term.split(' ').collect::<Vec<_>>()[..] else { panic!("{term}") };
        let value = &row["__system"][field.strip_prefix("__system/").unwrap()];
        let bound = instant(&bound.into());
        !value.is_null()
            && match sign {
                "ge" => instant(value) >= bound,
                "eq" => instant(value) == bound,
                _ => instant(value) < bound,
            }
    };
    filter.is_empty() || filter.split(" or ").any(|terms| terms.trim_matches(['(', ')']).split(" and ").all(holds))
}

pub(super) struct Central {
    pub(super) rig: Rig,
    pub(super) server: Peer,
    form: Arc<Mutex<Form>>,
}

impl Central {
    /// With these submissions, made an hour ago, and a pipeline that reads two at a time.
    pub(super) async fn with(ids: &str, settings: Value) -> Self {
        let rig = Rig::new().await;
        let mut form = Form { clock: rig.clock.clone(), ..Form::default() };
        ids.split_whitespace().for_each(|id| form.submit(id));
        rig.pass(3600);
        let form = Arc::new(Mutex::new(form));
        let served = form.clone();
        let server = rig.source(move |asked, _| served.lock().unwrap().answer(asked)).await;
        rig.save(pipeline(&server, with(json!({ "page_size": 2 }), settings))).await;
        Self { rig, server, form }
    }

    pub(super) fn form(&self) -> MutexGuard<'_, Form> {
        self.form.lock().unwrap()
    }

    /// What one complete run brings to the registry.
    pub(super) async fn news(&self) -> String {
        self.rig.complete().await;
        self.rig.delivered_ids().await
    }
}
