//! The [`Connector`] handle, with what its methods take and return.

mod access;
mod admin;
mod base;
mod catalog;
mod connector;
mod delivery;
mod intake;

pub use crate::memory::Room;
pub use access::{AccessRole, AuditEntry, Identity, TokenAuth, TokenInfo, random_token};
pub use admin::{
    Checked, Content, Draft, EraseOptions, Erased, FieldChange, Finding, Holdings, Paging, Preview, Previewed,
    ReplayOptions, Replayed, Report, ReportFormat, ReportScope, Status, Trace, Trial, TrialFailure,
};
pub use base::Logged;
pub use catalog::{
    Applied, ApplyOptions, ApplyOutcome, Difference, MappingVersion, MasterRotation, PipelineInfo, Tuning,
};
pub use connector::{Builder, Connector, Roles, Workers};
pub use delivery::{CallRecord, Decision, DeliveryReport, Redaction, ReleasePolicy, ReleasePreview, Step};
pub use intake::{Address, FetchRun, Pushes, RefusedRequest, RunKind, RunOutcome, Upload, Withdrawn};
