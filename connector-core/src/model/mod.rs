//! Plain data: settings, records, payloads and counts.

mod as_of;
mod counts;
mod failure;
mod id;
mod json;
mod limits;
mod payload;
mod provenance;
mod record;
mod run_outcome;
mod scalar;
mod spec;
mod time;
mod trace_parent;
mod traits;
mod withdrawal;

pub use as_of::AsOf;
pub use counts::{Activity, Counts, Tally};
pub use failure::{Failure, FailureKind, Fault, FaultSide};
pub use id::{CallId, Digest, PayloadId, PipelineKey, RecordId};
pub use json::Json;
pub use limits::Limits;
pub(crate) use payload::LastWord;
pub use payload::{Arrival, Duplicates, Origin, Parents, Payload, Place, Receipt, Stage};
pub use provenance::Provenance;
pub use record::{Category, MappingStamp, Record, RecordFilter, Resend, State};
pub use run_outcome::RunOutcome;
pub use scalar::Scalar;
pub(crate) use spec::check_name;
pub use spec::{
    DeliverySpec, Direction, EachSpec, FormatSpec, MappingSpec, Paths, PipelineSpec, PluginSpec, Settings,
    TransportSpec, WithdrawalSpec,
};
pub use time::{Span, Timestamp};
pub(crate) use trace_parent::TraceParent;
pub use traits::Traits;
pub(crate) use traits::{Columns, Typed};
pub(crate) use withdrawal::{Cause, Doubt, Withdrawal};
pub use withdrawal::{Listing, Roster};

/// Serde support for a type that is written as its `Display` text and read by `FromStr`. More keys go into its schema.
macro_rules! serde_as_text {
    ($type:ty $(, $key:literal: $value:expr)*) => {
        schema!($type, inline: false, { "type": "string" $(, $key: $value)* });

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
