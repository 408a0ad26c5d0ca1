//! What an alert says. It is made of our own sentences, slugs, counts and times alone.

use super::AlertSettings;
use crate::alert::{Alert, AlertEvent};
use crate::engine::admin::Concern;
use crate::model::{FaultSide, Timestamp};

fn prefix(pipeline: Option<&str>) -> String {
    pipeline.map_or_else(|| "Connector".to_owned(), |slug| format!("Connector, pipeline {slug}"))
}

impl AlertSettings {
    pub(super) fn raised(&self, pipeline: Option<&str>, concern: &Concern, reminder: bool) -> Alert {
        let &Concern { cause, side, since, records, advice, next_step, .. } = concern;
        let link = format!("{}{}", self.admin_url, concern.link);
        let still = if reminder { "Reminder. " } else { "" };
        let began = since.to_utc().format("%Y-%m-%d %H:%M UTC");
        let text = format!(
            "{still}{}: {}\nThe fault is with the {side}, since {began}. {advice}\n{next_step}: {link}",
            prefix(pipeline),
            concern.summary
        );
        let (pipeline, cause) = (pipeline.map(str::to_owned), cause.to_string());
        Alert { text, pipeline, event: AlertEvent::Raised, cause, side, since, records, reminder, link }
    }

    pub(super) fn cleared(&self, raised: Alert, is_healthy: bool) -> Alert {
        let page = raised.pipeline.as_ref().map_or_else(|| "/overview".to_owned(), |slug| format!("/pipelines/{slug}"));
        let link = format!("{}{page}", self.admin_url);
        let was = raised.text.lines().next().unwrap_or_default().trim_start_matches("Reminder. ");
        let rest = if is_healthy { "That has ended" } else { "That has ended, but something else needs a person" };
        let text = format!("Cleared. {was}\n{rest}: {link}");
        Alert { text, event: AlertEvent::Cleared, records: 0, reminder: false, link, ..raised }
    }

    pub(super) fn trial(&self, now: Timestamp) -> Alert {
        let link = format!("{}/overview", self.admin_url);
        Alert {
            text: format!("{}: this is a trial alert\nNothing is wrong, and nothing needs doing: {link}", prefix(None)),
            pipeline: None,
            event: AlertEvent::Raised,
            cause: "test".to_owned(),
            side: FaultSide::Connector,
            since: now,
            records: 0,
            reminder: false,
            link,
        }
    }
}
