use serde::ser::{Error as _, Serialize, Serializer};

use crate::json::Node;
use crate::model::PipelineSpec;
use crate::{Error, Result};

/// Writes a manifest that reads back as these pipelines. Secrets are written as they stand in them.
pub fn to_yaml(pipelines: &[PipelineSpec]) -> Result<String> {
    let json = serde_json::to_string(pipelines).map_err(unwritable)?;
    let manifest = Node::Object(vec![("pipelines".into(), Node::parse(&json).map_err(unwritable)?)]);
    serde_saphyr::to_string(&Yaml(&manifest)).map_err(unwritable)
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    Error::internal(format_args!("the settings cannot be written as YAML: {error}"))
}

/// Stands between, because under `arbitrary_precision` serde_json's numbers can be written only as JSON.
struct Yaml<'n>(&'n Node<'n>);

impl Serialize for Yaml<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Node::Null => serializer.serialize_unit(),
            Node::Bool(value) => serializer.serialize_bool(*value),
            Node::Number(text) => match text.parse() {
                Ok(whole) => serializer.serialize_i128(whole),
                Err(_) => serializer.serialize_f64(text.parse().map_err(S::Error::custom)?),
            },
            Node::Text(text) => serializer.serialize_str(text),
            Node::List(items) => serializer.collect_seq(items.iter().map(Yaml)),
            Node::Object(members) => serializer.collect_map(members.iter().map(|(key, value)| (key, Yaml(value)))),
        }
    }
}
