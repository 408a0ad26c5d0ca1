//! Draft 6 and 7 schemas, judged by valico.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use url::Url;
use valico::json_schema::Scope;

use super::schema::{CompiledSchema, Fault};
use super::survey::Survey;
use crate::{Error, Result};

pub(super) struct Draft7 {
    /// A scope is not `Sync`. One pipeline validates on one thread at a time, so the lock is rarely contended.
    scope: Mutex<Scope>,
    id: Url,
}

impl CompiledSchema for Draft7 {
    fn compile(schema: &Value, survey: &Survey) -> Result<Self> {
        if let Some(key) = &survey.beyond_valico {
            let hint = "build it with connector-core's `jsonschema` feature";
            return Err(Error::setting(key, format!("this program's validator would misjudge this; {hint}")));
        }
        let mut scope = Scope::new();
        let wrong = |error| Error::setting("", format!("this is not a valid schema: {error}"));
        let id = scope.compile(schema.clone(), false).map_err(wrong)?;
        Ok(Self { scope: Mutex::new(scope), id })
    }

    fn faults(&self, record: &Value) -> Vec<Fault> {
        let scope = self.scope.lock().unwrap_or_else(PoisonError::into_inner);
        // Left to itself, valico passes whatever stands under a reference that it cannot follow.
        let state = scope.resolve(&self.id).map(|schema| schema.validate(record));
        let Some(state) = state.filter(|state| state.missing.is_empty()) else {
            let message = "a `$ref` in the schema cannot be followed; use one like #/definitions/name".to_owned();
            return vec![Fault { pointer: String::new(), message }];
        };
        let faults = state.errors.iter().map(|error| {
            let message = match (error.get_code(), error.get_detail()) {
                ("required", _) => "it is required".to_owned(),
                // Other details may quote the value.
                ("wrong_type" | "properties", Some(detail)) => detail.to_owned(),
                (keyword, _) => format!("it fails the schema's `{keyword}`"),
            };
            Fault { pointer: error.get_path().to_owned(), message }
        });
        faults.collect()
    }
}
