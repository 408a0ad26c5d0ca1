//! The query that picks records.

use connector_core::State;
use connector_core::model::{AsOf, Category, PayloadId, RecordFilter, RecordId, Timestamp};
use connector_core::schemars::{self, JsonSchema};
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    /// Only this record.
    id: Option<RecordId>,
    /// With this id of the source's.
    external_id: Option<String>,
    /// From this payload.
    payload: Option<PayloadId>,
    /// With this id of the receiver's.
    correlation_id: Option<String>,
    /// In this state.
    state: Option<State>,
    /// With this category of failure.
    category: Option<Category>,
    /// With exactly this error.
    error: Option<String>,
    /// Last mapped with this version.
    mapping_version: Option<u32>,
    /// Received at or after this moment or date.
    since: Option<Timestamp>,
    /// Received before this moment or date.
    until: Option<Timestamp>,
    /// There at this moment, and unchanged since. A status, a trace and a dry run each give one. An act under the same
    /// one as a count reaches no other record, and none twice.
    as_of: Option<AsOf>,
}

impl Filter {
    pub(super) fn to_filter(&self) -> RecordFilter {
        let mut filter = RecordFilter::all();
        filter.ids.extend(self.id);
        filter.external_ids.extend(self.external_id.clone());
        filter.states.extend(self.state);
        (filter.payload, filter.correlation_id) = (self.payload, self.correlation_id.clone());
        (filter.category, filter.error) = (self.category, self.error.clone());
        (filter.mapping_version, filter.since, filter.until) = (self.mapping_version, self.since, self.until);
        filter.as_of = self.as_of;
        filter
    }
}
