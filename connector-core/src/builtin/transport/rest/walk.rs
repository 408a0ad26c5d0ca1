//! Reading one page of a window, and deciding what follows it.

use std::borrow::Cow;
use std::collections::HashSet;

use encoding_rs::UTF_8;
use http::StatusCode;

use super::Rest;
use super::paging::{Method, NextPage, PageInfo};
use super::place::{Guard, Outline, Place, Stop, endless};
use super::progress::{Progress, Walk};
use super::request::RestRequest;
use super::rows::items;
use super::signs::Signs;
use crate::Failure;
use crate::builtin::transport::web::{self, Reply};
use crate::encoding::charset;
use crate::json::Node;
use crate::transport::Parcel;

/// The source's answer for one page.
pub(super) struct RestPage {
    pub(super) request: RestRequest,
    endpoint: String,
    pub(super) reply: Reply,
    /// The source says, by its status alone, that it has no such records.
    is_blank: bool,
}

impl RestPage {
    pub(super) fn text(&self) -> Cow<'_, str> {
        if self.is_blank { "[]".into() } else { self.reply.text().0 }
    }
}

/// What one step has read.
#[derive(Default)]
pub(super) struct Step {
    pub(super) parcel: Option<Parcel>,
    /// How many rows the page has, if it is JSON.
    pub(super) rows: Option<usize>,
    pub(super) is_last: bool,
}

impl Rest {
    /// Otherwise a page may be CSV or JSON lines too.
    fn needs_json(&self) -> bool {
        self.progress.is_some() || self.paging.reads_the_body() || self.finder.path().is_some()
    }

    pub(super) async fn ask(&self, walk: &Walk, stop: &Stop) -> Result<RestPage, Failure> {
        let mut request = self.request.clone();
        let asked = self.progress.as_ref().map(|progress| progress.put(walk, &mut request)).transpose()?;
        let endpoint = [self.request.endpoint().to_owned()].into_iter().chain(asked.flatten());
        self.paging.aim(&mut request, stop, walk.first)?;
        let reply = self.web.send(request.to_request()?).await?;
        let is_blank = match reply.status() {
            StatusCode::NO_CONTENT => true,
            StatusCode::NOT_FOUND => stop.skip > 0 && self.paging.counting().is_some(),
            StatusCode::RANGE_NOT_SATISFIABLE => stop.skip > 0,
            _ => false,
        };
        let reply = if is_blank { reply } else { reply.page()? };
        Ok(RestPage { request, endpoint: endpoint.collect::<Vec<_>>().join("?"), reply, is_blank })
    }

