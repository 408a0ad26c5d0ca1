//! Mappings written in JMESPath, as the Python connector's are.

mod functions;
mod numbers;
mod reads;
mod text;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use jpx_core::ast::Ast;
use jpx_core::interpreter::interpret;
use jpx_core::{ErrorReason, Runtime};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use numbers::Spellings;

use crate::error::nearest;
use crate::json::{Case, Node};
use crate::mapper::{Context, Language, Reads};
use crate::model::Json;
use crate::{Error, Result};

/// Serves every record that has no number too long for a float.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| functions::runtime(Arc::default()));

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// A JMESPath expression that gives an object, such as {national_id: id, name: first}.
    expression: String,
}

pub(super) struct JmesPath {
    expression: String,
    ast: Ast,
    reads: Reads,
}

impl JmesPath {
    pub(super) fn new(Settings { expression }: Settings) -> Result<Self> {
        let ast = jpx_core::parse(&expression).map_err(|error| {
            let at = format!("at character {} of the expression", error.offset + 1);
            Error::setting("expression", format!("this is not JMESPath: {} ({at})", plain(&error.reason)))
        })?;
        check(&ast, &expression)?;
        Ok(Self { expression, reads: reads::of(&ast), ast })
    }

    fn search(&self, record: &Value, runtime: &Runtime) -> Result<Value, String> {
        let mut context = jpx_core::Context::new(&self.expression, runtime);
        // jpx-core panics on a slice with a huge step.
        let outcome = catch_unwind(AssertUnwindSafe(|| interpret(record, &self.ast, &mut context)))
            .map_err(|_| "the expression cannot be evaluated; check its slices")?;
        outcome.map_err(|it| format!("the expression fails at character {}: {}", it.offset + 1, plain(&it.reason)))
    }
}

impl Language for JmesPath {
    fn reads(&self) -> Reads {
        self.reads.clone()
    }

    fn map(&self, mut record: Node<'_>, context: Context<'_>) -> Result<Json, String> {
        if Case::of(context.traits) == Case::Any {
            self.reads.paths.iter().for_each(|read| reads::respell(&mut record, &read.hops, &self.reads));
        }
        let (input, spellings) = Spellings::read(&record);
        let spellings = Arc::new(spellings);
        let own_runtime = spellings.any_too_long().then(|| functions::runtime(spellings.clone()));
        let runtime = own_runtime.as_ref().unwrap_or(&RUNTIME);
        let output = self.search(&input, runtime)?;
        match output.as_object() {
            None if !output.is_null() => return Err("the expression gives something other than an object".into()),
            Some(fields) if fields.values().any(|value| !value.is_null()) => {}
            _ => return Err("the expression finds nothing in the record; compare it with the record's keys".into()),
        }
        let traced = spellings.traced(&record).and_then(|input| self.search(&input, runtime).ok());
        Ok(spellings.restore(&output, traced.as_ref())?.to_json())
    }
}

/// jpx-core's reasons name types and positions, never values.
fn plain(reason: &ErrorReason) -> String {
    match reason {
        ErrorReason::Parse(message) => message.clone(),
        ErrorReason::Runtime(error) => error.to_string(),
        other => other.to_string(),
    }
}

/// Left to itself, jpx-core would find an unknown function only when a record reaches it, and round a long number.
fn check(ast: &Ast, expression: &str) -> Result<()> {
    let wrong = |message: String| Error::setting("expression", message);
    let parts: Vec<&Ast> = match ast {
        Ast::Literal { value, .. } if numbers::is_rounded(value, expression) => {
            let hint = "compare it as text, like to_string(id) == '123'";
            return Err(wrong(format!("a number of over 64 bits would lose digits here; {hint}")));
        }
        Ast::Function { name, .. } if RUNTIME.get_function(name).is_none() => {
            let mut known: Vec<&str> = RUNTIME.function_names().collect();
            known.sort_unstable();
            let near = nearest(name, known).unwrap_or_default();
            return Err(wrong(format!("there is no function `{name}`; the nearest is `{near}`")));
        }
        Ast::Function { args: parts, .. } | Ast::MultiList { elements: parts, .. } => parts.iter().collect(),
        Ast::MultiHash { elements, .. } => elements.iter().map(|pair| &pair.value).collect(),
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => vec![lhs, rhs],
        Ast::Expref { ast: node, .. }
        | Ast::Flatten { node, .. }
        | Ast::Not { node, .. }
        | Ast::ObjectValues { node, .. } => vec![node],
        _ => Vec::new(),
    };
    parts.into_iter().try_for_each(|part| check(part, expression))
}
