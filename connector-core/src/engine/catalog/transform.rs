//! From a stored record to what is sent: redacted, annotated, mapped and validated.

use std::sync::Arc;

use super::Catalog;
use crate::engine::access::Caller;
use crate::engine::base::to_text;
use crate::error::Problems;
use crate::json::{Case, Node, Path};
use crate::mapper::{Context, Filters, Reads, Watch};
use crate::model::{Category, Json, MappingSpec, PipelineSpec, Provenance, Traits};
use crate::plugin::BuildContext;
use crate::splitter::Notation;
use crate::task::contained;
use crate::trees::await_turn;
use crate::validator::Validator;
use crate::{Mapper, Pipeline, Result};

/// Why a record cannot be sent as the pipeline stands.
pub(crate) type TransformError = (Category, String);

pub(crate) struct Transformer {
    notation: Notation,
    annotations: Vec<(String, Node<'static>)>,
    mapper: Option<Arc<dyn Mapper>>,
    /// What the mapper reads from the source, if it can tell.
    reads: Option<Reads>,
    validator: Option<Arc<dyn Validator>>,
    pub(crate) filters: Filters,
    withdrawal: Option<Box<Self>>,
    provenance_as: Option<String>,
}

impl Transformer {
    fn new(spec: &PipelineSpec, mapper: Option<Arc<dyn Mapper>>) -> Self {
        let annotations =
            spec.row_annotations.iter().map(|(key, value)| (key.clone(), Node::constant(value))).collect();
        let reads = mapper.as_ref().and_then(|mapper| mapper.declared()).map(|declared| declared.0.reads());
        let reads =
            reads.map(|reads| reads.without(|key| spec.row_annotations.keys().any(|own| Case::Any.matches(key, own))));
        let notation = Notation::of(spec.format.as_ref());
        Self {
            notation,
            annotations,
            mapper,
            reads,
            validator: None,
            filters: Filters::default(),
            withdrawal: None,
            provenance_as: spec.delivery.provenance_as.clone(),
        }
    }

    /// What reshapes the content of a withdrawn id. No schema applies to that.
    pub(crate) fn withdrawal(&self) -> Option<&Self> {
        self.withdrawal.as_deref()
    }

    /// The version that the mapper itself claims.
    pub(crate) fn version(&self) -> Option<u32> {
        self.mapper.as_ref().and_then(|mapper| mapper.version())
    }

    /// `None` if there is no filter, and the mapper cannot tell what it reads.
    pub(crate) fn watch(&self) -> Option<Watch> {
        self.filters.with_reads(self.reads.clone()).map(Watch::new)
    }

    /// The record as it would be sent: an object, on one line.
    pub(crate) fn transform(&self, text: &[u8], traits: &Traits, redactions: &[Path]) -> Result<Json, TransformError> {
        // A host's mapper and a validator build trees of their own.
        await_turn(text);
        let mapped = self.map(text, traits, redactions)?;
        if let Some(validator) = &self.validator {
            contained(|| validator.validate(&mapped))
                .unwrap_or_else(|| Err("the validator panicked".to_owned()))
                .map_err(|reason| (Category::Validation, reason))?;
        }
        Ok(mapped)
    }

    /// The last step before a call, for a pipeline that sends provenance along.
    pub(crate) fn with_provenance(&self, mapped: Json, provenance: &Provenance) -> Result<Json, TransformError> {
        let Some(key) = &self.provenance_as else { return Ok(mapped) };
        let provenance = to_text(provenance);
        let mut record = Node::parse(mapped.as_str()).map_err(damaged)?;
        if record.member(key).is_some() {
            return Err(misconfigured(format!(
                "the record has a field `{key}` of its own; choose another `provenance_as`"
            )));
        }
        record.set(key.as_str(), Node::parse(&provenance).map_err(damaged)?);
        Ok(record.to_json())
    }

