//! A field's `lookup`, ready for records.

use std::collections::HashMap;

use serde_json::Value;

use super::numbers::NumberStyle;
use crate::builtin::lookup::TableSpec;
use crate::json::Node;
use crate::splitter::Decimal;
use crate::{Error, Result};

pub(super) struct Codes {
    pub(super) entries: HashMap<String, Node<'static>>,
    /// The file that they were read from, unless they are written in the template.
    pub(super) file: Option<String>,
}

impl Codes {
    /// The keys in an error are relative to `lookup`. It opens no file: whoever wrote the settings may be a tenant.
    pub(super) fn parse(settings: &Value) -> Result<Self> {
        if let Some(table) = TableSpec::parse(settings)? {
            let (file, rows) = table.into_rows()?;
            let entries = rows.into_iter().map(|(code, value)| (code, value.into())).collect();
            return Ok(Self { entries, file: Some(file) });
        }
        if ["table", "key", "value"].iter().all(|key| settings.get(key).is_some()) {
            return Err(Error::setting("table", "write `$table`, to read the codes from a file"));
        }
        let written = settings.as_object().filter(|written| !written.is_empty());
        let shape = || Error::setting("", "give a table of codes and their values, such as { f: female }");
        let entries = written.ok_or_else(shape)?.iter().map(|(code, value)| (code.clone(), Node::constant(value)));
        Ok(Self { entries: entries.collect(), file: None })
    }

    /// Who wrote an entry. The pipeline's `format` is about its payloads, so only the field's `decimal` counts.
    pub(super) fn style(&self, entry: &Node<'_>, decimal: Option<Decimal>) -> NumberStyle {
        let Some((file, text)) = self.file.as_ref().zip(entry.scalar_text()) else { return NumberStyle::Program };
        let style = decimal.map_or(NumberStyle::Unknown { likely_comma: true }, NumberStyle::Person);
        if file.to_lowercase().ends_with(".xlsx") { style.or_number_cell(text) } else { style }
    }

    /// Why a code that it lacks fails the record.
    pub(super) fn unknown(&self) -> String {
        match &self.file {
            Some(file) => format!("is not a code in `{file}`; correct it, or add the code and load the file again"),
            None => "is not a code in `lookup`; correct it, or add the code".to_owned(),
        }
    }
}
