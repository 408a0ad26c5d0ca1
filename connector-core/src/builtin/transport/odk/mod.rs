//! `odk_central`: submissions and entities, read so that none is missed.
//!
//! Central gives its newest rows first, and can commit a row after a newer one. So the position is the server's clock
//! from before the first page, never a row's time, and it moves only when every page is stored.

mod attachments;
mod awaited;
mod rows;
mod settings;

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{ACCEPT, HeaderMap, HeaderValue};
use http::{Method, Request, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use attachments::{Attachments, FileFault};
use awaited::Awaited;
use rows::{Envelope, Row};
use settings::{OdkSettings, ReviewState};

use super::web::{self, Reply, Web};
use crate::model::{Columns, FailureKind, Scalar, Timestamp, Traits};
use crate::plugin::BuildContext;
use crate::transport::cursor::{Cursor, CursorSettings, Scan};
use crate::transport::{Layout, Page, PageRequest, Parcel, Transport};
use crate::verifier::Verifier;
use crate::{Error, Failure, Result, net};

const DEFAULT_PAGE_SIZE: usize = 250;
const TIME: &str = "%Y-%m-%dT%H:%M:%S%.3fZ";
const THE_BEGINNING: &str = "1970-01-01T00:00:00.000Z";
const AWAITED: &str = "odk.awaited";
const ENCRYPTED: &str = "the submission is encrypted, and Central gives no answers for it; \
                         export it from Central with its passphrase, and push that file";

pub(super) struct OdkCentral {
    web: Web,
    table: Url,
    is_form: bool,
    cursor: Cursor,
    page_size: usize,
    review_states: Vec<ReviewState>,
    attachments: Option<Attachments>,
    verifier: Option<Arc<dyn Verifier>>,
}

#[derive(Serialize, Deserialize)]
struct Walk {
    scan: Scan,
    /// Fixed for the whole window.
    filter: Option<String>,
    skip_token: Option<String>,
    /// A deleted entity looks like a live one, so they are asked for apart, by this filter, once the others are read.
    deletions: Option<String>,
    #[serde(default)]
    is_on_deletions: bool,
    /// The window begins with the submissions that await files. This is the last date that has been asked for.
    revisited: Option<Timestamp>,
    #[serde(default)]
    is_revisiting: bool,
    /// What the form says of its submissions, once there are any to say it of.
    traits: Option<Traits>,
}

impl OdkCentral {
    pub(super) fn new(settings: OdkSettings, context: &BuildContext) -> Result<Self> {
        let server = net::parse_url("url", &settings.url)?;
        let project = join(&server, ["v1", "projects", &settings.project.to_string()]);
        let (table, submissions) = match (&settings.form, &settings.entity_list) {
            (Some(Scalar(form)), None) => {
                let mut steps = vec!["forms".to_owned(), form.clone()];
                steps.extend(settings.draft.then(|| "draft".to_owned()));
                let submissions = join(&join(&project, &steps), ["submissions"]);
                steps.last_mut().into_iter().for_each(|last| last.push_str(".svc"));
                (join(&join(&project, &steps), ["Submissions"]), Some(submissions))
            }
            (None, Some(_)) if settings.draft || settings.attachments || !settings.review_states.is_empty() => {
                let hint = "entities have no drafts, files or review states; remove those settings";
                return Err(Error::setting("entity_list", hint));
            }
            (None, Some(list)) => (join(&project, ["datasets", &format!("{list}.svc"), "Entities"]), None),
            _ => return Err(Error::setting("form", "give either the id of a form here, or an `entity_list`")),
        };
        let is_idle = settings.attachment_bytes.is_some() && !settings.attachments;
        context.refuse_idle("attachment_bytes", is_idle, "`attachments` is not set")?;
        let mut page_size = settings.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        if page_size == 0 {
            return Err(Error::setting("page_size", "a page needs room for a submission; give 1 or more"));
        }
        let options = net::Options { ca_certificate: settings.ca_certificate, proxy: settings.proxy };
        let is_form = submissions.is_some();
        let of_form = |submissions| Attachments::new(submissions, settings.attachment_bytes, &options, context);
        let attachments = submissions.filter(|_| settings.attachments).map(of_form).transpose()?;
        if let Some(attachments) = &attachments {
            page_size = page_size.min(attachments.rows_within(context.limits().payload_bytes));
        }
        let cursor = Cursor::new(&CursorSettings {
            overlap: settings.overlap.map(|overlap| Scalar(overlap.to_string())),
            write_format: Some(TIME.into()),
            ..CursorSettings::default()
        })?;
        let web = Web::new(context, &options, Vec::new())?;
        let review_states = settings.review_states;
        Ok(Self { web, table, is_form, cursor, page_size, review_states, attachments, verifier: context.verifier() })
    }

    const fn created_at(&self) -> &'static str {
        if self.is_form { "submissionDate" } else { "createdAt" }
    }

    /// The rows in which any of these times lies in the window. Central hides a deleted row unless it is asked for by that
    /// time, so where it matters what was deleted, even a read of everything has a start.
    fn filter(&self, scan: &Scan, fields: &[&str], request: &PageRequest) -> Option<String> {
        let mut bounds = self.cursor.bounds(scan);
        if request.was_read && fields.contains(&"deletedAt") && bounds.to.is_none() {
            bounds.from.get_or_insert_with(|| THE_BEGINNING.to_owned());
        }
        let within = |field: &str| match (&bounds.from, &bounds.to) {
            (Some(from), Some(to)) => Some(format!("(__system/{field} ge {from} and __system/{field} lt {to})")),
            (Some(from), None) => Some(format!("__system/{field} ge {from}")),
            (None, to) => to.as_ref().map(|to| format!("__system/{field} lt {to}")),
        };
        fields.iter().copied().map(within).collect::<Option<Vec<_>>>().map(|terms| terms.join(" or "))
    }

    async fn ask(&self, top: Option<usize>, others: &[(&str, Option<&str>)]) -> Result<Reply, Failure> {
        let mut url = self.table.clone();
        top.iter().for_each(|top| net::set_parameter(&mut url, "$top", &top.to_string()));
        for (name, value) in others {
            value.iter().for_each(|value| net::set_parameter(&mut url, name, value));
        }
        let reply = self.web.send(get(&url)?).await?;
        if reply.status() == StatusCode::NOT_FOUND {
            let hint = "check `url`, `project` and the name, and that it is published";
            return Err(Failure::blocked(format!("Central has no such form or entity list (404); {hint}")));
        }
        Ok(reply)
    }

    /// Gives a page's submissions the names of their form's repeats, so that an empty one is not taken for a slip.
    async fn describe(&self, page: &mut Page, walk: &mut Walk) -> Result<(), Failure> {
        if self.is_form && walk.traits.is_none() && !page.parcels.is_empty() {
            let traits = |schema: String| Traits { repeats: repeats_in(&schema), ..Traits::of(Columns::Form) };
            walk.traits = Some(self.schema().await?.map(traits).unwrap_or_default());
        }
        page.parcels.iter_mut().for_each(|parcel| parcel.traits = walk.traits.clone().unwrap_or_default());
        Ok(())
    }

    /// `None` behind a proxy that passes only the rows. They are then mapped like any other JSON.
    async fn schema(&self) -> Result<Option<String>, Failure> {
        let mut url = self.table.clone();
        url.path_segments_mut().iter_mut().for_each(|path| _ = path.pop().push("$metadata"));
        let ask = async || self.web.send(net::request(Method::GET, &url, HeaderMap::new(), Bytes::new())?).await;
        let is_silence = |asked: &Result<_, Failure>| matches!(asked, Err(it) if it.kind == FailureKind::Unavailable);
        let mut asked = ask().await;
        // Some proxies refuse by hanging up. Rows that come between two tries tell that from an outage.
        if is_silence(&asked) {
            self.ask(Some(0), &[]).await?.success()?;
            asked = ask().await;
        }
        if is_silence(&asked) || asked.as_ref().is_ok_and(|reply| matches!(reply.status().as_u16(), 403 | 404)) {
            return Ok(None);
        }
        Ok(Some(asked?.success()?.text().0.to_string()))
    }

    /// Takes the server's clock, with a request for no rows.
    async fn open(&self, request: &PageRequest) -> Result<Walk, Failure> {
        let mut scan = self.cursor.open(request)?;
        // `updatedAt` is null until the first edit, and the time of creation never moves, so it takes both.
        let times = [self.created_at(), "updatedAt", "deletedAt"];
        let (changes, deletions) = times.split_at(2);
        let mut filter = self.filter(&scan, if self.is_form { &times } else { changes }, request);
        let deletions = self.filter(&scan, deletions, request).filter(|_| !self.is_form);
        let mut reply = self.ask(Some(0), &[("$filter", filter.as_deref())]).await?;
        if reply.status() == StatusCode::NOT_IMPLEMENTED {
            // Before v2024.3, Central knows no `deletedAt`.
            filter = self.filter(&scan, changes, request);
            reply = self.ask(Some(0), &[("$filter", filter.as_deref())]).await?;
        }
        scan.note_clock(reply.page()?.asked_at);
        scan.reach_clock();
        let is_revisiting = self.attachments.is_some() && request.position.is_some() && request.backfill.is_none();
        Ok(Walk {
            scan,
            filter,
            skip_token: None,
            deletions,
            is_on_deletions: false,
            revisited: None,
            is_revisiting,
            traits: None,
        })
    }

    /// Asks again for some of the submissions that await files. `None` once all have been.
    async fn revisit(&self, walk: &mut Walk, awaited: &mut Awaited) -> Result<Option<Page>, Failure> {
        let dates = awaited.dates_after(walk.revisited);
        walk.is_revisiting &= !dates.is_empty();
        if !walk.is_revisiting {
            return Ok(None);
        }
        let term = |date: &Timestamp| format!("__system/submissionDate eq {}", date.to_utc().format(TIME));
        let filter = Vec::from_iter(dates.iter().map(term)).join(" or ");
        let reply = self.ask(None, &[("$expand", Some("*")), ("$filter", Some(&filter))]).await?.page()?;
        let mut rows = rows::sort(&envelope(&reply)?.value, &self.review_states).kept;
        awaited.keep_only(&dates, &rows);
        rows.retain(|row| awaited.has_news(row));
        rows.sort_by_key(|row| row.submitted_at);
        // A page has room for only so many files. Submissions of one date stay together.
        let last = rows.get(self.page_size - 1).map_or(dates.last().copied(), |row| row.submitted_at);
        rows.retain(|row| row.submitted_at <= last);
        walk.revisited = last;
        let mut page = Page::default();
        for some in rows.chunks(self.page_size) {
            page.parcels.extend(self.parcels(self.table.as_str(), some, None, awaited).await?);
        }
        page.remember(AWAITED, awaited);
        Ok(Some(page))
    }

    async fn page_from(
        &self,
        reply: &Reply,
        envelope: &Envelope<'_>,
        walk: &Walk,
        awaited: &mut Awaited,
    ) -> Result<Page, Failure> {
        let endpoint = match &walk.filter {
            Some(filter) => format!("{}?$filter={filter}", self.table),
            None => self.table.to_string(),
        };
        let sorted = match walk.is_on_deletions {
            true => rows::all_deleted(&envelope.value),
            false => rows::sort(&envelope.value, &self.review_states),
        };
        let may_be_restored = sorted.withdrawn.contains_key(rows::DELETED);
        let whole = (sorted.kept.len() == envelope.value.len()).then(|| reply.response.body());
        let mut page = Page::of(self.parcels(&endpoint, &sorted.kept, whole, awaited).await?);
        let encrypted = sorted.encrypted.into_iter().map(|row| web::json_parcel(endpoint.clone(), row.to_owned()));
        page.parcels.extend(encrypted.map(|parcel| Parcel { reject: Some(ENCRYPTED.into()), ..parcel }));
        let lot = |rows| web::json_parcel(endpoint.clone(), rows::page_of(rows));
        page.withdrawn = sorted.withdrawn.into_iter().map(|(reason, rows)| (reason.into(), lot(rows))).collect();
        page.may_be_restored = may_be_restored;
        page.remember(AWAITED, awaited);
        Ok(page)
    }

    /// Reads the walk's next page, and leaves it with a token if there are more.
    async fn next_page(&self, walk: &mut Walk, awaited: &mut Awaited) -> Result<Page, Failure> {
        let mut top = self.page_size;
        loop {
            let filter = walk.filter.as_deref();
            let token = walk.skip_token.as_deref();
            let query = [("$expand", self.is_form.then_some("*")), ("$filter", filter), ("$skiptoken", token)];
            let reply = self.ask(Some(top), &query).await?;
            if walk.is_on_deletions && token.is_none() && reply.status() == StatusCode::NOT_IMPLEMENTED {
                return Ok(Page::default());
            }
            let reply = reply.page()?;
            let envelope = envelope(&reply)?;
            if envelope.value.is_empty() && token.is_some() {
                return Err(Failure::retry(
                    "Central promised more rows and gave none, as it does when one is purged during a run; \
                     the position stays, and the window will be read again",
                ));
            }
            let next = envelope.skip_token();
            // While uploads arrive, Central can leave the link off a full page that is not the last.
            if next.is_none() && envelope.value.len() >= top {
                top = top.saturating_mul(2);
                continue;
            }
            if next.is_some() && next == walk.skip_token {
                return Err(Failure::retry("the paging repeats itself: Central keeps giving the same link"));
            }
            let page = self.page_from(&reply, &envelope, walk, awaited).await?;
            walk.skip_token = next;
            return Ok(page);
        }
    }

    /// The `whole` page as it came, unless rows must be left out or given their files.
    async fn parcels(
        &self,
        endpoint: &str,
        rows: &[Row<'_>],
        whole: Option<&Bytes>,
        awaited: &mut Awaited,
    ) -> Result<Vec<Parcel>, Failure> {
        let mut kept = Vec::with_capacity(rows.len());
        let mut rejects = Vec::new();
        for row in rows {
            let Some(attachments) = &self.attachments else {
                kept.push(Cow::Borrowed(row.text));
                continue;
            };
            match attachments.embed(&self.web, row).await? {
                Ok((text, files)) => {
                    awaited.note(row, Some(files));
                    kept.push(text);
                }
                Err(fault) => {
                    awaited.note(row, matches!(fault, FileFault::NotFound(_)).then_some(0));
                    let parcel = web::json_parcel(endpoint.into(), rows::page_of([row.text]));
                    rejects.push(Parcel { lack: Some(attachments.explain(&fault)), ..parcel });
                }
            }
        }
        let whole = whole.filter(|_| rejects.is_empty() && kept.iter().all(|row| matches!(row, Cow::Borrowed(_))));
        let body = || whole.cloned().unwrap_or_else(|| rows::page_of(kept.iter().map(AsRef::as_ref)).into());
        Ok((!kept.is_empty()).then(|| web::json_parcel(endpoint.into(), body())).into_iter().chain(rejects).collect())
    }
}

#[async_trait]
impl Transport for OdkCentral {
    fn verifier(&self) -> Option<&dyn Verifier> {
        self.verifier.as_deref()
    }

    fn layout(&self) -> Layout {
        Layout {
            records_path: Some("value".into()),
            id_path: vec!["__id".into()],
            version_paths: vec!["__system.updatedAt".into(), format!("__system.{}", self.created_at())],
            is_fixed: true,
            has_repeats: self.is_form,
            takes_back: true,
            ..Layout::default()
        }
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let mut walk: Walk = match request.resumed()? {
            Some(walk) => walk,
            None => self.open(request).await?,
        };
        let mut awaited: Awaited = request.recall(AWAITED).unwrap_or_default();
        if let Some(mut page) = self.revisit(&mut walk, &mut awaited).await? {
            self.describe(&mut page, &mut walk).await?;
            return page.resume_with(&walk);
        }
        let mut page = self.next_page(&mut walk, &mut awaited).await?;
        if walk.skip_token.is_none() && walk.deletions.is_some() {
            (walk.filter, walk.is_on_deletions) = (walk.deletions.take(), true);
            let deleted = self.next_page(&mut walk, &mut awaited).await?;
            (page.withdrawn, page.may_be_restored) = (deleted.withdrawn, deleted.may_be_restored);
        }
        self.describe(&mut page, &mut walk).await?;
        if walk.skip_token.is_some() {
            page = page.resume_with(&walk)?;
        }
        self.cursor.mark(&walk.scan, &mut page);
        Ok(page)
    }

    fn parse_position(&self, text: &str) -> Result<String> {
        self.cursor.parse_position(text)
    }

    async fn check(&self) -> Result<String, Failure> {
        let reply = self.ask(Some(0), &[("$count", Some("true"))]).await?.page()?;
        let rows = if self.is_form { "submissions" } else { "entities" };
        let found = envelope(&reply)?.count.map(|count| format!("; {rows}: {count}"));
        Ok(format!("{} answered{}", self.table, found.unwrap_or_default()))
    }
}

fn envelope(reply: &Reply) -> Result<Envelope<'_>, Failure> {
    serde_json::from_slice(reply.json()).map_err(|error| web::not_json(&error))
}

fn repeats_in(metadata: &str) -> Vec<String> {
    let tags = metadata.split("<NavigationProperty ").skip(1);
    tags.filter_map(|tag| Some(tag.split_once("Name=\"")?.1.split_once('"')?.0.to_owned())).collect()
}

fn get(url: &Url) -> Result<Request<Bytes>, Failure> {
    let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
    net::request(Method::GET, url, accept, Bytes::new())
}

/// Adds steps to a path. Each stays one step, whatever characters it holds.
fn join(base: &Url, steps: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(steps);
    }
    url
}
