//! Erasing one person: finding them, stopping their records, and wiping.

mod files;
mod members;
mod mentions;
mod parents;
mod report;
mod search;
mod source;

use std::sync::Arc;
use std::time::Duration;

pub use report::{EraseOptions, Erased, Holdings};
use search::Search;

use super::AdminService;
use crate::engine::access::AuditEntry;
use crate::engine::catalog::PipelineRevision;
use crate::engine::delivery::forget_decision;
use crate::model::{Counts, Digest, PipelineKey, Record, RecordFilter, State};
use crate::rules::{Event, TombstoneKeys};
use crate::store::{Commit, Erasure, LeaseKind, RecordQuery, Update};
use crate::task::retry_on_conflict;
use crate::{Error, Result};

impl AdminService<'_> {
    pub(crate) async fn erase_with(&self, slug: &str, external_id: &str, options: &EraseOptions) -> Result<Erased> {
        let home = self.find(slug).await?;
        if external_id.trim().is_empty() {
            return Err(Error::invalid("the external id is empty; give the id to erase"));
        }
        let mut pipelines = self.catalog.visible(&self.caller.for_tenant(home.spec.tenant_name())).await?;
        let catalog = self.catalog.known_snapshot();
        pipelines.sort_by_key(|pipeline| (pipeline.key != home.key, catalog.depth_of(pipeline)));
        self.await_whole_payloads(&Vec::from_iter(pipelines.iter().map(|pipeline| pipeline.key))).await?;
        let mut searches = Vec::<Search>::new();
        for pipeline in pipelines {
            let followed = searches.iter().find(|it| Some(&*it.pipeline.spec.slug) == pipeline.spec.follows());
            let parents = followed.filter(|it| it.holdings.erased).map(|it| it.erased.clone());
            let mut search = self.begin_search(&home, pipeline, external_id, options, parents);
            if search.holdings.erased {
                // What waits there would otherwise outlive the erasure.
                self.intake.empty_outbox_of(&search.pipeline).await?;
            }
            search = self.go_on_searching(search).await?;
            searches.push(self.search_files(search).await?);
        }
        if !searches[0].holdings.is_found() && !self.was_erased(&home, external_id).await? {
            return Err(report::never_seen(searches.iter().map(|search| &search.holdings)));
        }

        let alias = self.catalog.keys.tombstone_keys().alias(Digest::of(external_id));
        let mut erased = Erased { records: 0, discarded: 0, alias, pipelines: Vec::new() };
        let is_wiped = |search: &Search| search.holdings.erased && !options.dry_run;
        self.require_told(&searches).await?;
        // In every pipeline first, since a record that is on its way can hold the erasure up.
        for search in searches.iter().filter(|search| is_wiped(search)) {
            retry_on_conflict(|| self.stop_records(search)).await?;
        }
        // Followers first, since they are found through what they follow.
        let mut holdings = Vec::new();
        for mut search in searches.into_iter().rev() {
            if is_wiped(&search) {
                let is_home = search.pipeline.key == home.key;
                search = Box::pin(self.wipe(search, is_home, &erased.alias)).await?;
            }
            holdings.push(search.holdings);
        }
        holdings.into_iter().rev().for_each(|holdings| erased.add(holdings));
        if !options.dry_run {
            self.catalog.keys.keep_spare_tombstone_key().await;
            self.base.store.scrub().await?;
        }
        Ok(erased)
    }

    /// No search sees a payload that is not whole, and it may hold the person.
    async fn await_whole_payloads(&self, pipelines: &[PipelineKey]) -> Result<()> {
        const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(100);
        for pipeline in self.base.store.counts(pipelines).await?.into_iter().filter(|counts| counts.has_unfinished) {
            // One that was made whole has raised the count, and another may follow it for ever.
            let is_still_there = |now: &Counts| now.has_unfinished && now.received == pipeline.received;
            while self.undo_unfinished(&[pipeline.pipeline]).await?
                && self.base.store.counts(&[pipeline.pipeline]).await?.iter().any(is_still_there)
            {
                tokio::time::sleep(LOOK_AGAIN_AFTER).await;
            }
            self.base.store.scrub().await?;
        }
        Ok(())
    }

    async fn was_erased(&self, pipeline: &PipelineRevision, id: &str) -> Result<bool> {
        let keys = self.catalog.keys.tombstone_keys();
        let aliases = [keys, TombstoneKeys { secret: None, ..keys }].map(|keys| keys.alias(Digest::of(id)));
        let erased_it = |act: &AuditEntry| act.action == AuditEntry::ERASE && aliases.contains(&act.detail);
        Ok(self.catalog.latest_act(Some(&pipeline.spec.slug), erased_it).await?.is_some())
    }

    /// The content goes last, so that an erasure which is cut short finds it all again.
    async fn wipe(&self, search: Search, is_home: bool, alias: &str) -> Result<Search> {
        // Until the tombstones were there, more could arrive.
        let search = self.go_on_searching(search).await?;
        let records = retry_on_conflict(|| self.stop_records(&search)).await?;
        let pipeline = Arc::clone(&search.pipeline);
        let mentions = self.mentions(pipeline.key, search.person.clone(), &records).await?;
        let search = self.delete_files(search).await?;
        retry_on_conflict(|| self.forget_in_bookmark(&pipeline, &mentions)).await?;
        retry_on_conflict(|| self.forget_in_backoff(&mentions)).await?;
        let mut erasure = Erasure { alias: alias.to_owned(), words: search.words(), ..search.erasure.clone() };
        self.add_mentions(&mentions, &mut erasure).await?;
        let is_touched = is_home || search.holdings.is_found() || !erasure.entries.is_empty();
        let entries =
            Vec::from_iter(is_touched.then(|| pipeline.audit(self.caller, self.base.now(), AuditEntry::ERASE, alias)));
        let theirs = search.decisions.iter().filter(|(_, is_theirs_alone)| **is_theirs_alone);
        let documents = theirs.map(|(id, _)| forget_decision(pipeline.key, id)).collect();
        self.base.commit(Commit { erasures: vec![erasure], entries, documents, ..Commit::default() }).await?;
        Ok(search)
    }

    /// Takes back what a dead worker has left on its way. No other worker would, in a pipeline that is paused.
    async fn recall(&self, pipeline: &PipelineRevision, records: &[Record]) -> Result<()> {
        let Some(guard) = self.base.hold(pipeline.key, LeaseKind::Delivery).await? else {
            tokio::time::sleep(Duration::from_millis(500)).await;
            return Ok(());
        };
        let mut moves = self.moves(pipeline);
        moves.add(records, Event::NotTaken, None, Update::default());
        let recalled = self.base.commit(moves.into_commit().fenced_by(guard.lease)).await;
        guard.release().await;
        recalled
    }

    async fn found(&self, erasure: &Erasure) -> Result<Vec<Record>> {
        let ids = [&erasure.own[..], &erasure.naming].concat();
        let query = RecordQuery::new(RecordFilter { ids: ids.clone(), ..RecordFilter::all() }, ids.len());
        if ids.is_empty() { Ok(Vec::new()) } else { self.base.store.records(&query).await }
    }

    /// A withdrawal is made from the content, so after the erasure the receiver would keep the person for good.
    async fn require_told(&self, searches: &[Search]) -> Result<()> {
        let refusal = |id, slug: &str, hint| {
            let cause =
                format!("the withdrawal {id} has not reached the receiver of `{slug}`, so nothing is wiped yet");
            Err(Error::conflict(format!("{cause}; {hint}, and erase again")))
        };
        let erased = || searches.iter().filter(|search| search.holdings.erased && search.holdings.is_found());
        for Search { pipeline, erasure, .. } in erased() {
            let found = self.found(erasure).await?;
            if let Some(untold) = found.iter().find(|it| it.is_withdrawal() && it.follows && !it.state.is_settled()) {
                return refusal(untold.id, &pipeline.spec.slug, "deliver or discard that");
            }
            let last = found.iter().filter(|it| it.takes_back() && it.follows).map(|it| it.id).max();
            let follows = |it: &&PipelineRevision| it.spec.follows() == Some(&pipeline.spec.slug) && !it.stored.retired;
            for follower in Vec::from_iter(erased().map(|search| &*search.pipeline).filter(follows)) {
                let taken = self.catalog.progress(follower).await?.value.after;
                if let Some(unread) = last.filter(|last| *last > taken) {
                    return refusal(unread, &follower.spec.slug, "have that pipeline enabled and delivered");
                }
            }
        }
        Ok(())
    }

    /// Discards the unsettled records that were found, and sets the tombstones. Returns all the records that were found.
    async fn stop_records(&self, Search { pipeline, erasure, .. }: &Search) -> Result<Vec<Record>> {
        let records = self.found(erasure).await?;
        if records.iter().any(|record| record.state == State::Sending) {
            self.recall(pipeline, &records).await?;
            let slug = &pipeline.spec.slug;
            let hint = "erase it again when that call has ended";
            let message = format!("a record of this id is being sent by `{slug}`, so nothing is wiped yet; {hint}");
            return Err(Error::conflict(message));
        }
        let mut moves = self.moves(pipeline);
        moves.add(&records, Event::Discard, Some("erased"), Update::default());
        let tombstones =
            Erasure { pipeline: pipeline.key, names: erasure.names.clone(), keys: erasure.keys, ..Erasure::default() };
        self.base.commit(Commit { erasures: vec![tombstones], ..moves.into_commit() }).await?;
        Ok(records)
    }
}
