//! The records that a page's query picks.

use connector_core::engine::AccessRole;
use connector_core::model::{Digest, RecordFilter, Tally};
use connector_core::{Result, State};

use super::visit::Visit;
use crate::admin::filter::Filter;
use crate::admin::request::read_query;

/// The fields of a page's query that pick records.
pub(super) const PICKING: &[&str] =
    &["cause", "id", "payload", "state", "category", "mapping_version", "since", "until"];

/// The records of this pipeline that the page's query picks.
pub(super) async fn picked(visit: &Visit, slug: &str) -> Result<RecordFilter> {
    let mut filter = read_query::<Filter>(&visit.fields.only(PICKING).with("cause", ""))?.to_filter();
    if filter.category.is_some() && filter.states.is_empty() {
        filter.states = vec![State::Failed, State::Dead];
    }
    if let Some(cause) = visit.fields.given("cause") {
        filter.error = Some(error_behind(visit, slug, cause).await?);
    }
    Ok(filter)
}

pub(super) async fn causes(visit: &Visit, slug: &str) -> Result<Vec<Tally>> {
    visit.connector.tally(slug, &RecordFilter::all().state(State::Dead)).await
}

/// An error may quote a record, so links carry this in its place.
pub(super) fn fingerprint(error: &str) -> String {
    Digest::of(error).to_string()[..24].to_owned()
}

/// Where no dead letter has that cause any more, the fingerprint itself, which picks none.
async fn error_behind(visit: &Visit, slug: &str, cause: &str) -> Result<String> {
    visit.connector.require(AccessRole::Operator)?;
    let mut errors = causes(visit, slug).await?.into_iter().filter_map(|tally| tally.error);
    Ok(errors.find(|error| fingerprint(error) == cause).unwrap_or_else(|| cause.to_owned()))
}
