//! The [`Connector`] handle, with what its methods take and return.

mod access;
mod admin;
mod base;
mod catalog;
mod connector;
mod delivery;
mod intake;

pub use crate::memory::Room;
pub use crate::model::RunOutcome;
pub use access::{AccessRole, AuditEntry, Identity, TokenAuth, TokenInfo, random_token};
pub use admin::{
    Checked, Content, Draft, EraseOptions, Erased, Event, EventKind, FieldChange, Finding, Holdings, Outcome, Paging,
    Position, Preview, Previewed, ReplayOptions, Replayed, Report, ReportFormat, ReportScope, Status, Trace, Trial,
    TrialFailure,
};
pub use base::Logged;
pub use catalog::{
    Applied, ApplyOptions, ApplyOutcome, Difference, MappingVersion, MasterRotation, PipelineInfo, Tuning,
};
pub use connector::{Builder, Connector, Events, Left, Roles, Workers};
pub use delivery::{CallRecord, Decision, DeliveryReport, Redaction, ReleasePolicy, ReleasePreview, Step};
pub use intake::{Address, FetchRun, Pushes, RefusedRequest, RunKind, StreamReceipt, Upload, Values, Withdrawn};
