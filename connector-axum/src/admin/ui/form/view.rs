//! The form as it is shown: with what was typed, and each mistake beside its field.

use askama::Template;

use super::input::plain;
use super::layout::Section;
use super::placing::in_use;
use super::{Control, Field, Form, Input, Variant};
use crate::admin::fields::Fields;
use crate::admin::ui::refusal::Refusal;
use crate::admin::ui::words;

pub(in crate::admin) struct Filled<'a> {
    form: &'a Form,
    fields: &'a Fields,
    /// The fields of the saved pipeline, if there is one.
    saved: Option<&'a Fields>,
    refusal: Option<&'a Refusal>,
}

impl<'a> Filled<'a> {
    pub(in crate::admin::ui) fn new(
        form: &'a Form,
        fields: &'a Fields,
        saved: Option<&'a Fields>,
        refusal: Option<&'a Refusal>,
    ) -> Self {
        Self { form, fields, saved, refusal }
    }

    pub(in crate::admin) fn sections(&self) -> impl Iterator<Item = (&Section, FieldList<'_>)> {
        self.form.sections.iter().map(|section| (section, self.list(&section.fields)))
    }

    fn list<'s>(&'s self, fields: &'s [Field]) -> FieldList<'s> {
        // A new pipeline always starts paused.
        let offered = fields.iter().filter(|field| self.saved.is_some() || field.key != "paused");
        let (prominent, more) = offered.map(|field| Shown { field, form: self }).partition(|it| it.field.prominent);
        FieldList { prominent, more }
    }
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
        self.form.refusal.map(|refusal| refusal.beside(&self.field.name)).unwrap_or_default()
    }

    fn with_inner(&self) -> Vec<&Field> {
        let mut found = Vec::new();
        in_use(self.field, self.form.fields, &mut found);
        found
    }

    fn has_mistake(&self) -> bool {
        self.with_inner().into_iter().any(|field| !Shown { field, form: self.form }.mistakes().is_empty())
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
