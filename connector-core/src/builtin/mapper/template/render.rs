//! Writes a template's output for one record, straight into text. What turns out to be absent is cut off again.

use std::collections::HashMap;
use std::fmt::Display;

use super::numbers::NumberStyle;
use super::selector::{Arity, Scope};
use super::{Field, Missing, Selector, Source, Template, TemplateMapper, Type};
use crate::json::{Case, Node, write_string};
use crate::mapper::Context;
use crate::model::{Columns, Json, Typed};

pub(super) fn whole(mapper: &TemplateMapper, record: &Node<'_>, context: Context<'_>) -> Result<Json, String> {
    let Context { traits, decimal } = context;
    let likely_comma = traits.columns == Some(Columns::Semicolons);
    let mut writer = Writer {
        out: Vec::with_capacity(640),
        matches: 0,
        most_bytes: mapper.most_bytes,
        style: decimal.map_or(NumberStyle::Unknown { likely_comma }, NumberStyle::Person),
        is_untyped: traits.is_untyped,
        typed: traits.typed.iter().filter_map(|(name, typed)| Some((record.member(name)?.address(), *typed))).collect(),
    };
    writer.template(&mapper.template, &Scope { node: record, parent: None, case: Case::of(traits) })?;
    let text = String::from_utf8(writer.out).expect("JSON made of strings is UTF-8");
    if text == "{}" || (mapper.reads_record && writer.matches == 0) {
        return Err("the template finds nothing in the record; compare its paths with the record's keys".into());
    }
    if !text.starts_with('{') {
        return Err("the template gives something other than an object; a mapped record must be one".into());
    }
    Ok(Json::from_valid(text))
}

/// Whether a value was written, or why the record fails.
type Written = Result<bool, String>;

struct Writer {
    out: Vec<u8>,
    /// How many paths have found a value.
    matches: usize,
    most_bytes: usize,
    /// Who wrote the record's text.
    style: NumberStyle,
    /// By address, the cells that nobody wrote as text.
    typed: HashMap<usize, Typed>,
    is_untyped: bool,
}

impl Field {
    fn fails(&self, reason: impl Display) -> String {
        let name = if self.name.is_empty() { "template" } else { &self.name };
        format!("`{name}`: {reason}")
    }

    /// The same, for a reason that goes on from the name of the value.
    fn value_fails(&self, reason: impl Display) -> String {
        match &self.source {
            Source::Path(path) | Source::Each { list: path, .. } => {
                self.fails(format_args!("the value at `{path}` {reason}"))
            }
            Source::Join { .. } => self.fails(format_args!("the joined text {reason}")),
        }
    }

    fn text_of<'n>(&self, value: &'n Node<'_>) -> Result<&'n str, String> {
        let hint = "where text or a number is needed; point at one of its parts, or use `$each`";
        value.scalar_text().ok_or_else(|| self.value_fails(format_args!("is {}, {hint}", value.describe())))
    }

    fn is_missing(&self, value: &Node<'_>) -> bool {
        match value {
            Node::Null => true,
            Node::Text(text) => text.is_empty() && !self.lookup.as_ref().is_some_and(|it| it.entries.contains_key("")),
            _ => false,
        }
    }
}

impl Writer {
    fn template(&mut self, template: &Template, scope: &Scope<'_, '_>) -> Written {
        let start = self.out.len();
        let any = match template {
            Template::Constant(text) => self.raw(text),
            Template::Field(field) => self.field(field, scope)?,
            Template::List(items) => self.sequence(*b"[]", items, |writer, item| writer.template(item, scope))?,
            Template::Object(members) => self.sequence(*b"{}", members, |writer, (key, member)| {
                writer.raw(key);
                writer.template(member, scope)
            })?,
        };
        if !any {
            self.out.truncate(start);
        }
        if self.out.len() > self.most_bytes {
            return Err(format!("the mapped record is over the limit of {} bytes; map less of it", self.most_bytes));
        }
        Ok(any)
    }

