//! The form as it is shown: with what was typed, and each mistake beside its field.

use askama::Template;

use super::input::plain;
use super::layout::Section;
use super::values::fetches;
use super::{Control, Field, Form, Input, Mistake, Variant};
use crate::admin::fields::Fields;
use crate::admin::ui::words;

pub(in crate::admin) struct Filled<'a> {
    form: &'a Form,
    fields: &'a Fields,
    /// The fields of the saved pipeline, if there is one.
    saved: Option<&'a Fields>,
    pub(in crate::admin) mistakes: Vec<Placed<'a>>,
}

/// A mistake, with the field that it is about.
pub(in crate::admin) struct Placed<'a> {
    pub(in crate::admin) name: &'a str,
    pub(in crate::admin) label: &'a str,
    pub(in crate::admin) message: String,
}

impl<'a> Filled<'a> {
    pub(crate) fn new(form: &'a Form, fields: &'a Fields, saved: Option<&'a Fields>, mistakes: Vec<Mistake>) -> Self {
        let mut active = Vec::new();
        form.fields().for_each(|field| in_use(field, fields, &mut active));
        let place = |Mistake { key, message }| {
            let within = |field: &&&Field| {
                key.strip_prefix(&field.key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let field = active.iter().filter(within).max_by_key(|field| field.key.len());
            let rest = key[field.map_or(0, |field| field.key.len())..].trim_start_matches('.');
            let message = if rest.is_empty() || rest == "kind" { message } else { format!("`{rest}`: {message}") };
            let (name, label) = field.map_or(("", ""), |field| (&field.name, &field.label));
            Placed { name, label, message }
        };
        Self { form, fields, saved, mistakes: mistakes.into_iter().map(place).collect() }
    }

    pub(in crate::admin) fn sections(&self) -> impl Iterator<Item = (&Section, FieldList<'_>)> {
        self.form.sections.iter().map(|section| (section, self.list(&section.fields)))
    }

    fn list<'s>(&'s self, fields: &'s [Field]) -> FieldList<'s> {
        let (prominent, more) =
            fields.iter().map(|field| Shown { field, form: self }).partition(|it| it.field.prominent);
        FieldList { prominent, more }
    }
}

/// The field and those below it, less the ones of kinds that are not chosen.
fn in_use<'a>(field: &'a Field, fields: &Fields, found: &mut Vec<&'a Field>) {
    found.push(field);
    let inner: &[Field] = match &field.control {
        Control::Group(inner) => inner,
        Control::Fetching(inner) if fetches(fields) => inner,
        Control::Choice(variants) => {
            variants.iter().find(|it| it.id == fields.get(&field.name)).map_or(&[], |it| &it.fields)
        }
        Control::Input(_) | Control::Fetching(_) => &[],
    };
    inner.iter().for_each(|field| in_use(field, fields, found));
}

#[derive(Template)]
#[template(path = "form/list.html")]
pub(in crate::admin) struct FieldList<'a> {
    prominent: Vec<Shown<'a>>,
    more: Vec<Shown<'a>>,
}

impl FieldList<'_> {
    fn unfolded(&self) -> bool {
        self.more.iter().any(Shown::has_mistake)
    }

    /// The labels of the folded fields that are set, so that nothing hides there.
    fn set_in_more(&self) -> String {
        self.more.iter().filter(|it| it.is_set()).map(|it| it.field.label.as_str()).collect::<Vec<_>>().join(", ")
    }
}

#[derive(Template)]
#[template(path = "form/field.html")]
struct Shown<'a> {
    field: &'a Field,
    form: &'a Filled<'a>,
}

impl Shown<'_> {
    fn value(&self) -> &str {
        self.form.fields.get(&self.field.name)
    }

    fn mistakes(&self) -> Vec<&str> {
        self.form.mistakes.iter().filter(|it| it.name == self.field.name).map(|it| it.message.as_str()).collect()
    }

    fn with_inner(&self) -> Vec<&Field> {
        let mut found = Vec::new();
        in_use(self.field, self.form.fields, &mut found);
        found
    }

    fn has_mistake(&self) -> bool {
        self.with_inner().iter().any(|field| self.form.mistakes.iter().any(|it| it.name == field.name))
    }

    fn is_set(&self) -> bool {
        self.with_inner().into_iter().any(|field| {
            let shown = Shown { field, form: self.form };
            let value = shown.value();
            !(value.is_empty() || value == field.default || value.starts_with('(')) || !shown.stored_secret().is_empty()
        })
    }

    fn is_chosen(&self, variants: &[Variant], variant: &Variant) -> bool {
        self.value() == variant.id || self.value().is_empty() && variants[0].id == variant.id
    }

    fn is_fixed(&self) -> bool {
        self.form.saved.is_some() && ["slug", "tenant", "id"].contains(&self.field.name.as_str())
    }

    fn stored_secret(&self) -> &str {
        self.form.saved.map_or("", |saved| saved.get(&format!("{}~stored", self.field.name)))
    }

    fn secret_as(&self) -> &str {
        self.form.fields.get(&format!("{}~as", self.field.name))
    }

    /// Each option's text, and whether it is picked.
    fn options(&self, options: &[serde_json::Value]) -> Vec<(String, bool)> {
        let picked = self.form.fields.all(&self.field.name);
        options.iter().map(plain).map(|option| (option.clone(), picked.contains(&option))).collect()
    }

    fn rows(&self, least: &usize) -> usize {
        self.value().lines().count().clamp(*least, 24)
    }
}
