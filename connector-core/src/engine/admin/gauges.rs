//! How the pipelines stand, as metrics.

use metrics::gauge;

use super::AdminService;
use super::health::Trouble;
use crate::Result;
use crate::model::{Category, Timestamp};

impl AdminService<'_> {
    pub(crate) async fn publish_metrics(&self) -> Result<()> {
        let now = self.base.now();
        let age = |moment: Option<Timestamp>| moment.map_or(0.0, |moment| now.since(moment).as_secs_f64());
        gauge!("connector_store_writable").set(u8::from(self.base.write_fault().await.is_none()));
        for status in self.statuses().await? {
            let slug = || status.slug.clone();
            for (name, value) in [
                ("connector_healthy", u8::from(status.healthy).into()),
                ("connector_backlog", status.backlog() as f64),
                ("connector_held_withdrawals", status.held_withdrawals as f64),
                ("connector_oldest_pending_seconds", age(status.oldest_pending)),
                ("connector_last_arrival_seconds", age(status.last_arrival)),
                ("connector_quiet", u8::from(status.quiet).into()),
                ("connector_paused", u8::from(status.paused).into()),
            ] {
                gauge!(name, "pipeline" => slug()).set(value);
            }
            for (state, count) in &status.states {
                gauge!("connector_records", "pipeline" => slug(), "state" => state.as_str()).set(*count as f64);
            }
            for cause in Trouble::ALL {
                let present = status.concerns.iter().any(|concern| concern.cause == *cause);
                gauge!("connector_concern", "pipeline" => slug(), "cause" => cause.as_str()).set(u8::from(present));
            }
            for category in Category::ALL {
                let present = status.fault.as_ref().is_some_and(|fault| fault.category == *category);
                gauge!("connector_fault", "pipeline" => slug(), "category" => category.as_str()).set(u8::from(present));
            }
        }
        Ok(())
    }
}
