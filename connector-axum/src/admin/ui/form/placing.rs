//! From the engine's keys to the form's fields and labels.

use super::values::fetches;
use super::{Control, Field, Form, Input, Mistake};
use crate::admin::fields::Fields;
use crate::admin::ui::refusal::{Placed, Refusal};

/// Keys that a message may name from anywhere, though they are plain words.
const PLAIN_KEYS: [&str; 9] =
    ["sender", "register", "authentication", "schema", "each", "when", "delivery", "transport", "mapping"];

/// The field and those below it, less the ones of kinds that are not chosen.
pub(super) fn in_use<'a>(field: &'a Field, fields: &Fields, found: &mut Vec<&'a Field>) {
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

/// The field that holds this key, and what is left of the key below that.
fn holder<'a, 'k>(active: &[&'a Field], key: &'k str) -> Option<(&'a Field, &'k str)> {
    let rest = |field: &Field| key.strip_prefix(&field.key).filter(|rest| rest.is_empty() || rest.starts_with('.'));
    let holders = active.iter().filter_map(|field| Some((*field, rest(field)?.trim_start_matches('.'))));
    holders.max_by_key(|(field, _)| field.key.len())
}

/// The message, with a label for each key that it quotes. `key` is what it is about.
fn with_labels(message: &str, key: &str, active: &[&Field]) -> String {
    let parent = key.rsplit_once('.').map_or(key, |(parent, _)| parent);
    let label = |quoted: &str| {
        let at_root = (quoted.contains(['_', '.']) || PLAIN_KEYS.contains(&quoted)).then(|| quoted.to_owned());
        let mut keys = [format!("{key}.{quoted}"), format!("{parent}.{quoted}")].into_iter().chain(at_root);
        keys.find_map(|key| active.iter().find(|field| field.key == key)).map(|field| format!("“{}”", field.label))
    };
    let pieces = message.split('`').enumerate().map(|(nth, piece)| match nth % 2 {
        0 => piece.replace(" slug", " short name"),
        _ => label(piece).unwrap_or_else(|| format!("`{piece}`")),
    });
    pieces.collect()
}

impl Form {
    fn active(&self, fields: &Fields) -> Vec<&Field> {
        let mut active = Vec::new();
        self.fields().for_each(|field| in_use(field, fields, &mut active));
        active
    }

    /// The values that count, less those of secrets.
    pub(in crate::admin) fn in_use(&self, fields: &Fields) -> Fields {
        let plain =
            self.active(fields).into_iter().filter(|it| !matches!(it.control, Control::Input(Input::Secret { .. })));
        fields.only(&Vec::from_iter(plain.map(|field| field.name.as_str())))
    }

    /// The names of the secrets that would be set or removed.
    pub(in crate::admin) fn new_secrets(&self, fields: &Fields) -> Vec<String> {
        let is_new = |field: &&Field| {
            matches!(field.control, Control::Input(Input::Secret { .. }))
                && (fields.given(&field.name).is_some() || fields.get(&format!("{}~as", field.name)) == "clear")
        };
        self.active(fields).into_iter().filter(is_new).map(|field| field.name.clone()).collect()
    }

    /// The label of a field of any kind, after the title of its section.
    pub(in crate::admin) fn label_of(&self, name: &str) -> String {
        fn find<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
            fields.iter().find_map(|field| match &field.control {
                _ if field.name == name => Some(field),
                Control::Group(inner) | Control::Fetching(inner) => find(inner, name),
                Control::Choice(variants) => variants.iter().find_map(|variant| find(&variant.fields, name)),
                Control::Input(_) => None,
            })
        }
        let labelled =
            self.sections.iter().find_map(|it| Some(format!("{}: {}", it.title, find(&it.fields, name)?.label)));
        labelled.unwrap_or_else(|| name.to_owned())
    }

    /// The labels of the fields that hold these keys, each once.
    pub(in crate::admin) fn labels<'k>(&self, keys: impl Iterator<Item = &'k str>, fields: &Fields) -> Vec<String> {
        let active = self.active(fields);
        let mut labels = Vec::new();
        for key in keys {
            let label =
                holder(&active, key).map_or_else(|| super::labels::of_key(key), |(field, _)| field.label.clone());
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        labels
    }

    pub(in crate::admin::ui) fn place(&self, mistakes: Vec<Mistake>, fields: &Fields) -> Refusal {
        let active = self.active(fields);
        let place = |Mistake { key, message }| {
            let (field, rest) = holder(&active, &key).map_or((None, key.as_str()), |(field, rest)| (Some(field), rest));
            // Below a field, what a message quotes is the author's own text.
            let message = if ["", "kind"].contains(&rest) {
                with_labels(&message, &key, &active)
            } else {
                format!("`{rest}`: {message}")
            };
            let (name, label) = field.map(|field| (field.name.clone(), field.label.clone())).unwrap_or_default();
            Placed { name, label, message }
        };
        Refusal { mistakes: mistakes.into_iter().map(place).collect(), is_conflict: false }
    }
}
