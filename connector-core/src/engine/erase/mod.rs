//! Erasing one person: finding them, stopping their records, and wiping.

mod files;
mod remarks;
mod report;
mod search;

use std::sync::Arc;
use std::time::Duration;

pub(super) use remarks::Remarks;
pub use report::{EraseOptions, Erased, Held};

use self::search::Search;
use super::catalog::Entry;
use super::release::forget_decision;
use super::{AuditEntry, Connector};
use crate::model::{Digest, Record, RecordFilter, State};
use crate::rules::{Event, TombstoneKeys};
use crate::store::{Commit, Erasure, LeaseKind, RecordQuery, Update};
use crate::task::Tries;
use crate::{Error, ErrorKind, Result};

const ACT: &str = "erase";

impl Connector {
    /// Wipes all that a pipeline holds about one external id, for good, and drops whatever arrives for it later.
    ///
    /// Unsettled records are discarded. The receiver is not told. If the pipeline has never seen the id, this changes
    /// nothing and is [`NotFound`](ErrorKind::NotFound). It reads all that the tenant has stored, to say where else the id is.
    pub async fn erase(&self, slug: &str, external_id: &str) -> Result<Erased> {
        self.erase_with(slug, external_id, &EraseOptions::default()).await
    }

    /// As [`erase`](Self::erase), with options.
    pub async fn erase_with(&self, slug: &str, external_id: &str, options: &EraseOptions) -> Result<Erased> {
        let home = self.entry(slug).await?;
        if external_id.trim().is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "the external id is empty; give the id to erase"));
        }
        let mut pipelines = self.for_tenant(home.spec.tenant_name()).entries().await?;
        pipelines.sort_by_key(|entry| entry.key != home.key);
        let mut searches = Vec::new();
        for entry in pipelines {
            let mut search = self.begin_search(&home, entry, external_id, options);
            if search.held.erased {
                // What waits there would otherwise outlive the erasure.
                self.empty_outbox_of(&search.entry).await?;
            }
            search = self.go_on_searching(search).await?;
            searches.push(self.search_files(search).await?);
        }
        if !searches[0].held.is_found() && !self.was_erased(&home, external_id).await? {
            return Err(report::never_seen(searches.iter().map(|search| &search.held)));
        }

        let alias = self.tombstone_keys().alias(Digest::of(external_id));
        let mut erased = Erased { records: 0, discarded: 0, alias, pipelines: Vec::new() };
        let is_wiped = |search: &Search| search.held.erased && !options.dry_run;
        // In every pipeline first, since a record that is on its way can hold the erasure up.
        for search in searches.iter().filter(|search| is_wiped(search)) {
            self.stop_records(search).await?;
        }
        for mut search in searches {
            if is_wiped(&search) {
                let is_home = search.entry.key == home.key;
                search = Box::pin(self.wipe(search, is_home, &erased.alias)).await?;
            }
            erased.add(search.held);
        }
        if !options.dry_run {
            self.keep_spare_tombstone_key().await;
            self.store().scrub().await?;
        }
        Ok(erased)
    }

    async fn was_erased(&self, entry: &Entry, id: &str) -> Result<bool> {
        let keys = self.tombstone_keys();
        let aliases = [keys, TombstoneKeys { secret: None, ..keys }].map(|keys| keys.alias(Digest::of(id)));
        let erased_it = |act: &AuditEntry| act.action == ACT && aliases.contains(&act.detail);
        Ok(self.latest_act(Some(&entry.spec.slug), erased_it).await?.is_some())
    }

    pub(super) async fn has_erased_anybody(&self) -> Result<bool> {
        Ok(self.latest_act(None, |act| act.action == ACT).await?.is_some())
    }

    /// The content goes last, so that an erasure which is cut short finds it all again.
    async fn wipe(&self, search: Search, is_home: bool, alias: &str) -> Result<Search> {
        // Until the tombstones were there, more could arrive.
        let search = self.go_on_searching(search).await?;
        let records = self.stop_records(&search).await?;
        let entry = Arc::clone(&search.entry);
        let remarks = self.remarks_on(&entry, search.person.clone(), &records).await?;
        let search = self.delete_files(search).await?;
        let mut tries = Tries::default();
        while tries.settle(self.forget_in_bookmark(&entry, &remarks).await).await?.is_none() {}
        while tries.settle(self.forget_in_backoff(&entry, &remarks).await).await?.is_none() {}
        let mut erasure = Erasure { alias: alias.to_owned(), words: search.words(), ..search.erasure.clone() };
        self.add_remarks(&entry, &remarks, &mut erasure).await?;
        let is_touched = is_home || search.held.is_found() || !erasure.entries.is_empty();
        let entries = Vec::from_iter(is_touched.then(|| self.audit(Some(&entry), ACT, alias)));
        let theirs = search.decisions.iter().filter(|(_, is_theirs_alone)| **is_theirs_alone);
        let documents = theirs.map(|(id, _)| forget_decision(entry.key, id)).collect();
        self.store().commit(&Commit { erasures: vec![erasure], entries, documents, ..Commit::default() }).await?;
        Ok(search)
    }

    /// Discards the unsettled records that were found, and sets the tombstones. Returns all the records that were found.
    async fn stop_records(&self, search: &Search) -> Result<Vec<Record>> {
        let mut tries = Tries::default();
        loop {
            if let Some(records) = tries.settle(self.try_to_stop(search).await).await? {
                return Ok(records);
            }
        }
    }

    /// Takes back what a dead worker has left on its way. No other worker would, in a pipeline that is paused.
    async fn recall(&self, entry: &Entry, records: &[Record]) -> Result<()> {
        let Some(held) = self.hold(entry.key, LeaseKind::Delivery).await? else {
            tokio::time::sleep(Duration::from_millis(500)).await;
            return Ok(());
        };
        let mut moves = self.moves(entry);
        moves.add(records, Event::NotTaken, None, Update::default());
        let recalled = self.store().commit(&Commit { fence: Some(held.lease), ..moves.into_commit() }).await;
        held.release().await;
        recalled.map(drop)
    }

    async fn try_to_stop(&self, Search { entry, erasure, .. }: &Search) -> Result<Vec<Record>> {
        let ids = [&erasure.own[..], &erasure.naming].concat();
        let query = RecordQuery::new(RecordFilter { ids: ids.clone(), ..RecordFilter::all() }, ids.len());
        let records = if ids.is_empty() { Vec::new() } else { self.store().records(&query).await? };
        if records.iter().any(|record| record.state == State::Sending) {
            self.recall(entry, &records).await?;
            let (slug, fix) = (&entry.spec.slug, "erase it again when that call has ended");
            let message = format!("a record of this id is being sent by `{slug}`, so nothing is wiped yet; {fix}");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut moves = self.moves(entry);
        moves.add(&records, Event::Discard, Some("erased"), Update::default());
        let tombstones =
            Erasure { pipeline: entry.key, names: erasure.names.clone(), keys: erasure.keys, ..Erasure::default() };
        self.store().commit(&Commit { erasures: vec![tombstones], ..moves.into_commit() }).await?;
        Ok(records)
    }
}
