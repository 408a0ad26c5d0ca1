//! The pipeline form. It is made from the JSON Schemas of the settings, so a host's own kinds get their fields too.

mod input;
mod labels;
mod layout;
mod placing;
mod schema;
mod values;
mod view;

use input::Input;

pub(super) use layout::Form;
pub(super) use values::Mistake;
pub(super) use view::Filled;

struct Field {
    /// Its name in the form. This holds the kinds above it, since the fields of every kind are on the page.
    name: String,
    /// Its dotted key in the pipeline's settings.
    key: String,
    label: String,
    help: String,
    /// What applies when it is left empty.
    default: String,
    required: bool,
    /// It stands in plain sight, not under "More settings".
    prominent: bool,
    control: Control,
}

enum Control {
    Input(Input),
    Group(Vec<Field>),
    /// Fields that apply only while the transport is one that fetches.
    Fetching(Vec<Field>),
    Choice(Vec<Variant>),
}

/// One of the things that a choice offers.
struct Variant {
    /// The value of its radio button.
    id: String,
    /// The `kind` that it sets.
    kind: Option<String>,
    label: String,
    about: String,
    fields: Vec<Field>,
}

impl Variant {
    fn without_kind(id: &str, label: &str, about: &str, fields: Vec<Field>) -> Self {
        Self { id: format!("({id})"), kind: None, label: label.to_owned(), about: about.to_owned(), fields }
    }
}
