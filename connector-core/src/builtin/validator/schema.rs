//! Validation against a JSON Schema, whichever crate compiles it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::survey::Survey;
use crate::Result;
use crate::model::Json;
use crate::validator::Validator;

/// Enough to fix a record in one go, while records with the same faults still share one reason.
const FAULTS_SHOWN: usize = 5;

/// One way in which a record misses its schema.
pub(super) struct Fault {
    /// The JSON Pointer of the value.
    pub(super) pointer: String,
    /// Holds none of the record's values.
    pub(super) message: String,
}

/// A compiled schema.
pub(super) trait CompiledSchema: Sized + Send + Sync + 'static {
    fn compile(schema: &Value, survey: &Survey) -> Result<Self>;

    /// Empty if the record is valid.
    fn faults(&self, record: &Value) -> Vec<Fault>;
}

pub(super) fn validator<C: CompiledSchema>(schema: &Value) -> Result<Arc<dyn Validator>> {
    Ok(Arc::new(Schema(C::compile(schema, &Survey::of(schema)?)?)))
}

struct Schema<C>(C);

impl<C: CompiledSchema> Validator for Schema<C> {
    fn validate(&self, record: &Json) -> Result<(), String> {
        let record = record.parse().map_err(|error| format!("the schema cannot be checked on it: {error}"))?;
        let faults = self.0.faults(&record);
        if faults.is_empty() {
            return Ok(());
        }
        let lines: BTreeSet<String> =
            faults.iter().map(|fault| format!("{}: {}", field_name(&fault.pointer, &record), fault.message)).collect();
        let more = if lines.len() > FAULTS_SHOWN { "; and more" } else { "" };
        Err(lines.into_iter().take(FAULTS_SHOWN).collect::<Vec<_>>().join("; ") + more)
    }
}

/// `/members/3/age` as `members[].age`, the way that a mapping names it.
fn field_name(pointer: &str, record: &Value) -> String {
    let mut name = String::new();
    let mut value = record;
    for step in pointer.split('/').skip(1) {
        if value.is_array() {
            name += "[]";
            value = &value[step.parse().unwrap_or(usize::MAX)];
        } else {
            let key = step.replace("~1", "/").replace("~0", "~");
            value = &value[&key];
            name = if name.is_empty() { key } else { format!("{name}.{key}") };
        }
    }
    if name.is_empty() { "the record".to_owned() } else { format!("`{name}`") }
}
