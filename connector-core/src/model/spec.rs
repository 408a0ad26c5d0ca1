use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Span;
use crate::{Error, Result};

/// The keys that belong to one kind of plugin. `Debug` shows only their names, since some are secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Settings(pub serde_json::Map<String, Value>);

prints!(Debug, Settings, |it, f| f.debug_set().entries(it.0.keys()).finish());

/// A plugin, chosen by its kind, with its settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PluginSpec {
    /// The name under which the plugin is registered.
    pub kind: String,
    /// The keys of that kind.
    #[serde(flatten)]
    pub settings: Settings,
}

impl PluginSpec {
    /// A plugin of this kind, with no settings yet.
    pub fn new(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), settings: Settings::default() }
    }

    /// Sets one of the kind's own keys.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.0.insert(key.into(), value.into());
        self
    }
}

impl From<&str> for PluginSpec {
    fn from(kind: &str) -> Self {
        Self::new(kind)
    }
}

/// One path, or a list of them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path, or a list of paths")]
pub enum Paths {
    /// One path.
    One(String),
    /// Several, which make a composite id.
    Many(Vec<String>),
}

impl Paths {
    /// The paths, in order.
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Many(paths) => paths,
        }
    }
}

/// How payloads arrive.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TransportSpec {
    /// The kind of transport, and its own keys.
    #[serde(flatten)]
    pub plugin: PluginSpec,
    /// How a pushed request proves its sender. Setting it opens the pipeline's webhook.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<PluginSpec>,
    /// How often the source is read. 5m by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
    /// How long to wait for one answer from the source. 60s by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// Where the records are in a fetched page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub records_path: Option<String>,
    /// The most pages in one run. The next run goes on from there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_pages: Option<u32>,
    /// How often everything is read again, to find edits that the cursor cannot see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reread_every: Option<Span>,
}

/// Where records go, and how fast.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DeliverySpec {
    /// The kind of deliverer, and its own keys.
    #[serde(flatten)]
    pub plugin: PluginSpec,
    /// How we log in to the receiver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authentication: Option<PluginSpec>,
    /// The most records in one run.
    #[serde(default = "defaults::batch_size")]
    pub batch_size: usize,
    /// The least time between the starts of two runs.
    #[serde(default = "defaults::interval")]
    pub interval: Span,
    /// How long to wait for the receiver's answer.
    #[serde(default = "defaults::timeout")]
    pub timeout: Span,
    /// Attempts that a record gets before it goes to the dead letter queue.
    #[serde(default = "defaults::max_attempts")]
    pub max_attempts: u32,
    /// The first wait after a failure. It doubles, to at most 32 times this.
    #[serde(default = "defaults::retry_delay")]
    pub retry_delay: Span,
    /// Calls in flight at once. Above 1, records of different ids may arrive out of order.
    #[serde(default = "defaults::concurrency")]
    pub concurrency: usize,
    /// Settle without a call a record that maps to what was last delivered for its id.
    #[serde(default = "defaults::skip_unchanged")]
    pub skip_unchanged: bool,
    /// Send each record's provenance along, under this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance_as: Option<String>,
}

mod defaults {
    use super::{Duration, Span};

    pub(super) const fn batch_size() -> usize {
        50
    }

    pub(super) const fn interval() -> Span {
        Span(Duration::ZERO)
    }

    pub(super) const fn timeout() -> Span {
        Span::from_secs(30)
    }

    pub(super) const fn max_attempts() -> u32 {
        5
    }

    pub(super) const fn retry_delay() -> Span {
        Span::from_secs(5)
    }

    pub(super) const fn skip_unchanged() -> bool {
        true
    }

    pub(super) const fn concurrency() -> usize {
        1
    }
}

impl Default for DeliverySpec {
    fn default() -> Self {
        Self {
            plugin: PluginSpec::default(),
            authentication: None,
            batch_size: defaults::batch_size(),
            interval: defaults::interval(),
            timeout: defaults::timeout(),
            max_attempts: defaults::max_attempts(),
            retry_delay: defaults::retry_delay(),
            concurrency: defaults::concurrency(),
            skip_unchanged: defaults::skip_unchanged(),
            provenance_as: None,
        }
    }
}

/// A mapping: either written in place, with a `kind`, or a registered `profile` and its `version`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MappingSpec {
    /// The kind of mapper.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The name of a registered mapping profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The version of that profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// The keys of the kind.
    #[serde(flatten)]
    pub settings: Settings,
}

