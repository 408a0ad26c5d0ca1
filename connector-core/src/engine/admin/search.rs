//! Finding whatever we were sent under an id.

use std::collections::HashMap;

use super::AdminService;
use crate::Result;
use crate::engine::access::AccessRole;
use crate::engine::base::{LARGEST_PAGE, LARGEST_READ_BYTES};
use crate::model::{Category, PipelineKey, Record, RecordFilter};
use crate::store::RecordQuery;

/// The newest refused records of a pipeline, and the bytes of them, among which an unreadable one is looked for.
const MOST_REFUSED: usize = 100_000;
const MOST_BYTES: usize = 128 << 20;

impl AdminService<'_> {
    pub(crate) async fn search(&self, id: &str, limit: usize) -> Result<Vec<(String, Record)>> {
        let slugs: HashMap<_, _> = self.pipelines().await?.iter().map(|it| (it.key, it.spec.slug.clone())).collect();
        let (as_given, id) = (id, id.trim());
        let limit = limit.min(LARGEST_PAGE);
        if slugs.is_empty() || id.is_empty() {
            return Ok(Vec::new());
        }
        let visible = RecordFilter { pipelines: slugs.keys().copied().collect(), ..RecordFilter::all() };
        let ours = [
            id.parse().ok().map(|id| visible.clone().id(id)),
            id.parse().ok().map(|id| RecordFilter { payload: Some(id), ..visible.clone() }),
        ];
        let mut found = Vec::new();
        // Whoever may not see content must not test a guess at it.
        if ours.iter().all(Option::is_none) && self.caller.require(AccessRole::Operator).is_ok() {
            for pipeline in slugs.keys() {
                found.extend(self.rejects_holding(*pipeline, id, limit).await?);
            }
        }
        let theirs = [
            visible.clone().external_id(id).external_id(as_given),
            RecordFilter { correlation_id: Some(id.to_owned()), ..visible },
        ];
        for filter in ours.into_iter().flatten().chain(theirs) {
            found.extend(self.base.store.records(&RecordQuery::new(filter, limit).newest_first()).await?);
        }
        found.sort_unstable_by_key(|record| (record.received_at, record.id));
        found.dedup_by_key(|record| record.id);
        let newest = found.split_off(found.len().saturating_sub(limit));
        Ok(newest.into_iter().filter_map(|it| Some((slugs.get(&it.id.pipeline())?.clone(), it))).collect())
    }

    /// What could not be read has no id, so its text is looked through.
    async fn rejects_holding(&self, pipeline: PipelineKey, id: &str, limit: usize) -> Result<Vec<Record>> {
        let refused = RecordFilter::all().pipeline(pipeline).category(Category::Permanent);
        let mut query = RecordQuery::new(refused, LARGEST_PAGE).with_content(LARGEST_READ_BYTES).newest_first();
        let (mut found, mut records, mut bytes) = (Vec::new(), 0, 0);
        while found.len() < limit && records < MOST_REFUSED && bytes < MOST_BYTES {
            let page = self.base.store.records(&query).await?;
            let Some(last) = page.last() else { break };
            (query.after, records) = (Some(last.id), records + page.len());
            bytes += page.iter().map(Record::content_bytes).sum::<usize>();
            let holds_it = |it: &Record| {
                it.reject.is_some()
                    && it.source_id().is_none()
                    && it.original.as_ref().is_some_and(|text| has_value(text, id))
            };
            found.extend(page.into_iter().filter(holds_it).map(|it| Record { original: None, correction: None, ..it }));
        }
        Ok(found)
    }
}

/// Whether the id stands in the text as a whole value, and not as a part of a longer one.
fn has_value(text: &[u8], id: &str) -> bool {
    let goes_on = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte) || !byte.is_ascii();
    let is_whole = |at: usize| !text[..at].last().is_some_and(goes_on) && !text.get(at + id.len()).is_some_and(goes_on);
    memchr::memmem::find_iter(text, id).any(is_whole)
}