    pub(crate) fn map(&self, content: &[u8], traits: &Traits, redactions: &[Path]) -> Result<Json, TransformError> {
        let text = str::from_utf8(content).map_err(damaged)?;
        let as_json = || match redactions.is_empty() && self.annotations.is_empty() && !self.notation.touches(traits) {
            true => Ok(Json::from_valid(text.to_owned())),
            false => self.input(text, traits, redactions).map(|record| record.to_json()),
        };
        let mapped = match self.mapper.as_ref().map(|mapper| (mapper, mapper.declared())) {
            None => Some(Ok(as_json()?)),
            Some((_, Some(declared))) => {
                let record = self.input(text, traits, redactions)?;
                contained(|| declared.0.map(record, Context { traits, decimal: self.notation.decimal }))
            }
            Some((mapper, None)) => as_json().map(|record| contained(|| mapper.map(&record)))?,
        };
        let record = mapped.unwrap_or_else(|| Err("the mapper panicked".to_owned())).map_err(misconfigured)?;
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

    fn input<'a>(&'a self, text: &'a str, traits: &Traits, redactions: &[Path]) -> Result<Node<'a>, TransformError> {
        let mut record = Node::parse(text).map_err(damaged)?;
        let case = Case::of(traits);
        // This comes first, since a column that a decision takes out is no slip.
        self.reads.iter().try_for_each(|reads| reads.require_columns(&record, traits)).map_err(misconfigured)?;
        Path::remove_all(redactions, case, &mut record);
        self.notation.blank(&mut record, traits);
        for (key, value) in &self.annotations {
            if record.member(key).is_none() {
                record.set(key.as_str(), record.member_in(case, key).unwrap_or(value).clone());
            }
        }
        Ok(record)
    }
}

fn damaged(error: impl std::fmt::Display) -> TransformError {
    (Category::Permanent, format!("the stored record cannot be read ({error}); correct it"))
}

fn misconfigured(reason: String) -> TransformError {
    (Category::Configuration, reason)
}

impl Catalog {
    /// What these settings of a stored pipeline make of its records. It needs none of its secrets.
    pub(crate) async fn bare_transformer(&self, spec: &PipelineSpec) -> Result<Transformer> {
        self.transformer(spec, self.in_code.get(&spec.slug), &self.build_context(spec, &Caller::PROGRAM)).await
    }

    pub(crate) async fn transformer(
        &self,
        spec: &PipelineSpec,
        in_code: Option<&Arc<dyn Pipeline>>,
        context: &BuildContext,
    ) -> Result<Transformer> {
        let mut problems = Problems::default();
        let mut mapper = in_code.and_then(|pipeline| pipeline.mapper());
        if let (None, Some(mapping)) = (&mapper, &spec.mapping) {
            mapper =
                problems.take(self.mapper(spec, mapping, context).await.map_err(|error| error.under("mapping")))?;
        }
        let mut withdrawal = None;
        if let Some(settings) = &spec.withdrawal {
            let built = self.mapper(spec, &settings.mapping, context).await;
            let built = problems.take(built.map_err(|error| error.under("withdrawal.mapping")))?;
            withdrawal = Some(Transformer::new(spec, built).into());
        }
        let mut validator = in_code.and_then(|pipeline| pipeline.validator());
        if let (None, Some(schema)) = (&validator, &spec.schema) {
            validator = problems.take(self.plugins.validator(schema).map_err(|error| error.under("schema")))?;
        }
        problems.finish()?;
        // The reader has the same, and reports a wrong one.
        let filters = Filters::new(spec).unwrap_or_default();
        Ok(Transformer { validator, filters, withdrawal, ..Transformer::new(spec, mapper) })
    }

    async fn mapper(
        &self,
        spec: &PipelineSpec,
        mapping: &MappingSpec,
        context: &BuildContext,
    ) -> Result<Arc<dyn Mapper>> {
        let definition = self.mapping_definition(spec.tenant_name(), mapping).await?;
        self.plugins.mappers.build(&definition.kind, &definition.settings, context)
    }
}