impl MappingSpec {
    /// A template mapping.
    pub fn template(template: Value) -> Self {
        PluginSpec::new("template").with("template", template).into()
    }

    /// One version of a registered profile.
    pub fn profile(name: impl Into<String>, version: u32) -> Self {
        Self { profile: Some(name.into()), version: Some(version), ..Self::default() }
    }
}

impl From<PluginSpec> for MappingSpec {
    fn from(plugin: PluginSpec) -> Self {
        Self { kind: Some(plugin.kind), settings: plugin.settings, ..Self::default() }
    }
}

impl From<&str> for MappingSpec {
    fn from(kind: &str) -> Self {
        PluginSpec::new(kind).into()
    }
}

/// How a body is split.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FormatSpec {
    /// The format. When absent, it follows the content type or the file name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The keys of the format.
    #[serde(flatten)]
    pub settings: Settings,
}

/// Makes each member of a list a record of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EachSpec {
    /// Where the list is.
    pub path: String,
    /// The key under which each member carries its parent, less that list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_as: Option<String>,
    /// Where the parent's own id is, by which a member that it no longer lists is withdrawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_path: Option<Paths>,
}

/// How the receiver is told that a record was withdrawn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WithdrawalSpec {
    /// Reshapes the content that was last delivered for the id.
    pub mapping: MappingSpec,
}

/// Whether records need a decision before they leave.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    /// Records go as soon as they can.
    #[default]
    Import,
    /// Records are held until a decision releases them.
    Export,
}

/// The settings of one pipeline, as a manifest writes them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PipelineSpec {
    /// The unique, readable name, which is also the address of the webhook.
    pub slug: String,
    /// The id in the webhook's other address. Made when absent; it never changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The label in the Admin UI.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Whose it is. `default` when absent; it never changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The source system, for provenance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// Whether records need a decision before they leave.
    #[serde(default)]
    pub direction: Direction,
    /// How payloads arrive.
    pub transport: TransportSpec,
    /// How we log in to the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub authentication: Option<PluginSpec>,
    /// How a body is split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<FormatSpec>,
    /// Where the records are. When absent, an array is its items and an object is one record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub records_path: Option<String>,
    /// Makes each member of a list a record of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<EachSpec>,
    /// Where a record's id is. Several paths make a composite id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_path: Option<Paths>,
    /// Where a record's version or time of change is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version_path: Option<String>,
    /// What to leave out when looking for duplicates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignore_paths: Vec<String>,
    /// A filter, such as @.consent == 'yes'. A record for which it is false is not sent, and its id is withdrawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// A filter, such as @.deleted == true. A record for which it holds withdraws its id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn_when: Option<String>,
    /// Whether an id is withdrawn when a complete read of the source no longer has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdraw_missing: bool,
    /// How the receiver is told of a withdrawal. When absent, that is held for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawal: Option<WithdrawalSpec>,
    /// Constant fields for every record. The record's own field wins.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub row_annotations: BTreeMap<String, Value>,
    /// Reshapes each record. When absent, it is delivered as received.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mapping: Option<MappingSpec>,
    /// A JSON Schema that each mapped record must satisfy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// The partner that the data is attributed to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<String>,
    /// The register that the records go into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub register: Option<String>,
    /// Where records go, and how fast.
    pub delivery: DeliverySpec,
    /// Whether credentials may go unencrypted to a public address.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_plain_http: bool,
    /// The stamp added to each record's lineage. By default, this connector's name and version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stamp: Option<String>,
    /// How long the bodies of settled records are kept. For good, when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retention: Option<Span>,
    /// How long the source may send nothing new before it is shown as quiet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quiet_after: Option<Span>,
    /// Whether it accepts and fetches. When absent, an existing pipeline keeps its value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Whether fetching and delivery are stopped. When absent, an existing pipeline keeps its value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paused: Option<bool>,
}

impl PipelineSpec {
    /// The tenant of a pipeline that names none.
    pub const DEFAULT_TENANT: &str = "default";

    /// A pipeline with this transport. It still needs [`Self::deliver_with`].
    pub fn new(slug: impl Into<String>, transport: impl Into<PluginSpec>) -> Self {
        let transport = TransportSpec { plugin: transport.into(), ..TransportSpec::default() };
        Self { slug: slug.into(), transport, ..Self::default() }
    }

