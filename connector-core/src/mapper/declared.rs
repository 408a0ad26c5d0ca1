//! Mappings that are written in settings. Unlike code, they can tell what they read.

use super::{Mapper, Reads};
use crate::json::Node;
use crate::model::{Json, Traits};
use crate::splitter::Decimal;

/// What is known of a record beside its text.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) traits: &'a Traits,
    /// The pipeline's `format.decimal`.
    pub(crate) decimal: Option<Decimal>,
}

pub(crate) trait Language: Send + Sync + 'static {
    fn map(&self, record: Node<'_>, context: Context<'_>) -> Result<Json, String>;

    fn reads(&self) -> Reads;
}

/// A template or an expression.
pub struct Declared(pub(crate) Box<dyn Language>);

impl Declared {
    pub(crate) fn new(language: impl Language) -> Self {
        Self(Box::new(language))
    }
}

impl Mapper for Declared {
    fn map(&self, record: &Json) -> Result<Json, String> {
        let record = Node::parse(record.as_str()).map_err(|error| format!("the record cannot be read: {error}"))?;
        self.0.map(record, Context { traits: &Traits::default(), decimal: None })
    }

    fn declared(&self) -> Option<&Declared> {
        Some(self)
    }
}
