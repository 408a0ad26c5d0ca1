//! What a follower has read from the records that are erased.

use std::collections::HashSet;

use super::search::Search;
use crate::Result;
use crate::engine::admin::AdminService;
use crate::engine::base::LARGEST_PAGE;
use crate::model::{Record, RecordFilter};
use crate::store::RecordQuery;

impl AdminService<'_> {
    /// Has the members that were found lose their ids too, but for those that another parent lists.
    pub(super) async fn place_members(&self, search: &mut Search) -> Result<()> {
        let members = std::mem::take(&mut search.members);
        let found = HashSet::<_>::from_iter(search.erasure.own.iter().chain(members.iter().map(|it| &it.id)).copied());
        let ids = Vec::from_iter(members.iter().flat_map(|member| &member.external_id).cloned());
        let mut elsewhere = HashSet::new();
        let mut parentless = Vec::new();
        for some in ids.chunks(LARGEST_PAGE) {
            let filter =
                RecordFilter { external_ids: some.to_vec(), ..RecordFilter::all().pipeline(search.pipeline.key) };
            let see = |other: Record| match other.traits.parent {
                _ if found.contains(&other.id) => {}
                Some(_) => _ = elsewhere.insert(other.external_id),
                // From before it had a parent, or from a withdrawal of the whole id.
                None => parentless.push(other),
            };
            self.base.each_record(RecordQuery::new(filter, LARGEST_PAGE), see).await?;
        }
        parentless.retain(|other| !elsewhere.contains(&other.external_id));
        for member in members.iter().chain(&parentless) {
            let is_whole = !elsewhere.contains(&member.external_id);
            search.erased.add(member, is_whole);
            if is_whole { &mut search.erasure.own } else { &mut search.erasure.naming }.push(member.id);
        }
        Ok(())
    }
}
