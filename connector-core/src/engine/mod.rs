//! The [`Connector`] handle, with what its methods take and return.

mod access;
mod admin;
mod alerts;
mod base;
mod catalog;
mod connector;
mod delivery;
mod intake;

pub use crate::memory::Room;
pub use crate::model::RunOutcome;
pub use access::{AccessRole, AuditEntry, Identity, TokenAuth, TokenInfo, random_token};
pub use admin::{
    BadRow, Checked, Concern, Content, Draft, EraseOptions, Erased, Event, EventKind, FieldChange, Finding, Holdings,
    Outcome, Paging, Position, Preview, Previewed, Repeat, ReplayOptions, Replayed, Report, ReportFormat, ReportScope,
    Rows, Status, Trace, Trial, TrialFailure, Trouble, Uploaded,
};
pub use alerts::{Alerting, UnsentAlert};
pub use base::Logged;
pub use catalog::{
    Applied, ApplyOptions, ApplyOutcome, Difference, MappingVersion, MasterRotation, PipelineInfo, Tuning,
};
pub use connector::{Builder, Connector, Events, Left, Roles, Workers};
pub use delivery::{CallRecord, Decision, DeliveryReport, Redaction, ReleasePolicy, ReleasePreview, Step};
pub use intake::{Address, FetchRun, Pushes, RefusedRequest, RunKind, StreamReceipt, Upload, Values, Withdrawn};
