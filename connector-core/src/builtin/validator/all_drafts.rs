//! Schemas of every draft, judged by the jsonschema crate.

use jsonschema::Draft;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::schema::{CompiledSchema, Fault};
use super::survey::{Survey, key_at};
use crate::{Error, Result};

/// A long list can fail once for each item, and nearly all of those say the same.
const FAULTS_READ: usize = 100;

pub(super) struct AllDrafts(jsonschema::Validator);

impl CompiledSchema for AllDrafts {
    fn compile(schema: &Value, survey: &Survey) -> Result<Self> {
        let mut options = jsonschema::options().offline().should_validate_formats(true);
        if schema.get("$schema").is_none() {
            options = options.with_draft(if survey.needs_later_draft { Draft::Draft202012 } else { Draft::Draft7 });
        }
        // Before 2019-09 these two are not built in.
        let later_format = |name: &str| {
            let schema = serde_json::json!({ "format": name });
            let check = jsonschema::options().should_validate_formats(true).build(&schema).ok();
            move |text: &str| check.as_ref().is_some_and(|check| check.is_valid(&text.into()))
        };
        let options =
            options.with_format("uuid", later_format("uuid")).with_format("duration", later_format("duration"));
        options.should_ignore_unknown_formats(false).build(schema).map(Self).map_err(|error| {
            Error::setting(key_at(error.instance_path().as_str()), format!("this is not valid in a schema: {error}"))
        })
    }

    fn faults(&self, record: &Value) -> Vec<Fault> {
        if self.0.is_valid(record) {
            return Vec::new();
        }
        let fault = |error: jsonschema::ValidationError<'_>| match error.kind() {
            ValidationErrorKind::Required { property: Value::String(key) } => {
                Fault { pointer: error.instance_path().join(key).to_string(), message: "it is required".to_owned() }
            }
            _ => Fault { pointer: error.instance_path().to_string(), message: error.masked_with("it").to_string() },
        };
        self.0.iter_errors(record).take(FAULTS_READ).map(fault).collect()
    }
}