    /// Writes the parts that are present between brackets, and says whether there were any.
    fn sequence<T>(
        &mut self,
        [open, close]: [u8; 2],
        parts: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Written,
    ) -> Written {
        self.out.push(open);
        let mut any = false;
        for part in parts {
            let start = self.out.len();
            if any {
                self.out.push(b',');
            }
            if write(self, part)? {
                any = true;
            } else {
                self.out.truncate(start);
            }
        }
        self.out.push(close);
        Ok(any)
    }

    fn field(&mut self, field: &Field, scope: &Scope<'_, '_>) -> Written {
        match &field.source {
            Source::Path(path) if path.arity == Arity::One => self.value(field, path.first(scope)),
            Source::Path(path) => match (path.all(scope).as_slice(), path.arity) {
                ([], _) => self.value(field, None),
                ([only], Arity::LookUp) => self.value(field, Some(only)),
                (_, Arity::LookUp) => Err(field.fails(format_args!(
                    "`{path}` finds several values; narrow its filter, or collect them with `$each`"
                ))),
                (found, _) => self.sequence(*b"[]", found, |writer, value| writer.value(field, Some(value))),
            },
            Source::Each { list, item } => self.each(field, list, item, scope),
            Source::Join { parts, separator } => self.join(field, parts, separator, scope),
        }
    }

    fn each(&mut self, field: &Field, list: &Selector, item: &Template, scope: &Scope<'_, '_>) -> Written {
        let items = match (list.arity, list.first(scope)) {
            (Arity::One, Some(list @ (Node::List(_) | Node::Object(_)))) => list.repeats().iter().collect(),
            (Arity::One, Some(other)) if !field.is_missing(other) => {
                return Err(field.value_fails(format_args!("is {}, and `$each` needs a list", other.describe())));
            }
            (Arity::One, missing) => return self.value(field, missing.map(|_| &Node::Null)),
            (_, None) => return self.value(field, None),
            (_, Some(_)) => list.all(scope),
        };
        self.matches += 1;
        self.sequence(*b"[]", items, |writer, node| {
            let present = writer.template(item, &Scope { node, parent: Some(scope), ..*scope })?;
            // Leaving it out would drop a member of a household without a word.
            if !present && matches!(item, Template::Object(_)) {
                let hint = "inside `$each`, `$` is the item and `$parent` is what holds the list";
                return Err(field.fails(format_args!("the template finds nothing in an item of `{list}`; {hint}")));
            }
            Ok(present)
        })?;
        Ok(true)
    }

    /// Writes the joined text. It is absent if the record gives none of the parts.
    fn join(&mut self, field: &Field, parts: &Template, separator: &str, scope: &Scope<'_, '_>) -> Written {
        let parts = if let Template::List(parts) = parts { parts } else { std::slice::from_ref(parts) };
        let mut pieces = Vec::new();
        let mut from_record = false;
        for part in parts {
            let start = self.out.len();
            if !self.template(part, scope)? {
                continue;
            }
            let text = self.take_from(start);
            let value = Node::parse(&text).map_err(|error| field.fails(error))?;
            let items = if let Node::List(items) = &value { items } else { std::slice::from_ref(&value) };
            for item in items.iter().filter(|item| **item != Node::Null && item.scalar_text() != Some("")) {
                let wrong = || field.fails(format_args!("a part is {}, which cannot be joined", item.describe()));
                pieces.push(item.scalar_text().ok_or_else(wrong)?.to_owned());
                from_record |= part.reads_record();
            }
        }
        self.value(field, from_record.then(|| Node::from(pieces.join(separator))).as_ref())
    }

