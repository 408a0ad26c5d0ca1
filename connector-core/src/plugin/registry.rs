use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{BuildContext, read_settings};
use crate::error::nearest;
use crate::model::Settings;
use crate::splitter::Splitter;
use crate::task::contained;
use crate::validator::Validator;
use crate::verifier::Verifier;
use crate::{Authenticator, Deliverer, Error, Mapper, Result, Transport};

/// The part that a plugin plays in a pipeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// `transport`.
    Transport,
    /// `transport.verify`.
    Verifier,
    /// `authentication`, of the source or the receiver.
    Authenticator,
    /// `format`.
    Splitter,
    /// `mapping`.
    Mapper,
    /// `delivery`.
    Deliverer,
}

impl Role {
    /// The keys that stand beside a kind's own in a manifest.
    const fn common_keys(self) -> &'static [&'static str] {
        match self {
            Self::Transport => &["verify", "interval", "timeout", "records_path", "max_pages", "reread_every"],
            Self::Mapper => &["profile", "version"],
            Self::Deliverer => &[
                "authentication",
                "batch_size",
                "interval",
                "timeout",
                "max_attempts",
                "retry_delay",
                "concurrency",
                "skip_unchanged",
                "provenance_as",
            ],
            Self::Verifier | Self::Authenticator | Self::Splitter => &[],
        }
    }
}

/// One registered kind of plugin.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Kind {
    /// The part that it plays.
    pub role: Role,
    /// The `kind` that chooses it.
    pub name: String,
    /// The JSON Schema of its own keys, with no references. A secret is marked `writeOnly`.
    pub schema: Value,
}

impl Kind {
    /// The keys that hold secrets.
    pub fn secret_keys(&self) -> impl Iterator<Item = &str> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        properties.filter(|(_, schema)| schema["writeOnly"] == true).map(|(key, _)| key.as_str())
    }

    /// The keys that hold named values, any of which may be a secret.
    pub(crate) fn parameter_keys(&self) -> impl Iterator<Item = &str> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        properties.filter(|(_, it)| it["additionalProperties"]["x-may-be-secret"] == true).map(|(key, _)| key.as_str())
    }
}

type Factory<T> = Box<dyn Fn(&Value, &BuildContext) -> Result<Arc<T>> + Send + Sync>;

/// Makes the validator for a schema. The keys in an error are relative to the schema.
type CompileSchema = fn(&Value) -> Result<Arc<dyn Validator>>;

/// The kinds of one role.
pub(crate) struct Factories<T: ?Sized>(BTreeMap<String, Factory<T>>);

impl<T: ?Sized> Default for Factories<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: ?Sized> Factories<T> {
    /// Builds a plugin from settings whose secrets are plain. The keys in an error are relative to those settings.
    pub(crate) fn build(&self, kind: &str, settings: &Settings, context: &BuildContext) -> Result<Arc<T>> {
        let factory = self.0.get(kind).ok_or_else(|| self.unknown(kind))?;
        contained(|| factory(&Value::Object(settings.0.clone()), context))
            .unwrap_or_else(|| Err(Error::setting("kind", format!("`{kind}` panicked while it was built"))))
            .map_err(|error| if error.problems().is_empty() { Error::setting("", error) } else { error })
    }

    fn unknown(&self, kind: &str) -> Error {
        let known = self.0.keys().map(String::as_str);
        let all = Vec::from_iter(known.clone()).join(", ");
        let message = match nearest(kind, known).filter(|_| !kind.is_empty()) {
            Some(near) => format!("this program has no kind `{kind}`; the nearest is `{near}`, of {all}"),
            None => format!("choose a kind that this program has: {all}"),
        };
        Error::setting("kind", message)
    }
}

/// Every kind that this process knows. The engine names none of them.
#[derive(Default)]
pub(crate) struct Plugins {
    kinds: BTreeMap<(Role, String), Kind>,
    pub(crate) transports: Factories<dyn Transport>,
    pub(crate) verifiers: Factories<dyn Verifier>,
    pub(crate) authenticators: Factories<dyn Authenticator>,
    pub(crate) splitters: Factories<dyn Splitter>,
    pub(crate) mappers: Factories<dyn Mapper>,
    pub(crate) deliverers: Factories<dyn Deliverer>,
    pub(crate) schemas: Option<CompileSchema>,
}

macro_rules! registrars {
    ($($method:ident => $factories:ident: $role:ident,)*) => {$(
        pub(crate) fn $method<S: DeserializeOwned + JsonSchema, P: $role>(
            &mut self,
            kind: &str,
            build: impl Fn(S, &BuildContext) -> Result<P> + Send + Sync + 'static,
        ) {
            self.describe::<S>(Role::$role, kind);
            let factory: Factory<dyn $role> = Box::new(move |settings, context| {
                Ok(Arc::new(build(read_settings(settings, Role::$role.common_keys())?, context)?))
            });
            self.$factories.0.insert(kind.to_owned(), factory);
        }
    )*};
}

impl Plugins {
    registrars! {
        transport => transports: Transport,
        verifier => verifiers: Verifier,
        authenticator => authenticators: Authenticator,
        splitter => splitters: Splitter,
        mapper => mappers: Mapper,
        deliverer => deliverers: Deliverer,
    }

    pub(crate) fn validator(&self, schema: &Value) -> Result<Arc<dyn Validator>> {
        let lacking = "this program cannot check schemas; build it with connector-core's `schema` feature";
        self.schemas.ok_or_else(|| Error::setting("", lacking))?(schema)
    }

    pub(crate) fn kind(&self, role: Role, name: &str) -> Option<&Kind> {
        self.kinds.get(&(role, name.to_owned()))
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.values()
    }

    fn describe<S: JsonSchema>(&mut self, role: Role, name: &str) {
        let generator = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = generator.into_generator().into_root_schema_for::<S>().to_value();
        self.kinds.insert((role, name.to_owned()), Kind { role, name: name.to_owned(), schema });
    }
}
