//! A partner whose requests are all refused. That stands until one is taken, or an operator dismisses it.

use serde::{Deserialize, Serialize};

use super::concern::{Concern, Trouble, counted};
use crate::Result;
use crate::engine::admin::AdminService;
use crate::engine::base::{DocumentType, LARGEST_PAGE, Logged};
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::{REFUSALS_A_SECOND, RefusedRequest};
use crate::model::{FaultSide, Timestamp};
use crate::store::{Commit, Expect, Order, PayloadQuery};

/// The place in the log of the last refusal that an operator has seen to.
#[derive(Serialize, Deserialize)]
struct Dismissed(i64);

impl DocumentType for Dismissed {
    const KIND: &str = "dismissed";
}

impl AdminService<'_> {
    pub(super) async fn refusals(&self, pipeline: &PipelineRevision) -> Result<Option<Concern>> {
        let standing = self.standing_refusals(pipeline).await?;
        let Some((last, first)) = standing.first().zip(standing.last()) else { return Ok(None) };
        let count = standing.iter().map(|it| 1 + it.what.unlisted).sum::<u64>() - first.what.unlisted;
        // The end of a flood is counted only with the next refusal.
        let about = if standing.len() >= REFUSALS_A_SECOND as usize - 1 { "at least " } else { "" };
        let summary = format!("Its webhook has refused {about}{}, and taken none since", counted(count, "request"));
        let (side, advice) = match pipeline.spec.is_enabled() {
            true => {
                (FaultSide::Source, "Nothing was stored. Put the cause right, and have the partner send them again.")
            }
            false => (FaultSide::Connector, "The pipeline is disabled. Enable it, or tell the partner to stop."),
        };
        let concern = Concern::new(Trouble::RefusedRequests, side, first.at, summary).touching(count);
        let list = format!("/pipelines/{}/refused", pipeline.spec.slug);
        Ok(Some(concern.because(&last.what.reason).advise(advice, "See the refusals", list)))
    }

    pub(crate) async fn dismiss_refusals(&self, slug: &str, up_to: Option<i64>) -> Result<()> {
        let pipeline = self.find(slug).await?;
        let mut standing = self.standing_refusals(&pipeline).await?;
        standing.retain(|refusal| up_to.is_none_or(|seen| refusal.seq <= seen));
        let Some(last) = standing.first() else { return Ok(()) };
        let detail = format!("{}, up to {}", counted(standing.len() as u64, "listed refusal"), last.at);
        let entry = pipeline.audit(self.caller, self.base.now(), "dismiss refusals", detail);
        self.base.commit(Commit::of([Dismissed(last.seq).write(pipeline.key, Expect::Any)]).with_entry(entry)).await
    }

    /// Newest first.
    async fn standing_refusals(&self, pipeline: &PipelineRevision) -> Result<Vec<Logged<RefusedRequest>>> {
        let newest = |limit| self.catalog.log_of::<RefusedRequest>(pipeline.key, limit);
        let Some(last) = newest(1).await?.pop() else { return Ok(Vec::new()) };
        let dismissed = self.base.value::<Dismissed>(pipeline.key).await?.map(|it| it.0);
        let all = PayloadQuery::new(pipeline.key, 0);
        if dismissed >= Some(last.seq)
            || self.request_taken(PayloadQuery { since: Some(last.at), ..all.clone() }).await?.is_some()
        {
            return Ok(Vec::new());
        }
        let taken = self.request_taken(PayloadQuery { until: Some(last.at), order: Order::NewestFirst, ..all }).await?;
        let mut refusals = newest(LARGEST_PAGE).await?;
        refusals.retain(|refusal| Some(refusal.at) > taken && Some(refusal.seq) > dismissed);
        Ok(refusals)
    }

    /// When the first payload among these came by the webhook. Uploads and fetched pages may lie before it.
    async fn request_taken(&self, query: PayloadQuery) -> Result<Option<Timestamp>> {
        for limit in [1, LARGEST_PAGE] {
            let payloads = self.base.store.payloads(&PayloadQuery { limit, ..query.clone() }).await?;
            let posted = payloads.iter().find(|it| it.origin.is_posted());
            if posted.is_some() || payloads.len() < limit {
                return Ok(posted.map(|payload| payload.received_at));
            }
        }
        Ok(None)
    }
}
