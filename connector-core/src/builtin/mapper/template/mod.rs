//! The template language: compiled once into [`Template`], then rendered for each record.

mod casing;
mod clean;
mod codes;
mod compile;
mod convert;
mod dates;
mod numbers;
mod pattern;
mod reads;
mod render;
mod selector;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use clean::Cleaning;
use codes::Codes;
use convert::Type;
use selector::Selector;

use crate::Result;
use crate::json::Node;
use crate::mapper::{Context, Language, Reads};
use crate::model::Json;
use crate::plugin::BuildContext;
use crate::splitter::Decimal;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The record to send, with a path such as $.first_name wherever a value from the source belongs.
    template: Value,
}

enum Template {
    /// JSON text.
    Constant(String),
    /// Each key is JSON text, with its colon.
    Object(Vec<(String, Template)>),
    List(Vec<Template>),
    Field(Box<Field>),
}

/// A value that comes from the record.
struct Field {
    /// Its place in the output, such as `members[].age`. Empty for the whole record.
    name: String,
    source: Source,
    when_missing: Missing,
    /// Its source may lack the column.
    is_optional: bool,
    split: Option<String>,
    cleaning: Option<Cleaning>,
    lookup: Option<Codes>,
    declared: Option<Type>,
    decimal: Option<Decimal>,
}

enum Source {
    Path(Selector),
    Each { list: Selector, item: Template },
    Join { parts: Template, separator: String },
}

/// What to do when a value is absent, null or empty text.
enum Missing {
    Keep,
    Fail,
    /// JSON text.
    Default(String),
}

impl Template {
    fn reads_record(&self) -> bool {
        match self {
            Self::Constant(_) => false,
            Self::Object(members) => members.iter().any(|(_, member)| member.reads_record()),
            Self::List(items) => items.iter().any(Self::reads_record),
            Self::Field(_) => true,
        }
    }
}

pub(super) struct TemplateMapper {
    template: Template,
    reads_record: bool,
    most_bytes: usize,
}

impl TemplateMapper {
    pub(super) fn new(settings: Settings, context: &BuildContext) -> Result<Self> {
        let template = compile::whole(&settings.template)?;
        Ok(Self { reads_record: template.reads_record(), template, most_bytes: context.limits().record_bytes })
    }
}

impl Language for TemplateMapper {
    fn reads(&self) -> Reads {
        reads::of(&self.template)
    }

    fn map(&self, record: Node<'_>, context: Context<'_>) -> Result<Json, String> {
        render::whole(self, &record, context)
    }
}