    /// A pipeline whose records the host program hands over.
    pub fn push(slug: impl Into<String>) -> Self {
        Self::new(slug, "push")
    }

    /// A pipeline that a partner posts to.
    pub fn webhook(slug: impl Into<String>, verify: impl Into<PluginSpec>) -> Self {
        let mut spec = Self::new(slug, "webhook");
        spec.transport.verify = Some(verify.into());
        spec
    }

    /// A pipeline that takes its input from another of the same tenant.
    pub fn follow(slug: impl Into<String>, pipeline: impl Into<String>) -> Self {
        Self::new(slug, PluginSpec::new("follow").with("pipeline", pipeline.into()))
    }

    setters! {
        it;
        /// Sets [`tenant`](#structfield.tenant).
        tenant(value: impl Into<String>) => it.tenant = Some(value.into());
        /// Sets [`platform`](#structfield.platform).
        platform(value: impl Into<String>) => it.platform = Some(value.into());
        /// Sets [`records_path`](#structfield.records_path).
        records_path(value: impl Into<String>) => it.records_path = Some(value.into());
        /// Sets [`version_path`](#structfield.version_path).
        version_path(value: impl Into<String>) => it.version_path = Some(value.into());
        /// Sets [`sender`](#structfield.sender).
        sender(value: impl Into<String>) => it.sender = Some(value.into());
        /// Sets [`register`](#structfield.register).
        register(value: impl Into<String>) => it.register = Some(value.into());
        /// Sets where a record's id is.
        id_path(path: impl Into<String>) => it.id_path = Some(Paths::One(path.into()));
        /// Makes each member of this list a record, which carries its parent under this key.
        each(path: impl Into<String>, parent_as: impl Into<String>) =>
            it.each = Some(EachSpec { path: path.into(), parent_as: Some(parent_as.into()), id_path: None });
        /// Sets [`when`](#structfield.when).
        when(filter: impl Into<String>) => it.when = Some(filter.into());
        /// Sets [`withdrawn_when`](#structfield.withdrawn_when).
        withdrawn_when(filter: impl Into<String>) => it.withdrawn_when = Some(filter.into());
        /// Sets the mapping by which the receiver is told of a withdrawal.
        withdrawal(mapping: impl Into<MappingSpec>) => it.withdrawal = Some(WithdrawalSpec { mapping: mapping.into() });
        /// Adds a constant field to every record that lacks it.
        annotate(key: impl Into<String>, value: impl Into<Value>) =>
            it.row_annotations.insert(key.into(), value.into());
        /// Sets whether records need a decision before they leave.
        direction(direction: Direction) => it.direction = direction;
        /// Sets the mapping.
        mapping(mapping: impl Into<MappingSpec>) => it.mapping = Some(mapping.into());
        /// Sets the JSON Schema that mapped records must satisfy.
        schema(schema: Value) => it.schema = Some(schema);
        /// Sets the deliverer: a kind, or a kind with settings.
        deliver_with(deliverer: impl Into<PluginSpec>) => it.delivery.plugin = deliverer.into();
    }

    /// Whose it is.
    pub fn tenant_name(&self) -> &str {
        self.tenant.as_deref().unwrap_or(Self::DEFAULT_TENANT)
    }

    /// The slug of the pipeline that it takes its input from.
    pub fn follows(&self) -> Option<&str> {
        let PluginSpec { kind, settings } = &self.transport.plugin;
        settings.0.get("pipeline").filter(|_| kind == "follow")?.as_str()
    }

    /// Where it says that the records are in a fetched page. If the source also pushes, its own path is for the pushes.
    pub(crate) fn fetched_records_path(&self) -> Option<&str> {
        let own = self.records_path.as_deref().filter(|_| self.transport.verify.is_none());
        self.transport.records_path.as_deref().or(own)
    }

    /// Whether it accepts and fetches.
    pub fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
    }

    /// Whether fetching and delivery are stopped.
    pub fn is_paused(&self) -> bool {
        self.paused.unwrap_or(false)
    }
}

/// Names stand in addresses and in the keys of documents, so they are kept plain.
pub(crate) fn check_name(key: &str, name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    if plain && name.len() <= 100 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::setting(key, "use 1 to 100 letters, digits, `-`, `_` or `.`, starting with a letter or a digit"))
}