    /// A page that is no JSON document stands as text, and counts as one row.
    pub(super) fn parse<'t>(&self, page: &RestPage, text: &'t str) -> Result<Node<'t>, Failure> {
        if self.needs_json() || page.is_blank {
            return self.unread.parse(text)?.map_err(|error| web::not_json(&error));
        }
        let is_lines = page.reply.content_type().is_some_and(|kind| kind.contains("ndjson") || kind.contains("jsonl"));
        let tree = (self.reads_json && !is_lines).then(|| self.unread.parse(text)).transpose()?;
        Ok(tree.and_then(Result::ok).unwrap_or(Node::Text(text.into())))
    }

    /// The rows by which the paging counts. A page that our filter leaves empty is not the last.
    pub(super) fn paged<'n, 'a>(&self, tree: &'n Node<'a>, rows: &[&'n Node<'a>]) -> Vec<&'n Node<'a>> {
        self.paging.counting().and_then(|_| self.finder.unfiltered(tree)).unwrap_or_else(|| rows.to_vec())
    }

    /// The rows and the signs of a page. It fails if the page is not whole.
    pub(super) fn open<'n>(&self, page: &RestPage, tree: &'n Node<'n>) -> Result<(Vec<&'n Node<'n>>, Signs), Failure> {
        let rows = self.finder.rows(tree)?;
        let token = self.progress.as_ref().and_then(|progress| progress.token_in(tree));
        let signs = self.signs.read(&page.reply, tree, &self.finder, rows.iter().copied().chain(token))?;
        Ok((rows, signs))
    }

    /// Asks for a page only to compare it.
    pub(super) async fn look_at(&self, walk: &Walk, stop: &Stop) -> Result<Outline, Failure> {
        let page = self.ask(walk, stop).await?;
        let text = page.text();
        let tree = self.parse(&page, &text)?;
        Ok(self.finder.outline(&self.paged(&tree, &self.open(&page, &tree)?.0)))
    }

    /// Reads the page where the walk stands.
    pub(super) async fn step(&self, walk: &mut Walk, is_backfill: bool) -> Result<Step, Failure> {
        let page = self.ask(walk, &walk.place.stop).await?;
        let RestPage { request, reply, .. } = &page;
        walk.scan.note_clock(reply.asked_at);
        let text = page.text();
        let mut tree = self.parse(&page, &text)?;
        let is_json = !matches!(tree, Node::Text(_));
        let (rows, signs) = self.open(&page, &tree)?;
        if let (Some(list), 0) = (&signs.other_list, walk.habits.widest) {
            let hint = "point it there, or list that in `ignore_signs` if it holds no records";
            return Err(Failure::configuration(format!("`records_path` finds nothing, but {list} is a list; {hint}")));
        }
        let paged = self.paged(&tree, &rows);
        let outline = self.finder.outline(&paged);
        let turned_back = Step { rows: is_json.then_some(rows.len()), ..Step::default() };
        let mut is_gapless = self.is_gapless(walk, &paged, outline).await?;
        if is_gapless && reply.status() == StatusCode::NOT_FOUND {
            self.confirm_not_found(walk).await?;
            // A deletion since may have made a passing 404 true.
            is_gapless = self.is_gapless(walk, &paged, outline).await?;
        }
        if !is_gapless {
            return walk.place.step_back().map(|()| turned_back);
        }

        let mut outside = HashSet::new();
        if let Some(progress) = &self.progress {
            let asked = progress.cursor.bounds(&walk.scan);
            progress.observe(walk, (request, reply), &tree, &rows)?;
            if rows.is_empty() && progress.cursor.guesses_spelling(&walk.scan) {
                // A bound in another spelling than the source's own may have hidden its rows.
                let unbounded = self.try_page(&Walk::default(), walk.first.map(u64::from)).await;
                walk.scan.adopt_spelling(&unbounded.map(|page| page.scan).unwrap_or_default());
            }
            if progress.cursor.bounds(&walk.scan) != asked {
                walk.place = Place::default();
                return Ok(turned_back);
            }
            if is_backfill {
                outside = progress.outside(&walk.scan, &rows);
            }
        }
        let listed = rows.len().max(self.finder.lists(&tree).map(|list| items(list).len()).sum()) as u64;
        let listed = if rows.is_empty() && self.finder.unfiltered(&tree).is_none() { 0 } else { listed };
        // Past its end, a source may count nothing.
        if let Some(total) = signs.total.filter(|_| is_json && (listed > 0 || walk.place.total.is_none())) {
            walk.place.total = Some(walk.place.total.map_or(total, |least| least.min(total)));
        }
        let only_overlap = outline.rows == 1 && outline.ends.is_some_and(|(only, _)| walk.place.is_anchor(only));
        let is_news = rows.len() > outside.len() && !only_overlap && !walk.place.is_repeat(outline);
        let is_last =
            !self.advance(walk, &PageInfo { request, reply, tree: &tree, outline, listed, signs: &signs }).await?;
        walk.habits.widest = walk.habits.widest.max(outline.rows);

        let mut parcel = web::json_parcel(page.endpoint.clone(), reply.response.body().clone());
        if !self.needs_json() {
            parcel.content_type = reply.content_type().map(str::to_owned);
        } else if let Some(charset) = charset(reply.content_type()).filter(|charset| *charset != UTF_8) {
            parcel.content_type = Some(format!("application/json; charset={}", charset.name()));
        }
        // Text whose bad bytes were replaced to parse it must not be written back.
        if !outside.is_empty() && !reply.text().1 {
            tree.prune(&outside);
            parcel = web::json_parcel(parcel.endpoint, String::from(tree.to_json()));
        }
        Ok(Step { parcel: is_news.then_some(parcel), is_last, ..turned_back })
    }

    /// Whether no row can have slipped in between the rows already read and these.
    async fn is_gapless(&self, walk: &mut Walk, rows: &[&Node<'_>], outline: Outline) -> Result<bool, Failure> {
        let place = &walk.place;
        let Stop { guard, follows, .. } = place.stop;
        if guard == Guard::None || place.is_repeat(outline) {
            return Ok(true);
        }
        if rows.iter().any(|row| place.is_anchor(self.finder.fingerprint(row))) {
            return Ok(walk.place.trusts_anchor());
        }
        let first_id = rows.first().and_then(|row| self.finder.id_of(row));
        let may_follow = guard == Guard::Recheck || follows.is_some_and(|ids| Some(ids.last) == first_id);
        let Some(before) = place.stop_before().filter(|_| may_follow) else { return Ok(false) };
        let Outline { ends, ids, .. } = self.look_at(walk, before).await?;
        walk.place.stop.is_unsure =
            ids.is_some() && ids == follows || ends.is_some_and(|(_, last)| place.is_anchor(last));
        Ok(walk.place.stop.is_unsure)
    }

    async fn is_first_page(&self, walk: &Walk, page: Outline) -> Result<bool, Failure> {
        // A source that counts from 1 may give its last page for 0.
        let may_be_last = matches!(self.paging.method, Method::Numbered(_)) && walk.first == Some(0);
        Ok(self.look_at(walk, &Stop::default()).await? == page
            && !(may_be_last && self.look_at(walk, &Stop::skipping(1, Guard::None)).await? != page))
    }

    async fn repeats_last_page(&self, walk: &Walk, page: Outline) -> Result<bool, Failure> {
        // Many versions of one id look the same, but they stay as they are when asked for again.
        if walk.place.is_stuck_at_ids_of(page) && self.look_at(walk, &walk.place.stop).await? != page {
            return Err(Failure::retry(
                "the source keeps giving the same ids with other content, so its end cannot be seen; \
                 list in `ignore_paths` any field that differs on every request",
            ));
        }
        if !walk.place.is_stuck_at(page) {
            return Ok(false);
        }
        // A page that is shorter than others have been is the last, however it is asked for.
        if page.rows >= walk.habits.widest && self.is_first_page(walk, page).await? {
            return Err(endless("the paging repeats itself: the source keeps giving its first page"));
        }
        // Insertions can push a page along, or change the first. Either way it is no longer where it was.
        Ok(self.look_at(walk, walk.place.stop_before().unwrap_or(&walk.place.stop)).await? == page)
    }

    /// Moves the walk past a page, and says whether to ask for another.
    async fn advance(&self, walk: &mut Walk, page: &PageInfo<'_>) -> Result<bool, Failure> {
        let cursor = self.progress.as_ref().map(|Progress { cursor, .. }| cursor);
        if cursor.is_some_and(|cursor| cursor.is_past_end(&walk.scan)) {
            return Ok(false);
        }
        let mut next = self.paging.next_page(&walk.place, page)?;
        if matches!(next, NextPage::On(_)) && self.repeats_last_page(walk, page.outline).await? {
            next = NextPage::End;
        }
        let ended = match next {
            NextPage::On(_) => Ok(()),
            _ => self.paging.require_end(&walk.place, page, &next),
        };
        // With no paging, only asking again can show whether the source held anything back.
        let may_have_more =
            matches!(next, NextPage::On(_)) || matches!(self.paging.method, Method::Single) || ended.is_err();
        let may_ask_again = may_have_more && page.listed > 0;
        if may_ask_again && cursor.is_some_and(|cursor| cursor.ask_again(&mut walk.scan, ended.is_err())) {
            walk.place = Place::default();
            // While a source has one page, its last and its first look alike.
            walk.first.take_if(|first| *first == 0);
            return Ok(true);
        }
        match next {
            NextPage::On(stop) => walk.place.step_on(stop, page.outline, page.listed).map(|()| true),
            _ => ended.map(|()| false),
        }
    }
}
