//! From a stored record to what is sent: redacted, annotated, mapped and validated.

use std::sync::Arc;

use super::Connector;
use super::guard::contained;
use crate::error::Problems;
use crate::json::{Node, Path};
use crate::model::{Category, Json, PipelineSpec};
use crate::plugin::BuildContext;
use crate::validator::{self, Validator};
use crate::{Mapper, Pipeline, Result};

/// Why a record cannot be sent as the pipeline stands.
pub(super) type Unfit = (Category, String);

pub(super) struct Shaper {
    annotations: Vec<(String, Node<'static>)>,
    mapper: Option<Arc<dyn Mapper>>,
    validator: Option<Arc<dyn Validator>>,
}

impl Shaper {
    /// The version that the mapper itself claims.
    pub(super) fn version(&self) -> Option<u32> {
        self.mapper.as_ref().and_then(|mapper| mapper.version())
    }

    /// The record as it would be sent: an object, on one line.
    pub(super) fn shape(&self, content: &[u8], redactions: &[Path]) -> Result<Json, Unfit> {
        let mapped = self.map(content, redactions)?;
        if let Some(validator) = &self.validator {
            contained(|| validator.validate(&mapped))
                .unwrap_or_else(|| Err("the validator panicked".to_owned()))
                .map_err(|reason| (Category::Validation, reason))?;
        }
        Ok(mapped)
    }

    pub(super) fn map(&self, content: &[u8], redactions: &[Path]) -> Result<Json, Unfit> {
        let mut record = self.input(content, redactions).map_err(|reason| (Category::Permanent, reason))?;
        let misconfigured = |reason: String| (Category::Configuration, reason);
        if let Some(mapper) = &self.mapper {
            record = contained(|| mapper.map(&record))
                .unwrap_or_else(|| Err("the mapper panicked".to_owned()))
                .map_err(misconfigured)?;
        }
        let text = record.as_str();
        if text.starts_with('{') && memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_none() {
            return Ok(record);
        }
        match Node::parse(text) {
            Ok(object @ Node::Object(_)) => Ok(object.to_json()),
            Ok(other) => Err(misconfigured(format!("the mapping gave {}; it must give an object", other.describe()))),
            Err(error) => Err(misconfigured(format!("the mapping's result cannot be used: {error}"))),
        }
    }

    fn input(&self, content: &[u8], redactions: &[Path]) -> Result<Json, String> {
        let damaged = |error: &dyn std::fmt::Display| format!("the stored record cannot be read ({error}); correct it");
        let text = std::str::from_utf8(content).map_err(|error| damaged(&error))?;
        if redactions.is_empty() && self.annotations.is_empty() {
            return Ok(Json::from_valid(text.to_owned()));
        }
        let mut record = Node::parse(text).map_err(|error| damaged(&error))?;
        if !redactions.is_empty() {
            record.drop_shadowed();
            Path::remove_all(redactions, &mut record);
        }
        for (key, value) in &self.annotations {
            if record.member(key).is_none() {
                record.set(key.as_str(), value.clone());
            }
        }
        Ok(record.to_json())
    }
}

impl Connector {
    pub(super) async fn shaper(
        &self,
        spec: &PipelineSpec,
        in_code: Option<&Arc<dyn Pipeline>>,
        context: &BuildContext,
    ) -> Result<Shaper> {
        let mut problems = Problems::default();
        let mut mapper = in_code.and_then(|pipeline| pipeline.mapper());
        if let (None, Some(mapping)) = (&mapper, &spec.mapping) {
            let built = self.mapping_definition(spec.tenant_name(), mapping).await.and_then(|definition| {
                self.shared.plugins.mappers.build(&definition.kind, &definition.settings, context)
            });
            mapper = problems.take(built.map_err(|error| error.under("mapping")))?;
        }
        let mut validator = in_code.and_then(|pipeline| pipeline.validator());
        if let (None, Some(schema)) = (&validator, &spec.schema) {
            validator = problems.take(validator::for_schema(schema).map_err(|error| error.under("schema")))?;
        }
        problems.finish()?;
        let annotations = spec.row_annotations.iter().map(|(key, value)| (key.clone(), value.into())).collect();
        Ok(Shaper { annotations, mapper, validator })
    }
}
