use connector_core::model::{AsOf, Category, RecordFilter, RecordId, State, Timestamp};
use connector_core::{Error, ErrorKind, Result};

/// Picks records. A record must meet every condition that is given.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Filter")]
pub(crate) struct Filter {
    /// held, waiting, sending, failed, dead, delivered, superseded or discarded; several with commas
    #[arg(long, value_delimiter = ',')]
    state: Vec<State>,
    /// transient, permanent, validation or configuration
    #[arg(long)]
    category: Option<Category>,
    /// Last mapped with this version
    #[arg(long, value_name = "N")]
    mapping_version: Option<u32>,
    /// Received at or after this time, such as 2026-03-01 or 2026-03-01T08:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Received before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,
    /// There at this moment and unchanged since, as `replay --dry-run` and `status --json` give it
    #[arg(long, value_name = "MOMENT")]
    as_of: Option<AsOf>,
    /// Our id of a record, or the source's; may be repeated
    #[arg(long)]
    id: Vec<String>,
}

impl Filter {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn build(self) -> Result<RecordFilter> {
        let mut filter = RecordFilter::all();
        for id in self.id {
            filter = match id.parse::<RecordId>() {
                Ok(ours) => filter.id(ours),
                Err(_) => filter.external_id(id),
            };
        }
        if !filter.ids.is_empty() && !filter.external_ids.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "give `--id` either our ids or the source's, not both"));
        }
        (filter.states, filter.category, filter.mapping_version) = (self.state, self.category, self.mapping_version);
        (filter.since, filter.until, filter.as_of) = (self.since, self.until, self.as_of);
        Ok(filter)
    }
}
