//! The names that the README, the manual and the examples of a release have shown. Moving one fails this build.

#![expect(unused_imports, reason = "importing them is the check")]

use connector_axum::practice_registry::PracticeRegistry;
use connector_axum::{Admin, Authorize, WebhookLimits, admin, webhooks};
use connector_core::deliverer::{Call, Reply, canonical_json};
use connector_core::engine::{AccessRole, Decision, Identity, Left, Paging, Pushes, ReleasePolicy};
use connector_core::manifest::Manifest;
use connector_core::model::{
    Activity, Counts, Direction, Payload, PipelineKey, PluginSpec, Record, RecordFilter, Tally, Timestamp,
};
use connector_core::net::{HttpClient, HttpSettings};
use connector_core::secret::{MasterKey, Secret, SecretStore};
use connector_core::signer::Signer;
use connector_core::splitter::{Splitter, parts};
use connector_core::store::{
    Commit, Document, DocumentQuery, Lease, LeaseKind, LogEntry, LogQuery, PayloadQuery, RecordQuery, Staged, Sweep,
};
use connector_core::testing::{ScriptedDeliverer, TestClock, TestReceiver, TestSource};
use connector_core::transport::cursor::Cursor;
use connector_core::transport::{Page, PageRequest, PageStream, Parcel};
use connector_core::validator::Validator;
use connector_core::verifier::Verifier;
use connector_core::{
    Authenticator, Builder, Clock, Connector, Deliverer, Delivery, Error, Failure, Json, Mapper, Pipeline,
    PipelineSpec, Receipt, Result, Store, Transport, Upload, async_trait, http, schemars, store_conformance,
};
use connector_core::{EventKind, Outcome, Position, deliverer_conformance, transport_conformance};
use connector_postgres::{SqlSource as _, from_connection as _, open as _, push_in as _, sea_orm as _};
use connector_sqlite::{PUSH_STATEMENT, SqlSource, from_connection, open, open_in_memory, push_in, sea_orm, sqlx};