    fn value(&mut self, field: &Field, value: Option<&Node<'_>>) -> Written {
        self.matches += usize::from(value.is_some() && !matches!(field.source, Source::Join { .. }));
        if value.is_none_or(|value| field.is_missing(value)) {
            match &field.when_missing {
                Missing::Keep => {}
                Missing::Default(text) => return Ok(self.raw(text)),
                Missing::Fail => return Err(field.value_fails("is required, but is absent, null or empty")),
            }
        }
        let Some(value) = value else { return Ok(false) };
        let by_person = field.decimal.map_or(self.style, NumberStyle::Person);
        let style = match value {
            Node::Number(_) => NumberStyle::Program,
            _ if let Some(typed) = self.typed.get(&value.address()) => NumberStyle::Cell(*typed),
            Node::Text(text) if self.is_untyped => by_person.or_number_cell(text),
            _ => by_person,
        };
        let Some(separator) = field.split.as_deref().filter(|_| *value != Node::Null) else {
            return self.piece(field, value, style);
        };
        let pieces = field.text_of(value)?.split(separator).map(str::trim).filter(|piece| !piece.is_empty());
        let start = self.out.len();
        let any =
            self.sequence(*b"[]", pieces, |writer, piece| writer.piece(field, &Node::Text(piece.into()), style))?;
        if any || matches!(field.when_missing, Missing::Keep) {
            return Ok(true);
        }
        self.out.truncate(start);
        self.emptied(field, "in every piece")
    }

    /// Cleans a value, looks it up, converts it and writes it.
    fn piece(&mut self, field: &Field, value: &Node<'_>, style: NumberStyle) -> Written {
        let Some(cleaning) = field.cleaning.as_ref().filter(|_| *value != Node::Null) else {
            return self.look_up(field, value, style);
        };
        let text =
            cleaning.apply(field.text_of(value)?, self.most_bytes).map_err(|reason| field.value_fails(reason))?;
        let clean = Node::Text(text);
        if field.is_missing(&clean) {
            self.emptied_piece(field, "once it is cleaned")
        } else {
            self.look_up(field, &clean, style)
        }
    }

    fn look_up(&mut self, field: &Field, value: &Node<'_>, style: NumberStyle) -> Written {
        let Some(codes) = field.lookup.as_ref().filter(|_| !field.is_missing(value)) else {
            return self.convert(field, value, style);
        };
        let entry = codes.entries.get(field.text_of(value)?).ok_or_else(|| field.value_fails(codes.unknown()))?;
        // An entry in the template is as its author meant it, but an empty cell may be a gap.
        if codes.file.is_some() && entry.scalar_text() == Some("") {
            return self.emptied_piece(field, "in its table");
        }
        let converted = self.convert(field, entry, codes.style(entry, field.decimal));
        converted
            .map_err(|reason| reason.replace("`format.decimal`, or the field's `decimal`,", "the field's `decimal`"))
    }

    fn emptied_piece(&mut self, field: &Field, when: &str) -> Written {
        if field.split.is_some() { Ok(false) } else { self.emptied(field, when) }
    }

    /// Writes a value that has become empty text as if it had arrived so.
    fn emptied(&mut self, field: &Field, when: &str) -> Written {
        match &field.when_missing {
            Missing::Keep => self.convert(field, &Node::Text("".into()), NumberStyle::Program),
            Missing::Default(text) => Ok(self.raw(text)),
            Missing::Fail => Err(field.value_fails(format_args!("is required, but is empty {when}"))),
        }
    }

    fn convert(&mut self, field: &Field, value: &Node<'_>, style: NumberStyle) -> Written {
        match (&field.declared, value) {
            (None, _) | (_, Node::Null) => self.node(value),
            // An empty cell has no value of any type but text.
            (Some(declared), Node::Text(text)) if text.is_empty() && !matches!(declared, Type::String) => {
                self.node(&Node::Null)
            }
            (Some(declared), _) => {
                self.node(&declared.convert(field.text_of(value)?, style).map_err(|reason| field.value_fails(reason))?)
            }
        }
    }

    fn node(&mut self, value: &Node<'_>) -> Written {
        match value {
            Node::Text(text) => {
                write_string(&mut self.out, text);
                Ok(true)
            }
            Node::List(_) | Node::Object(_) => Ok(self.raw(value.to_json().as_str())),
            scalar => Ok(self.raw(scalar.scalar_text().unwrap_or("null"))),
        }
    }

    fn raw(&mut self, json: &str) -> bool {
        self.out.extend_from_slice(json.as_bytes());
        true
    }

    fn take_from(&mut self, start: usize) -> String {
        String::from_utf8(self.out.split_off(start)).expect("JSON made of strings is UTF-8")
    }
}
